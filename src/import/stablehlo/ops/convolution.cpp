// A convolution is a contraction of the kernel with a sliding-window view of the input.

#include <algorithm>

#include "import/stablehlo/constraints/quantization.h"
#include "import/stablehlo/constraints/window.h"
#include "import/stablehlo/ops/dots.h"

namespace tenon::stablehlo {
namespace {

// The roles of a tensor's axes. A kernel's `batch` holds its output features.
struct Roles {
  int batch;
  int feature;
  Axes spatial;
};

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

// Divides an axis into `groups` runs, which a new last axis counts.
Array split_into_groups(const Op& op, const Array& x, int along, int64_t groups,
                        std::string_view what) {
  Shape shape = join(x.shape, {groups});
  shape[along] = op.facts().simplify(floor_div(x.shape[along], groups));
  op.require_equal(x.shape[along], shape[along] * groups, "cannot divide $0 {} into {} groups",
                   what, groups);
  IndexMap source = identity_map(x.rank());
  source[along] = source[along] + shape[along] * axis(x.rank());
  return view(op.builder, x, shape, source);
}

class Convolution {
 public:
  explicit Convolution(const Op& op)
      : op_(op),
        rank_(op.operands[0].rank()),
        input_(read_roles(op, "input", "batch", "feature")),
        kernel_(read_roles(op, "kernel", "output_feature", "input_feature")),
        output_(read_roles(op, "output", "batch", "feature")),
        feature_groups_(op.attributes.integer_at_least("feature_group_count", 1)),
        batch_groups_(op.attributes.integer_at_least("batch_group_count", 1)) {
    op.require_rank(op.operands[1], rank_, "its kernel");
    op.require(feature_groups_ == 1 || batch_groups_ == 1,
               "has both feature groups and batch groups");
    const auto is_f8 = [](const Array& x) {
      return x.element.is(kFloat) && x.element.type.bits == 8;
    };
    op.require(op.operands[0].element == op.operands[1].element ||
                   (is_f8(op.operands[0]) && is_f8(op.operands[1])),
               "takes {} and {}; expected one element type", op.operands[0], op.operands[1]);
    check_precision(op);
    check_quantized_product(op, {kernel_.batch}, {output_.feature});
  }

  size_t spatial_rank() const { return input_.spatial.size(); }

  Array build(const Dims& padding) const {
    Array patches = slide_kernel(padding);
    Array kernel = reversed_kernel();
    graph::Dot axes;
    if (groups() > 1) {
      axes.lhs_batch = {patches.rank()};
      axes.rhs_batch = {rank_};
      patches = batch_groups_ > 1
                    ? split_into_groups(op_, patches, input_.batch, groups(), "inputs")
                    : split_into_groups(op_, patches, input_.feature, groups(), "input features");
      kernel = split_into_groups(op_, kernel, kernel_.batch, groups(), "output features");
    }
    op_.require_equal(patches.shape[input_.feature], kernel.shape[kernel_.feature],
                      "has $0 input features in each group, but its kernel takes $1");
    // The sum runs in the order of the kernel's own axes.
    for (const int i : other_axes(rank_, {kernel_.batch})) {
      const auto spatial = std::ranges::find(kernel_.spatial, i) - kernel_.spatial.begin();
      axes.lhs_contracting.push_back(i == kernel_.feature ? input_.feature
                                                          : rank_ + static_cast<int>(spatial));
      axes.rhs_contracting.push_back(i);
    }
    if (features_come_last())
      return arrange(contract(op_, patches, kernel, axes, op_.result_element()));
    std::swap(axes.lhs_batch, axes.rhs_batch);
    std::swap(axes.lhs_contracting, axes.rhs_contracting);
    return arrange(contract(op_, kernel, patches, axes, op_.result_element()));
  }

 private:
  int64_t groups() const { return feature_groups_ * batch_groups_; }
  bool features_come_last() const { return output_.feature == rank_ - 1; }

  Array slide_kernel(const Dims& padding) const {
    const Attributes& given = op_.attributes;
    const Window window = {pick(op_.operands[1].shape, kernel_.spatial),
                           given.dims("window_strides", spatial_rank(), 1), padding,
                           given.dims("lhs_dilation", spatial_rank(), 1),
                           given.dims("rhs_dilation", spatial_rank(), 1)};
    const Array& x = op_.operands[0];
    return slide(op_, x, zeros(op_.builder, x.element, {}), window, input_.spatial);
  }

  Array reversed_kernel() const {
    const Dims reverses = op_.attributes.dims("window_reversal", spatial_rank(), 0);
    Axes axes;
    for (size_t i = 0; i < spatial_rank(); ++i) {
      if (reverses[i] != 0) axes.push_back(kernel_.spatial[i]);
    }
    return flip(op_.builder, op_.operands[1], axes);
  }

  // The product's axes are the group, if there are several, and then the input's other axes with
  // the group's features before or after them.
  Array arrange(const Array& product) const {
    Axes of_input(rank_);
    of_input[input_.batch] = output_.batch;
    for (size_t i = 0; i < spatial_rank(); ++i) of_input[input_.spatial[i]] = output_.spatial[i];
    of_input.erase(of_input.begin() + input_.feature);
    const Axes order = features_come_last() ? join(of_input, {output_.feature})
                                            : join({output_.feature}, of_input);

    Shape shape(rank_);
    place(shape, order, Shape(product.shape.end() - rank_, product.shape.end()));
    IndexMap position = identity_map(rank_);
    if (groups() == 1) return view(op_.builder, product, shape, pick(position, order));
    const Dim width = shape[output_.feature];
    const Dim group = floor_div(position[output_.feature], max(width, 1));
    position[output_.feature] = position[output_.feature] - group * width;
    shape[output_.feature] = width * groups();
    return view(op_.builder, product, shape, join({group}, pick(position, order)));
  }

  const Op& op_;
  int rank_;
  Roles input_, kernel_, output_;
  int64_t feature_groups_, batch_groups_;
};

Arrays convolution(Op& op) {
  const Convolution described(op);
  return {described.build(padding_attribute(op, described.spatial_rank()))};
}

Arrays dynamic_conv(Op& op) {
  const Convolution described(op);
  return {described.build(op.sizes(2, {described.spatial_rank(), 2}))};
}

constexpr OpDefinition kConvolutionOps[] = {
    {"stablehlo.convolution", convolution, 2, kDequantizes | kPerAxis},
    {"stablehlo.dynamic_conv", dynamic_conv, 3, kDequantizes | kReadsSizes | kPerAxis},
};

}  // namespace

OpFamily convolution_ops() { return kConvolutionOps; }

}  // namespace tenon::stablehlo
