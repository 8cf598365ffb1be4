#include "codegen/portable/matmul_loop.h"

#include <algorithm>
#include <map>
#include <set>

#include "runtime/portable/bytecode.h"

namespace tenon::codegen::portable {
namespace {

using namespace loops;

class Matcher {
 public:
  Matcher(const Function& function, const For& loop) : function_(function), loop_(loop) {}

  std::optional<std::vector<OuterProduct>> match(const Block& body) {
    for (const Instruction& instruction : body) {
      if (instruction.result != kNoValue) {
        definitions_[instruction.result] = &instruction;
      } else if (const auto* write = instruction.as<Write>()) {
        if (!add_update(write->variable, instruction.operands[0])) return std::nullopt;
      } else if (instruction.as<Prefetch>() == nullptr) {
        return std::nullopt;
      }
    }
    return std::move(products_);
  }

 private:
  // The instruction of the loop's body that defines the value, if it is of this kind.
  template <typename Kind>
  const Instruction* defined_by(Value value) const {
    const auto found = definitions_.find(value);
    return found != definitions_.end() && found->second->as<Kind>() ? found->second : nullptr;
  }

  bool add_update(Variable sums, Value update) {
    const loops::Type type = function_.type(sums);
    if (!type.element.is_float() || type.lanes % bytecode::kTileColumns != 0) return false;
    const Instruction* compute = defined_by<Compute>(update);
    if (compute == nullptr || compute->as<Compute>()->op != ScalarOp::MultiplyAdd) return false;
    const std::vector<Value>& operands = compute->operands;
    const Instruction* read = defined_by<Read>(operands[2]);
    if (read == nullptr || read->as<Read>()->variable != sums) return false;
    return updated_.insert(sums).second &&
           (add_row(sums, operands[0], operands[1]) || add_row(sums, operands[1], operands[0]));
  }

  bool add_row(Variable sums, Value scalar, Value vector) {
    const Instruction* splat = defined_by<Shuffle>(scalar);
    if (splat == nullptr || splat->operands.size() != 1) return false;
    const std::optional<Stream> left = stream(splat->operands[0]);
    const std::optional<Stream> right = stream(before_widening(vector));
    if (!left || !right || function_.type(splat->operands[0]).lanes != 1) return false;

    const loops::Type type = function_.type(sums);
    auto product = std::ranges::find_if(products_, [&](const OuterProduct& known) {
      return known.right == *right && known.type == type &&
             known.rows[0].left.stride == left->stride;
    });
    if (product == products_.end()) product = products_.insert(product, {*right, type});
    product->rows.push_back({sums, *left});
    return true;
  }

  Value before_widening(Value value) const {
    const Instruction* compute = defined_by<Compute>(value);
    if (compute == nullptr || compute->as<Compute>()->op != ScalarOp::Convert) return value;
    const Value source = compute->operands[0];
    return function_.type(source).element.is_narrow_float() ? source : value;
  }

  // Of a load of adjacent elements, with every lane active.
  std::optional<Stream> stream(Value value) const {
    const Instruction* load = defined_by<Load>(value);
    if (load == nullptr) return std::nullopt;
    const Access& access = load->as<Load>()->access;
    const loops::Type type = function_.type(value);
    const Dim offset = byte_offset(function_, access);
    const std::optional<Dim> stride = offset.stride(loop_.symbol);
    const bool is_dense = type.lanes == 1 || offset.stride(kLane) == Dim(type.element.bytes());
    if (!stride || !is_dense || access.active != type.lanes) return std::nullopt;
    return Stream{access.buffer, offset.substitute(loop_.symbol, loop_.begin).substitute(kLane, 0),
                  *stride};
  }

  const Function& function_;
  const For& loop_;
  std::map<Value, const Instruction*> definitions_;
  std::set<Variable> updated_;
  std::vector<OuterProduct> products_;
};

}  // namespace

std::optional<std::vector<OuterProduct>> as_outer_products(const Function& function,
                                                           const Instruction& loop) {
  return Matcher(function, *loop.as<For>()).match(loop.regions[0]);
}

Dim byte_offset(const Function& function, const Access& access) {
  const Buffer& buffer = function.buffer(access.buffer);
  return linearize(access.index, buffer.shape) * buffer.element.bytes();
}

}  // namespace tenon::codegen::portable
