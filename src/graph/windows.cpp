#include "graph/windows.h"

#include <algorithm>

#include "graph/analysis.h"
#include "graph/indexing.h"

namespace tenon::graph {
namespace {

// A wider row of a plain total is better taken in vectors.
constexpr int64_t kWidestWindow = 32;

// The last of the other axes that a step along one of `within` moves the View along too.
std::optional<int> sliding_axis(const Function& function, const Op& view, const Axes& within) {
  std::optional<int> last;
  for (const int a : other_axes(function.type(view.results[0]).rank(), within)) {
    const auto slides = [&](const Dim& at) {
      return at.depends_on(axis(a)) && depends_on_any({at}, within);
    };
    if (std::ranges::any_of(view.as<View>()->source, slides)) last = a;
  }
  return last;
}

const Op* view_behind(Value value, const Definitions& definition) {
  const Op* op = definition(value);
  if (op && op->is(ScalarOp::Convert)) op = definition(op->operands[0]);
  return op && op->is<View>() ? op : nullptr;
}

}  // namespace

// A window of one element is known by being there at all: nothing else contracts an axis of size 1
// that its source does not have.
std::optional<size_t> find_patches(const Function& function, const Op& dot,
                                   const Definitions& definition) {
  const Dot& axes = *dot.as<Dot>();
  for (size_t side = 0; side < 2 && axes.lhs_contracting.size() >= 2; ++side) {
    const Op* view = definition(dot.operands[side]);
    if (!view || !view->is<View>()) continue;
    const Axes& within = side == 0 ? axes.lhs_contracting : axes.rhs_contracting;
    const Type& patches = function.type(dot.operands[side]);
    const bool is_pointwise = long_axes(pick(patches.shape, within)).size() <= 1 &&
                              patches.rank() > function.type(dot.operands[1 - side]).rank();
    if (is_pointwise || sliding_axis(function, *view, within)) return side;
  }
  return std::nullopt;
}

bool slides_unevenly(const Function& function, const Op& windows, const Op& image) {
  const IndexMap &outer = windows.as<View>()->source, &inner = image.as<View>()->source;
  if (std::ranges::all_of(inner, &Dim::is_polynomial)) return false;
  const Shape& shape = function.type(windows.results[0]).shape;
  const Shape& sizes = function.type(image.results[0]).shape;
  for (size_t along = 0; along < outer.size(); ++along) {
    Axes moving = long_axes(shape);
    std::erase_if(moving, [&](int a) { return outer[along].stride(axis(a)).value_or(0) == 0; });
    if (moving.size() > 1 && estimate_count(pick(shape, moving)) > estimate(sizes[along]) &&
        !linearize(inner, function.type(image.operands[0]).shape).stride(axis(along)))
      return true;
  }
  return false;
}

std::optional<WindowTotal> find_window_total(const Function& function, const Op& reduce,
                                             const Definitions& definition) {
  const std::optional<ScalarOp> combiner = sole_operation(reduce.regions[0]);
  if (!combiner || !is_commutative(*combiner)) return std::nullopt;
  const Op* term = definition(reduce.operands[0]);
  const bool is_weighted = term && term->is(ScalarOp::Multiply);
  const Op* view = view_behind(is_weighted ? term->operands[0] : reduce.operands[0], definition);
  const Axes& within = reduce.as<Reduce>()->axes;
  const Shape window = reduced_shape(function, reduce);
  const Shape& result = function.type(reduce.results[0]).shape;
  if (!view || window.empty() || within[0] != result.size() || long_axes(result).empty() ||
      (!is_weighted && window.back().constant().value_or(INT64_MAX) > kWidestWindow)) {
    return std::nullopt;
  }
  const std::optional<int> across = sliding_axis(function, *view, within);
  const int channels = long_axes(result).back();
  const IndexMap& source = view->as<View>()->source;
  if (!across || *across >= channels || source.back() != axis(channels) ||
      estimate(result[channels]) < 4)
    return std::nullopt;
  const Op* pad = definition(view->operands[0]);
  return WindowTotal{view, pad && pad->is<Pad>() ? pad : nullptr, *across, channels};
}

std::optional<WindowLines> find_window_lines(const Function& function, const WindowTotal& total) {
  const Value image = (total.pad ? total.pad : total.windows)->operands[0];
  const IndexMap& source = total.windows->as<View>()->source;
  const Shape& windows = function.type(total.windows->results[0]).shape;
  const Shape& shape = function.type(image).shape;
  const int down = total.across - 1, lines = static_cast<int>(source.size()) - 3;
  if (down < 0 || lines < 0 || total.channels != total.across + 1 ||
      shape.back() != windows[total.channels] ||
      depends_on_any({source.begin(), source.begin() + lines},
                     axis_range(down, std::ssize(windows))))
    return std::nullopt;
  const Pad* pad = total.pad ? total.pad->as<Pad>() : nullptr;
  for (int a = 0; pad && a < std::ssize(shape); ++a) {
    const bool is_kept =
        pad->low[a] == 0 && function.type(total.pad->results[0]).shape[a] == shape[a];
    if (pad->step[a] != 1 || (!is_kept && a != lines && a != lines + 1)) return std::nullopt;
  }
  const int64_t stride = source[lines].stride(axis(down)).value_or(0).constant().value_or(0);
  const Dim tap = source[lines] - axis(down) * Dim(stride);
  Facts facts;
  facts.assume_axes_within(windows);
  const auto [low, high] = facts.interval(tap);
  if (stride < 1 || low < 0 || high == Interval::kNoHigh ||
      depends_on_any({tap}, axis_range(0, total.channels + 1)))
    return std::nullopt;
  return WindowLines{image, down, low - (pad ? pad->low[lines] : 0), stride, high - low + 1};
}

}  // namespace tenon::graph
