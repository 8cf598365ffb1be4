#include "optimize/convolution/fold_norms.h"

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "graph/windows.h"

namespace tenon::optimize {
namespace {

using namespace graph;
using enum ScalarOp;

// A convolution with a fixed kernel, whose result one op reads.
struct Convolution {
  const Op* dot;
  IndexMap source;     // of the result as it is read
  size_t kernel;       // the operand
  int channel;         // the result's axis
  Dim kernel_channel;  // which channel each element of the kernel is for
};

class Folder {
 public:
  explicit Folder(const Function& function) : uses_(count_uses(function.body)) {}

  Replacement operator()(Rewriter& r, const Op& op) {
    const bool scales = op.is(Multiply) || op.is(Divide);
    if (!scales && !op.is(Add) && !op.is(Subtract)) return std::nullopt;
    if (const ElementType element = r.element(op.results[0]); element != kF32 && element != kF64)
      return std::nullopt;
    const ScalarOp kind = op.as<Elementwise>()->op;
    std::optional<Value> folded = fold(r, kind, op.operands[0], op.operands[1]);
    if (!folded && is_commutative(kind)) folded = fold(r, kind, op.operands[1], op.operands[0]);
    if (!folded) return std::nullopt;
    uses_[*folded] = uses_[op.results[0]];
    return Values{*folded};
  }

 private:
  std::optional<Convolution> find_convolution(Rewriter& r, Value value) {
    const Op* view = r.definition_as<View>(value);
    const Op* dot = r.definition_as<Dot>(view ? view->operands[0] : value);
    if (!dot || uses_[value] > 1 || uses_[dot->results[0]] > 1) return std::nullopt;
    const std::optional<size_t> patches = find_patches(r.function(), *dot, definitions_in(r));
    if (!patches || !r.binding(dot->operands[1 - *patches]).is_fixed()) return std::nullopt;

    const Dot& axes = *dot->as<Dot>();
    const bool is_right = *patches == 0;
    const Shape kernel = r.shape(dot->operands[1 - *patches]);
    const Axes& groups = is_right ? axes.rhs_batch : axes.lhs_batch;
    const Axes outputs = other_axes(
        kernel.size(), join(groups, is_right ? axes.rhs_contracting : axes.lhs_contracting));
    const Shape made = r.shape(dot->results[0]);
    const int64_t first = is_right ? std::ssize(made) - std::ssize(outputs) : std::ssize(groups);
    const Axes in_result =
        join(axis_range(0, std::ssize(groups)), axis_range(first, first + std::ssize(outputs)));
    const IndexMap source = view ? view->as<View>()->source : identity_map(made.size());
    const Shape channels = pick(made, in_result);
    const std::optional<Symbol> channel =
        linearize(apply_map(pick(own_index(made), in_result), source), channels).symbol();
    if (!channel || channel->kind != Symbol::Axis ||
        r.shape(value)[channel->index] != element_count(channels))
      return std::nullopt;
    return Convolution{
        dot, source, 1 - *patches, static_cast<int>(channel->index),
        linearize(pick(identity_map(kernel.size()), join(groups, outputs)), channels)};
  }

  // A fixed tensor that varies along one axis alone, as a vector.
  static std::optional<Value> as_vector(Rewriter& r, Value value, int along) {
    const Op* view = r.definition_as<View>(value);
    const Shape shape = r.shape(value);
    if (!view || !r.binding(view->operands[0]).is_fixed()) return std::nullopt;
    const IndexMap source = apply_map(view->as<View>()->source, own_index(shape));
    if (depends_on_any(source, other_axes(shape.size(), {along}))) return std::nullopt;
    return r.view(view->operands[0], {shape[along]},
                  apply_map(source, Index(shape.size(), axis(0))));
  }

  // x op y
  std::optional<Value> fold(Rewriter& r, ScalarOp op, Value x, Value y) {
    const bool scales = op == Multiply || op == Divide;
    const Shape shape = r.shape(x);
    const Op* shift = r.definition(x);
    const bool is_shifted = shift && (shift->is(Add) || shift->is(Subtract)) && uses_[x] <= 1;
    const Value plain = is_shifted ? shift->operands[0] : x;
    const std::optional<Convolution> convolution =
        scales || is_shifted ? find_convolution(r, plain) : std::nullopt;
    if (!convolution) return std::nullopt;
    // Scaled, an f16 kernel would be stored at twice its size.
    if (scales && r.element(convolution->dot->operands[convolution->kernel]) == kF16)
      return std::nullopt;
    const std::optional<Value> vector = as_vector(r, y, convolution->channel);
    std::optional<Value> bias =
        is_shifted ? as_vector(r, shift->operands[1], convolution->channel) : std::nullopt;
    if (!vector || (is_shifted && !bias)) return std::nullopt;

    const Value result = scales ? with_scaled_kernel(r, *convolution, op, *vector, shape) : plain;
    if (!bias) return result;
    if (shift->is(Subtract)) bias = r.compute(Negate, {*bias});
    return r.compute(
        Add, {result, r.broadcast(r.compute(op, {*bias, *vector}), shape, {convolution->channel})});
  }

  static Value with_scaled_kernel(Rewriter& r, const Convolution& convolution, ScalarOp op,
                                  Value vector, const Shape& shape) {
    Values operands = convolution.dot->operands;
    Value& kernel = operands[convolution.kernel];
    kernel = r.compute(op, {r.convert(kernel, r.element(vector)),
                            r.view(vector, r.shape(kernel), {convolution.kernel_channel})});
    return r.view(
        r.append_one(convolution.dot->kind, operands, r.type(convolution.dot->results[0])), shape,
        convolution.source);
  }

  ValueMap<int> uses_;
};

}  // namespace

void fold_norms(Module& module) {
  for (Function& function : module.functions) rewrite(function, Folder(function));
}

}  // namespace tenon::optimize
