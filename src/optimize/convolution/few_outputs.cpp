#include "optimize/convolution/few_outputs.h"

#include <algorithm>

#include "graph/indexing.h"
#include "optimize/convolution/patches.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// More fill a third of a panel, and the sums that follow would take much of what is gained.
constexpr int64_t kMostSparseOutputs = 5;
// With less depth to each column, storing it and adding it up costs more than its products.
constexpr double kShortestTapDepth = 32;

}  // namespace

std::optional<Value> taps_as_columns(Rewriter& r, const Op& dot) {
  const Patches patches(r, dot);
  const DotGeometry geometry(r.function(), dot);
  // One output is a reduction, whose lanes take the channels.
  const int64_t outputs = element_count(geometry.columns).constant().value_or(0);
  if (patches.slides.empty() || !geometry.batch.empty() || outputs < 2 ||
      outputs > kMostSparseOutputs)
    return std::nullopt;
  const Patches::Slide& slide = patches.slides.back();
  const Dim taps = patches.shape[slide.tap], reach = (taps - 1) * slide.dilation;
  if (slide.stride != 1 || reach.constant().value_or(0) < 1 ||
      estimate(reach) > estimate(patches.shape[slide.place]) ||
      estimate_count(geometry.depth) < kShortestTapDepth * estimate(taps))
    return std::nullopt;

  // Both operands get a last axis: the kernel's has the taps, and the patches' keeps their rank the
  // higher.
  Shape wide = join(patches.shape, {1});
  wide[slide.place] = wide[slide.place] + reach;
  wide[slide.tap] = 1;
  Shape shape = join(r.shape(dot.operands[1]), {taps});
  const int tap = patches.partner_of(slide.tap), rank = static_cast<int>(shape.size());
  shape[tap] = 1;
  IndexMap in_kernel = identity_map(rank - 1);
  in_kernel[tap] = axis(rank - 1);
  const Type made = r.type(dot.results[0]);
  const Values operands = {r.view(patches.image, wide, apply_map(patches.source, own_index(wide))),
                           r.view(dot.operands[1], shape, in_kernel)};
  const ElementType accumulator = accumulator_type(made.element);
  const Value columns = r.dot(operands[0], operands[1], patches.axes, accumulator);

  const Axes rows = patches.free_axes();
  const auto place = std::ranges::find(rows, slide.place) - rows.begin();
  IndexMap source = identity_map(made.rank() + 1);
  source[place] = source[place] + source.back() * slide.dilation;
  source.insert(source.begin() + std::ssize(rows), 0);
  const Value terms = r.view(columns, join(made.shape, {taps}), source);
  return r.convert(r.reduce(ScalarOp::Add, terms, r.splat({accumulator}), {made.rank()}),
                   made.element);
}

}  // namespace tenon::optimize
