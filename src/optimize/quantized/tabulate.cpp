#include "optimize/quantized/tabulate.h"

#include <algorithm>

#include "graph/lookups.h"
#include "optimize/quantized/bytes.h"
#include "reference/scalar_ops.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// With AVX2, in instructions for each vector of floats. Scaling and clamping bytes takes fewer.
constexpr int kCostOfLookup = 12;

// A tensor whose every element depends only on one byte, at the same place in `source`.
struct Tabulated {
  Value source;
  std::vector<Scalar> entries;  // by that byte's bits
  int cost = 0;
};

std::vector<Scalar> every_byte(ElementType element) {
  std::vector<Scalar> bytes(kByteTableSize);
  for (size_t bits = 0; bits < bytes.size(); ++bits) bytes[bits] = Scalar::from_bits(element, bits);
  return bytes;
}

// As when the same numbers are quantized with the other sign.
bool only_flips_bits(const std::vector<Scalar>& entries) {
  for (size_t bits = 0; bits < entries.size(); ++bits) {
    if (entries[bits].bits != (bits ^ entries[0].bits)) return false;
  }
  return true;
}

class Tabulator {
 public:
  Replacement operator()(Rewriter& r, const Op& op) {
    const std::optional<Tabulated> made = op.is<Elementwise>() ? evaluate(r, op) : std::nullopt;
    if (!made) return std::nullopt;
    const Type type = r.type(op.results[0]);
    if (made->entries == every_byte(r.element(made->source))) return Values{made->source};
    if (is_byte(type.element) && made->cost > 1 && only_flips_bits(made->entries)) {
      const Value mask = r.splat(Scalar::from_bits(kU8, made->entries[0].bits));
      return Values{
          r.bitcast(r.compute(ScalarOp::Xor, {r.bitcast(made->source, kU8), mask}), type.element)};
    }
    if (!is_byte(type.element) || made->cost < kCostOfLookup) {
      known_[op.results[0]] = made;
      return std::nullopt;
    }
    Tensor table(type.element, {kByteTableSize});
    for (int64_t i = 0; i < kByteTableSize; ++i) table.set(i, made->entries[i]);
    const Value found =
        r.append_one(Gather{{0}, {{0, kByteTableSize - 1}}},
                     {r.constant(std::move(table)), r.bitcast(made->source, kU8)}, type);
    known_[found] = made;
    return Values{found};
  }

 private:
  const Tabulated* find(const Rewriter& r, Value x) {
    if (!known_[x] && is_byte(r.element(x)) && !r.binding(x).is_read_from_weights())
      known_[x] = Tabulated{x, every_byte(r.element(x))};
    return known_[x] ? &*known_[x] : nullptr;
  }

  std::optional<Tabulated> evaluate(const Rewriter& r, const Op& op) {
    const ScalarOp kind = op.as<Elementwise>()->op;
    std::vector<Scalar> arguments(op.operands.size());
    std::vector<std::pair<Scalar*, const Tabulated*>> varying;
    int cost = info(kind).cost;
    for (size_t i = 0; i < arguments.size(); ++i) {
      if (const std::optional<Scalar> number = r.splat_constant(op.operands[i])) {
        arguments[i] = *number;
        continue;
      }
      const Tabulated* operand = find(r, op.operands[i]);
      if (!operand || (!varying.empty() && operand->source != varying[0].second->source))
        return std::nullopt;
      varying.emplace_back(&arguments[i], operand);
      cost = std::min(cost + operand->cost, kCostOfLookup);
    }
    if (varying.empty()) return std::nullopt;
    Tabulated made = {varying[0].second->source, {}, cost};
    const ElementType element = r.element(op.results[0]);
    for (int64_t i = 0; i < kByteTableSize; ++i) {
      for (const auto& [argument, operand] : varying) *argument = operand->entries[i];
      made.entries.push_back(reference::evaluate(kind, arguments, element));
    }
    return made;
  }

  ValueMap<std::optional<Tabulated>> known_;
};

}  // namespace

void tabulate(Module& module) {
  for (Function& function : module.functions) {
    if (is_quantized(function)) rewrite(function, Tabulator());
  }
}

}  // namespace tenon::optimize
