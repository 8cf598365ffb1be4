#include "optimize/convolution/arrange_convolutions.h"

#include <algorithm>

#include "graph/indexing.h"
#include "graph/windows.h"
#include "optimize/convolution/channels_last.h"
#include "optimize/convolution/few_outputs.h"
#include "optimize/convolution/kernel_gradients.h"
#include "optimize/convolution/patches.h"
#include "optimize/convolution/phases.h"
#include "optimize/convolution/whole_words.h"
#include "optimize/convolution/winograd.h"
#include "optimize/patterns/prepare_dots.h"
#include "optimize/simplify/simplify_rules.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Winograd may add this share to a module's weights, or this many bytes, whichever is more.
constexpr double kWinogradShare = 0.5;
constexpr double kLeastWinogradBytes = 64 << 20;

// A product of more rows would put the same block of its kernel in order several times.
constexpr double kRowsThatShareABlock = 264;

// With its channels last, an image is read in longer segments. A copy of a picture, which has
// fewer channels than these, pays only if it is of bytes, or each element is in this many windows.
constexpr double kChannelsWorthACopy = 8;
constexpr double kWindowsWorthACopy = 4;

// The same patches, of a copy of their image with the channels last, if it has them elsewhere.
std::optional<Value> from_channels_last(Rewriter& r, const Op& dot) {
  const Patches patches(r, dot);
  const Shape image = r.shape(patches.image);
  if (patches.slides.empty() || patches.slides.back().along != long_axes(image).back())
    return std::nullopt;
  const bool is_worth_a_copy =
      r.element(patches.image).bits == 8 ||
      estimate_count(patches.shape) >= kWindowsWorthACopy * estimate_count(image);
  for (int along = 0; along < patches.slides[0].along; ++along) {
    const auto is_channel = [&](int a) {
      return patches.source[along].stride(axis(a)) == 1 &&
             (is_worth_a_copy || estimate(patches.shape[a]) >= kChannelsWorthACopy);
    };
    if (std::ranges::none_of(patches.axes.lhs_contracting, is_channel)) continue;
    const Axes order = join(other_axes(image.size(), {along}), {along});
    return r.view(stored_as(r, patches.image, order), patches.shape, pick(patches.source, order));
  }
  return std::nullopt;
}

void remark_on_narrow_groups(const Op& dot, const DotGeometry& geometry) {
  const double columns = estimate_count(geometry.columns);
  if (estimate_count(geometry.batch) == 1 || 2 * columns > kPanelWidth) return;
  remark(dot.location,
         fmt::format("each group of this convolution fills {} of a tile's {} columns", columns,
                     kPanelWidth),
         fmt::format("give each group {} outputs, or one input and one output", kPanelWidth));
}

// Whether the packer can make panels of the kernel as it is stored.
bool is_stored_in_order(const Rewriter& r, Value kernel, const Dot& dot) {
  const Op* view = r.definition_as<View>(kernel);
  const bool is_stored =
      r.binding(kernel).weight || r.definition_as<Constant>(view ? view->operands[0] : kernel);
  const std::vector<double> all = strides_of(r, kernel);
  std::vector<double> strides;
  for (const int a : dot.rhs_contracting) {
    if (r.shape(kernel)[a] != 1) strides.push_back(all[a]);
  }
  return is_stored && dot.rhs_batch.empty() && std::ranges::is_sorted(strides, std::greater()) &&
         (strides.empty() || strides.back() > 0);
}

class Arranger {
 public:
  Arranger(const ConvolutionOptions& options, Facts& facts, WinogradBudget& budget)
      : options_(options), facts_(facts), budget_(budget), layout_(facts) {}

  Replacement operator()(Rewriter& r, Op& op) {
    if (auto values = simplify_movement(r, op, facts_)) return values;
    if (op.is<Winograd>()) layout_.start_at(op.results[0]);
    if (!op.is<Dot>()) return layout_.carry(r, op);
    const std::optional<size_t> patches = find_patches(r.function(), op, definitions_in(r));
    if (is_arranged_[op.results[0]] || !patches || r.binding(op.operands[*patches]).is_fixed())
      return std::nullopt;
    if (*patches == 1) return Values{swap_operands(r, op)};
    const std::optional<Value> arranged = arrange(r, op);
    if (!arranged) layout_.start_at(op.results[0]);
    return arranged ? Replacement(Values{*arranged}) : std::nullopt;
  }

 private:
  std::optional<Value> arrange(Rewriter& r, const Op& op) {
    const DotGeometry geometry(r.function(), op);
    const std::vector<double> strides = strides_of(r, op.operands[0]);
    const Dot& axes = *op.as<Dot>();
    const bool is_depthwise = axes.lhs_batch.size() == 1 && element_count(geometry.columns) == 1 &&
                              strides[axes.lhs_batch[0]] == 1;
    const bool has_fixed_kernel = r.binding(op.operands[1]).is_fixed();
    if (!has_fixed_kernel && is_kernel_gradient(r, op)) {
      if (is_depthwise) return marking_dots(r, arrange_depthwise_gradient(r, op));
      if (const std::optional<Value> phases = split_into_phases(r, op)) return phases;
      // Its nine taps are mixed, as the windows of a large tile are.
      const bool may_mix = options_.uses_winograd && options_.allows_large_tiles;
      const auto winograd = may_mix ? try_winograd_gradient(r, op) : std::nullopt;
      return winograd ? *winograd : marking_dots(r, arrange_kernel_gradient(r, op));
    }
    if (is_depthwise)
      return depthwise(r, op, by_falling_stride(axes, axes.lhs_contracting, strides));
    if (has_fixed_kernel && !options_.makes_weights) return std::nullopt;
    if (const std::optional<Value> phases = split_into_phases(r, op)) return phases;
    if (options_.uses_winograd) {
      const std::optional<Value> winograd =
          has_fixed_kernel ? try_winograd(r, op, options_.allows_large_tiles, budget_)
                           : try_winograd_in_call(r, op);
      if (winograd) return winograd;
    }
    if (const auto wider = has_fixed_kernel ? widen_to_whole_words(r, op) : std::nullopt)
      return wider;
    if (const std::optional<Value> patches = from_channels_last(r, op))
      return r.append_one(axes, {*patches, op.operands[1]}, r.type(op.results[0]));
    if (const std::optional<Value> sums = taps_as_columns(r, op)) return sums;
    remark_on_narrow_groups(op, geometry);
    const Dot sorted = by_falling_stride(axes, axes.lhs_contracting, strides);
    return has_fixed_kernel ? direct(r, op, sorted) : direct_in_call(r, op, sorted);
  }

  // The Dots that have just been built are left as they are.
  Value marking_dots(Rewriter& r, Value result) {
    for (const Op& op : r.block().ops) is_arranged_[op.results[0]] = op.is<Dot>();
    return result;
  }

  Value finish(Rewriter& r, Value patches, Value kernel, Dot axes, ElementType element) {
    const Value result = r.dot(patches, kernel, std::move(axes), element);
    is_arranged_[result] = true;
    layout_.start_at(result);
    return result;
  }

  Value direct(Rewriter& r, const Op& op, Dot axes) {
    Value kernel = op.operands[1];
    if (!is_stored_in_order(r, kernel, axes)) {
      const int rank = r.type(kernel).rank();
      const Axes outer =
          join(axes.rhs_batch, other_axes(rank, join(axes.rhs_batch, axes.rhs_contracting)));
      kernel = stored_as(r, kernel, join(outer, axes.rhs_contracting));
      axes.rhs_batch = axis_range(0, std::ssize(axes.rhs_batch));
      axes.rhs_contracting = axis_range(std::ssize(outer), rank);
    }
    return finish(r, op.operands[0], kernel, std::move(axes), r.element(op.results[0]));
  }

  // The product copies blocks of a kernel by itself, which is quick if its columns are dense.
  Value direct_in_call(Rewriter& r, const Op& op, Dot axes) {
    const DotGeometry geometry(r.function(), op);
    Value kernel = op.operands[1];
    const Axes columns =
        other_axes(r.type(kernel).rank(), join(axes.rhs_batch, axes.rhs_contracting));
    const std::optional<int> dense = dense_axis(r, kernel);
    const bool is_copied_once = estimate_count(geometry.rows) <= kRowsThatShareABlock &&
                                long_axes(geometry.depth).size() <= 1;
    if (element_count(geometry.columns) != 1 && dense != columns.back() && !is_copied_once)
      kernel = in_panels(r, kernel, join(axes.rhs_batch, columns), axes.rhs_contracting);
    return finish(r, op.operands[0], kernel, std::move(axes), r.element(op.results[0]));
  }

  // Every axis of the result becomes a batch axis, which leaves a sum of products for each element.
  Value depthwise(Rewriter& r, const Op& op, const Dot& axes) {
    const int rank = r.type(op.operands[0]).rank();
    const Axes places = other_axes(rank, join(axes.lhs_batch, axes.lhs_contracting));
    const Value patches =
        r.transpose(op.operands[0], join(join(places, axes.lhs_batch), axes.lhs_contracting));
    const Axes outer = axis_range(0, std::ssize(places) + 1),
               within = axis_range(std::ssize(outer), rank);

    const Axes taps = join(axes.rhs_contracting, axes.rhs_batch);
    const Axes ones = other_axes(r.type(op.operands[1]).rank(), taps);
    const Value stored = stored_as(r, op.operands[1], join(ones, taps));
    const Value kernel =
        r.view(stored, r.shape(patches),
               join(Index(ones.size()), pick(identity_map(rank), join(within, {outer.back()}))));

    const Type type = r.type(op.results[0]);
    const Value result = finish(r, patches, kernel, {outer, outer, within, within}, type.element);
    return r.view(result, type.shape,
                  pick(identity_map(type.rank()), join(axis_range(1, std::ssize(outer)), {0})));
  }

  const ConvolutionOptions& options_;
  Facts& facts_;
  WinogradBudget& budget_;
  ChannelsLast layout_;
  ValueMap<bool> is_arranged_;
};

}  // namespace

void arrange_convolutions(Module& module, const ConvolutionOptions& options) {
  Facts facts = module.facts();
  double bytes = 0;
  for (const WeightInfo& weight : module.weights) bytes += estimate(weight.type.stored_bytes());
  WinogradBudget budget = {std::max(kLeastWinogradBytes, bytes * kWinogradShare)};
  for (Function& function : module.functions) rewrite(function, Arranger(options, facts, budget));
}

}  // namespace tenon::optimize
