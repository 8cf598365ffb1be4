#include "optimize/weights/derivation.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "graph/builder.h"
#include "graph/indexing.h"
#include "graph/printer.h"

namespace tenon::optimize {
namespace {

using namespace graph;

class Extractor {
 public:
  Extractor(const Function& function, const ValueMap<const Op*>& definitions)
      : function_(function), definitions_(definitions), b_(made_.function, made_.function.body) {}

  Extracted extract(Value root) {
    const bool keeps_order = definitions_[root]->is<Copy, Reduce>();
    const Axes by_stride =
        keeps_order ? axis_range(0, function_.type(root).rank()) : axes_by_stride(root);
    const Value copied = copy(root);
    Block& body = made_.function.body;
    body.results = {std::ranges::is_sorted(by_stride) ? copied : b_.transpose(copied, by_stride)};
    made_.fingerprint = fingerprint(made_.function);
    Axes order(by_stride.size());
    for (int k = 0; k < order.size(); ++k) order[by_stride[k]] = k;
    return {std::move(made_), order};
  }

 private:
  Value copy(Value value) {
    if (copies_.contains(value)) return copies_.at(value);
    const Op& op = *definitions_[value];
    const Type& type = function_.type(value);
    Values operands;
    for (const Value operand : op.operands) operands.push_back(copy(operand));
    if (const auto* weight = op.as<Weight>()) {
      made_.sources.push_back(weight->id);
      return copies_[value] =
                 made_.function.body.parameters.emplace_back(made_.function.new_value(type));
    }
    if (op.is<Copy>()) return operands[0];
    if (const auto* reduce = op.as<Reduce>())
      return b_.reduce(*sole_operation(op.regions[0]), operands[0], operands[1], reduce->axes);
    if (const auto* joined = op.as<Concatenate>())
      return copies_[value] = select_piece(operands, joined->axis, type.shape);
    return copies_[value] = b_.append_one(op.kind, operands, type);
  }

  // A Concatenate is made whole or not at all. This form makes any block on its own.
  Value select_piece(const Values& pieces, int along, const Shape& shape) {
    const Value position = b_.iota(kI64, shape, axis(along));
    std::optional<Value> result;
    int64_t first = 0;
    for (const Value piece : pieces) {
      const int64_t size = b_.shape(piece)[along].offset();
      IndexMap clamped = identity_map(shape.size());
      clamped[along] = max(0, min(clamped[along] - first, size - 1));
      const Value here = b_.view(piece, shape, clamped);
      const Value is_before =
          b_.compute(ScalarOp::Less, {position, b_.splat(Scalar::from_int(kI64, first))});
      result = result ? b_.compute(ScalarOp::Select, {is_before, *result, here}) : here;
      first += size;
    }
    return *result;
  }

  // Finds where the largest source is read. Offsets do not matter, so Pads and pieces have none.
  void find_position(Value value, const Index& index) {
    const Op& op = *definitions_[value];
    const Shape& shape = function_.type(value).shape;
    if (op.is<Weight>() && estimate_count(shape) > largest_) {
      largest_ = estimate_count(shape);
      position_ = linearize(index, shape);
    }
    const Index inner = op.is<View>() ? apply_map(op.as<View>()->source, index) : index;
    for (const Value operand : op.operands) {
      if (function_.type(operand).rank() == inner.size()) find_position(operand, inner);
    }
  }

  Axes axes_by_stride(Value root) {
    const Shape& shape = function_.type(root).shape;
    find_position(root, own_index(shape));
    Axes axes(shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    const Axes moving = long_axes(shape);
    std::multimap<double, int> leaps;
    for (const int a : moving) {
      const std::optional<Dim> stride = position_.stride(axis(a));
      if (!stride || *stride == 0) return axes;
      leaps.emplace(-std::abs(estimate(*stride)), a);
    }
    auto place = moving.begin();
    for (const auto& [leap, a] : leaps) axes[*place++] = a;
    return axes;
  }

  const Function& function_;
  const ValueMap<const Op*>& definitions_;
  Derivation made_;
  Builder b_;
  std::unordered_map<Value, Value> copies_;
  double largest_ = 0;
  Dim position_;
};

}  // namespace

Extracted extract_derivation(const Function& function, Value root,
                             const ValueMap<const Op*>& definitions) {
  return Extractor(function, definitions).extract(root);
}

}  // namespace tenon::optimize
