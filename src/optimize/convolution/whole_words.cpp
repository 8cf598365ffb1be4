#include "optimize/convolution/whole_words.h"

#include "graph/indexing.h"
#include "optimize/convolution/patches.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// With more, a line of a window is long enough to be copied quickly.
constexpr int64_t kMostPictureChannels = 7;
// A window that grew more would cost more than that copy does.
constexpr double kMostWindowGrowth = 1.4;

Value lengthened(Rewriter& r, Value x, int along, const Dim& more) {
  Type type = {r.element(x), r.shape(x)};
  type.shape[along] = type.shape[along] + more;
  // Whatever the new elements of an image are, they meet zeros.
  const Op* padded = r.definition_as<Pad>(x);
  if (padded && !r.binding(x).is_fixed()) return r.append_one(padded->kind, padded->operands, type);
  const Pad pad = {Index(type.rank(), 0), Index(type.rank(), 1)};
  return r.append_one(pad, {x, r.splat({type.element})}, type);
}

}  // namespace

std::optional<Value> widen_to_whole_words(Rewriter& r, const Op& dot) {
  const auto is_byte = [&](Value x) { return r.element(x) == kU8 || r.element(x) == kI8; };
  if (!is_byte(dot.operands[0]) || !is_byte(dot.operands[1]) || r.element(dot.results[0]) != kI32)
    return std::nullopt;
  const Patches patches(r, dot);
  if (patches.slides.empty() || !patches.axes.lhs_batch.empty()) return std::nullopt;
  const Patches::Slide& across = patches.slides.back();
  const int64_t taps = patches.shape[across.tap].constant().value_or(0);
  const int64_t more = -taps & (kWordBytes - 1);
  const Axes summed = other_axes(patches.shape.size(), join(patches.free_axes(), patches.taps));
  const int64_t channels =
      element_count(pick(patches.shape, summed)).constant().value_or(INT64_MAX);
  if (more == 0 || channels > kMostPictureChannels || across.dilation != 1 ||
      static_cast<double>(taps + more) > kMostWindowGrowth * static_cast<double>(taps))
    return std::nullopt;
  const bool has_channels_last =
      dense_axis(r, dot.operands[0]) == (summed.empty() ? -1 : summed[0]);
  if (has_channels_last && taps * channels % kWordBytes == 0) return std::nullopt;

  Shape wider = patches.shape;
  wider[across.tap] = taps + more;
  const Value windows =
      r.view(lengthened(r, patches.image, across.along, more), wider, patches.source);
  const Value kernel = lengthened(r, dot.operands[1], patches.partner_of(across.tap), more);
  return r.append_one(dot.kind, {windows, kernel}, r.type(dot.results[0]));
}

}  // namespace tenon::optimize
