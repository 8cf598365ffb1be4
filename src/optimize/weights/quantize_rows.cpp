#include "optimize/weights/quantize_rows.h"

#include <algorithm>
#include <unordered_map>

#include "graph/coded_weights.h"
#include "graph/rewrite.h"
#include "optimize/weights/weight_reads.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

struct RowFormat {
  int bits, interleave;
};

// The left operand becomes [batch..., rows..., depth...], quantized along its depth.
Value with_quantized_left(Rewriter& r, const Op& op, RowFormat format) {
  Dot axes = *op.as<Dot>();
  const Value left = op.operands[0];
  const Axes rows = other_axes(r.shape(left).size(), join(axes.lhs_batch, axes.lhs_contracting));
  const Axes order = join(join(axes.lhs_batch, rows), axes.lhs_contracting);
  const Value ordered = std::ranges::is_sorted(order) ? left : r.transpose(left, order);
  const Layout layout = {Layout::RowMajor, static_cast<int>(axes.lhs_batch.size()),
                         static_cast<int>(rows.size()), format.bits, format.interleave};
  const Value floats = r.convert(ordered, kF32);
  const Value quantized = r.append_one(Copy{}, {floats}, {kF32, r.shape(ordered), layout});
  for (Axes* group : {&axes.lhs_batch, &axes.lhs_contracting}) {
    for (int& a : *group) a = static_cast<int>(std::ranges::find(order, a) - order.begin());
  }
  axes.lhs_bits.reset();
  return r.append_one(axes, {quantized, op.operands[1]}, r.type(op.results[0]));
}

class RowQuantizer {
 public:
  RowQuantizer(const Module& module, Function& function, bool strict)
      : module_(module),
        function_(function),
        definitions_(find_definitions(function.body)),
        strict_(strict),
        has_quantized_weights_(std::ranges::any_of(
            module.weights, [](const WeightInfo& weight) { return weight.type.is_quantized(); })) {}

  void run() {
    std::unordered_map<Value, RowFormat> formats;
    for_each_op(function_.body, [&](const Op& op) {
      if (!op.is<Dot>() || accumulator_type(function_.type(op.results[0]).element) != kF32) return;
      if (const std::optional<RowFormat> format = format_for(op))
        formats.emplace(op.results[0], *format);
    });
    if (formats.empty()) return;
    rewrite(function_, [&](Rewriter& r, const Op& op) -> Replacement {
      if (!op.is<Dot>() || !formats.contains(op.results[0])) return std::nullopt;
      return Values{with_quantized_left(r, op, formats.at(op.results[0]))};
    });
  }

 private:
  std::optional<RowFormat> format_for(const Op& dot) const {
    if (reads_quantized_weight(dot)) return RowFormat{8, 1};
    const std::optional<int> bits = dot.as<Dot>()->lhs_bits;
    if (!bits || strict_) return std::nullopt;
    if (const auto coded =
            find_coded_weight(function_, dot, [&](Value x) { return definitions_[x]; })) {
      const Type& stored = function_.type(coded->bytes.tensor);
      if (stored.layout.interleave > 1 && coded->streams_through(stored))
        return RowFormat{*bits, coded->codes_in_byte()};
    }
    remark(dot.location, "this product is made in floats, though it allows integers",
           fmt::format("quantize its weight in order, in blocks of a multiple of {}", kGroupSize));
    return std::nullopt;
  }

  bool reads_quantized_weight(const Op& dot) const {
    if (!has_quantized_weights_) return false;
    const std::vector<WeightRead> reads =
        find_weight_reads(function_, dot, definitions_, module_.facts());
    if (reads.empty()) return false;
    const Type& weight = module_.weights[static_cast<size_t>(reads[0].id)].type;
    return weight.is_quantized() && reads[0].streams_through(weight);
  }

  const Module& module_;
  Function& function_;
  const ValueMap<const Op*> definitions_;
  bool strict_, has_quantized_weights_;
};

}  // namespace

void quantize_rows(Module& module, bool strict) {
  for (Function& function : module.functions) RowQuantizer(module, function, strict).run();
}

}  // namespace tenon::optimize
