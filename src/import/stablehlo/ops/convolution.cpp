// The dimension numbers, groups and windows of a convolution.

#include <algorithm>

#include "import/common/products.h"
#include "import/stablehlo/constraints/quantization.h"
#include "import/stablehlo/constraints/window.h"
#include "import/stablehlo/ops/dots.h"

namespace tenon::stablehlo {
namespace {

using Roles = Convolution::Roles;

Roles read_roles(const Op& op, const std::string& tensor, std::string_view batch,
                 std::string_view feature) {
  const Attributes fields = op.attributes.record("dimension_numbers");
  const int rank = op.operands[0].rank();
  Roles roles = {fields.axis(fmt::format("{}_{}_dimension", tensor, batch), rank),
                 fields.axis(fmt::format("{}_{}_dimension", tensor, feature), rank),
                 fields.axes(tensor + "_spatial_dimensions", rank)};
  op.require(std::ranges::is_permutation(join(roles.spatial, {roles.batch, roles.feature}),
                                         axis_range(0, rank)),
             "has to give each of the {} dimensions of its {} one role", rank, tensor);
  return roles;
}

Convolution read_form(const Op& op) {
  Convolution form = {read_roles(op, "input", "batch", "feature"),
                      read_roles(op, "kernel", "output_feature", "input_feature"),
                      read_roles(op, "output", "batch", "feature"),
                      op.attributes.integer_at_least("feature_group_count", 1),
                      op.attributes.integer_at_least("batch_group_count", 1)};
  const Array &x = op.operands[0], &kernel = op.operands[1];
  form.kernel_is_lhs = form.output.feature != x.rank() - 1;
  op.require_rank(kernel, x.rank(), "its kernel");
  op.require(form.feature_groups == 1 || form.batch_groups == 1,
             "has both feature groups and batch groups");
  const auto is_f8 = [](const Array& y) {
    return y.element.is(kFloat) && y.element.type.bits == 8;
  };
  op.require(x.element == kernel.element || (is_f8(x) && is_f8(kernel)),
             "takes {} and {}; expected one element type", x, kernel);
  check_precision(op);
  check_quantized_product(op, {form.kernel.batch}, {form.output.feature});
  return form;
}

void check_groups(const Op& op, const Convolution& form) {
  const auto divide = [&](const Dim& size, int64_t groups, std::string_view what) {
    if (groups == 1) return size;
    Dim run = op.facts().simplify(floor_div(size, groups));
    op.require_equal(size, run * groups, "cannot divide $0 {} into {} groups", what, groups);
    return run;
  };
  const Shape &input = op.operands[0].shape, &kernel = op.operands[1].shape;
  divide(input[form.input.batch], form.batch_groups, "inputs");
  const Dim features = divide(input[form.input.feature], form.feature_groups, "input features");
  divide(kernel[form.kernel.batch], form.feature_groups * form.batch_groups, "output features");
  op.require_equal(features, kernel[form.kernel.feature],
                   "has $0 input features in each group, but its kernel takes $1");
}

Arrays convolution(Op& op) {
  const Convolution form = read_form(op);
  const Array &x = op.operands[0], &kernel = op.operands[1];
  const size_t count = form.input.spatial.size();
  const Dims padding =
      op.operands.size() > 2 ? op.sizes(2, {count, 2}) : padding_attribute(op, count);
  const auto list = [&](std::string_view name) { return op.attributes.dims(name, count, 1); };
  const Window window = fit_window(
      op,
      make_window(form.input.spatial, pick(kernel.shape, form.kernel.spatial),
                  list("window_strides"), padding, list("lhs_dilation"), list("rhs_dilation")),
      x.shape);
  const Dims reverses = op.attributes.dims("window_reversal", count, 0);
  Axes reversed;
  for (size_t i = 0; i < count; ++i) {
    if (reverses[i] != 0) reversed.push_back(form.kernel.spatial[i]);
  }
  check_groups(op, form);
  const auto times = [&](Expr a, Expr b, ElementType element) {
    const Expr zero = zeros(op.builder, a.element(), {}).expr();
    return convolve(op.facts(), a, zero, flip(b, reversed), window, form).value(element);
  };
  return {multiply_arrays(op, x, kernel, op.result_element(), times)};
}

constexpr OpDefinition kConvolutionOps[] = {
    {"stablehlo.convolution", convolution, 2, kDequantizes | kPerAxis},
    {"stablehlo.dynamic_conv", convolution, 3, kDequantizes | kReadsSizes | kPerAxis},
};

}  // namespace

OpFamily convolution_ops() { return kConvolutionOps; }

}  // namespace tenon::stablehlo
