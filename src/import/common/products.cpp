#include "import/common/products.h"

#include <algorithm>

#include "graph/indexing.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// So many rows pay for a copy of the other operand at twice its size.
constexpr double kRowsWorthExpanding = 32;
// With so many elements after its summed axes, an operand fills vectors as it is.
constexpr double kDenseRun = 8;

Axes free_axes_of(Expr x, const Axes& batch, const Axes& summed) {
  return other_axes(x.rank(), join(batch, summed));
}

// Whether z is best read as rows of real numbers, with each number's parts side by side.
bool has_interleaved_rows(Complex z, const Axes& batch, const Axes& summed) {
  const Shape shape = z.re.shape();
  return !summed.empty() &&
         graph::estimate_count(pick(shape, free_axes_of(z.re, batch, summed))) >=
             kRowsWorthExpanding &&
         graph::estimate_count(pick(shape, axis_range(std::ranges::max(summed) + 1, z.re.rank()))) <
             kDenseRun;
}

// One real product, in which each number of w is the 2 by 2 matrix that multiplies by it.
Complex dot_of_interleaved(Complex z, Complex w, graph::Dot axes) {
  const int parts = w.re.rank(), after_sums = std::ranges::max(axes.rhs_contracting) + 1;
  const Expr matrices = stack({stack(w.parts(), parts), stack({-w.im, w.re}, parts)}, after_sums);
  for (int& batch : axes.rhs_batch) batch += batch >= after_sums;
  axes.lhs_contracting.push_back(z.re.rank());
  axes.rhs_contracting.push_back(after_sums);
  const Expr made = dot(stack(z.parts(), z.re.rank()), matrices, axes);
  return {index_along(made, made.rank() - 1, 0), index_along(made, made.rank() - 1, 1)};
}

// Divides an axis into `groups` runs, which a new last axis counts.
Expr in_groups(const Facts& facts, Expr x, int along, int64_t groups) {
  const Dim run = facts.simplify(floor_div(x.size(along), groups));
  return view(x, join(replaced(x.shape(), along, run), {groups}),
              replaced(identity_map(x.rank()), along, axis(along) + run * axis(x.rank())));
}

// The sum runs in the order of the kernel's own axes.
graph::Dot contracted_axes(const Convolution& form, int rank) {
  graph::Dot axes = {.rhs_contracting = other_axes(rank, {form.kernel.batch})};
  for (const int a : axes.rhs_contracting) {
    const auto spatial = std::ranges::find(form.kernel.spatial, a) - form.kernel.spatial.begin();
    axes.lhs_contracting.push_back(a == form.kernel.feature ? form.input.feature
                                                            : rank + static_cast<int>(spatial));
  }
  return axes;
}

// Where the input's axes go in the output, without that of the features.
Axes output_axes(const Convolution& form, int rank) {
  Axes axes(rank);
  axes[form.input.batch] = form.output.batch;
  for (int i = 0; i < rank - 2; ++i) axes[form.input.spatial[i]] = form.output.spatial[i];
  axes.erase(axes.begin() + form.input.feature);
  return axes;
}

}  // namespace

Expr dot(Expr lhs, Expr rhs, const graph::Dot& axes, std::optional<ElementType> element) {
  const bool are_bytes = lhs.element().is_integer() && lhs.element().bits <= 8;
  return lhs.with(lhs.builder().dot(lhs.value(), rhs.value(), axes,
                                    element.value_or(are_bytes ? kI32 : lhs.element())));
}

Complex dot(Complex lhs, Complex rhs, const graph::Dot& axes) {
  if (has_interleaved_rows(lhs, axes.lhs_batch, axes.lhs_contracting) &&
      graph::estimate_count(rhs.re.shape()) <= 2 * graph::estimate_count(lhs.re.shape()))
    return dot_of_interleaved(lhs, rhs, axes);
  if (!has_interleaved_rows(rhs, axes.rhs_batch, axes.rhs_contracting))
    return complex_product(lhs, rhs, [&](Expr a, Expr b) { return dot(a, b, axes); });
  const Complex swapped = dot_of_interleaved(
      rhs, lhs, {axes.rhs_batch, axes.lhs_batch, axes.rhs_contracting, axes.lhs_contracting});
  const int64_t batch = std::ssize(axes.lhs_batch),
                middle = rhs.re.rank() - std::ssize(axes.rhs_contracting);
  const Axes order = join(join(axis_range(0, batch), axis_range(middle, swapped.re.rank())),
                          axis_range(batch, middle));
  return swapped.map([&](Expr part) { return transpose(part, order); });
}

Expr Product::value(std::optional<ElementType> element) const {
  return view(dot(lhs, rhs, axes, element), shape, source);
}

Convolution Convolution::channels_first(int rank, int64_t groups) {
  const Roles roles = {0, 1, axis_range(2, rank)};
  return {roles, roles, roles, groups};
}

Product convolve(const Facts& facts, Expr x, Expr fill, Expr kernel, const Window& window,
                 const Convolution& form) {
  const int rank = x.rank(), feature = form.output.feature;
  const int64_t groups = form.feature_groups * form.batch_groups;
  Expr patches = slide(x, fill, window);
  graph::Dot axes = contracted_axes(form, rank);
  if (groups > 1) {
    axes.lhs_batch = {patches.rank()};
    axes.rhs_batch = {rank};
    const int grouped = form.batch_groups > 1 ? form.input.batch : form.input.feature;
    patches = in_groups(facts, patches, grouped, groups);
    kernel = in_groups(facts, kernel, form.kernel.batch, groups);
  }

  // The Dot's axes are the group, if there are several, and then the input's other axes, with the
  // group's features before or after them.
  const Axes others = output_axes(form, rank);
  const Dim width = kernel.size(form.kernel.batch);
  Shape shape(rank, width * groups);
  place(shape, others, pick(patches.shape(), other_axes(rank, {form.input.feature})));
  const Dim group = groups > 1 ? floor_div(axis(feature), max(width, 1)) : 0;
  const IndexMap position = replaced(identity_map(rank), feature, axis(feature) - group * width);
  IndexMap source =
      pick(position, form.kernel_is_lhs ? join({feature}, others) : join(others, {feature}));
  if (groups > 1) source = join({group}, source);
  if (!form.kernel_is_lhs) return {patches, kernel, axes, shape, source, feature};
  axes = {axes.rhs_batch, axes.lhs_batch, axes.rhs_contracting, axes.lhs_contracting};
  return {kernel, patches, axes, shape, source, feature};
}

Expr transpose_kernel(const Facts& facts, Expr kernel, int64_t groups) {
  const Dim inputs = facts.simplify(floor_div(kernel.size(0), groups));
  const Dim outputs = max(kernel.size(1), 1);
  const Dim group = groups > 1 ? floor_div(axis(0), outputs) : 0;
  Shape shape = {kernel.size(1) * groups, inputs};
  IndexMap source = {group * inputs + axis(1), axis(0) - group * outputs};
  for (int a = 2; a < kernel.rank(); ++a) {
    shape.push_back(kernel.size(a));
    source.push_back(kernel.size(a) - 1 - axis(a));
  }
  return view(kernel, shape, source);
}

Expr kernel_gradient(const Facts& facts, Expr x, Expr incoming, Window window, int64_t groups) {
  for (WindowAxis& w : window) {
    std::swap(w.size, w.output_size);
    std::swap(w.stride, w.dilation);
  }
  const Convolution::Roles swapped = {1, 0, axis_range(2, x.rank())};
  const Convolution form = {swapped, swapped, swapped, 1, groups, true};
  return convolve(facts, x, 0, incoming, window, form).value(accumulator_type(x.element()));
}

}  // namespace tenon::importing
