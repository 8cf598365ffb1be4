#include "optimize/convolution/phases.h"

#include <algorithm>
#include <numeric>

#include "graph/indexing.h"
#include "optimize/convolution/patches.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Each is a kernel of its own.
constexpr size_t kMostPhases = 32;
// With so few periods, as a kernel's gradient has, the slots of the first and last that lie
// outside the result are too large a share to compute.
constexpr int64_t kFewPeriods = 6;

// Along one axis, the result's place is `first_place + period * step + slot`. A phase is a run of
// slots that read the same elements, and so are columns of one product.
struct Phase {
  int64_t first_slot, slots;
  int64_t first_period;
  Dim periods;
  // Tap u of its slot j is the kernel's `first_tap - j + u * tap_step`.
  int64_t first_tap, tap_step, taps;
  // In its period q, that tap reads the input at `start + q + u * spacing`.
  int64_t start, spacing;
};

struct SpacedAxis {
  Patches::Slide slide;
  int64_t step, first_place;
  Dim periods;
  std::vector<Phase> phases;  // slots that no tap reaches are in none
};

// Place p and tap t lie `offset + p + t * dilation` past the first element of the spaced input.
SpacedAxis find_phases(const Patches::Slide& slide, const Dim& places, int64_t step, int64_t taps,
                       int64_t offset) {
  const int64_t dilation = slide.dilation.offset(), tap_step = step / std::gcd(step, dilation);
  const int64_t first = -mod(offset + step - 1, step).offset();
  SpacedAxis spaced = {slide, step, first, ceil_div(places - first, step)};
  const bool is_trimmed = spaced.periods.constant().value_or(INT64_MAX) <= kFewPeriods;
  // Falling taps meet rising slots, so that each phase grows at its end.
  for (int64_t tap = std::min(tap_step, taps) - 1; tap >= 0; --tap) {
    const int64_t position = offset + first + tap * dilation, slot = mod(-position, step).offset();
    const int64_t first_period = is_trimmed && first + slot < 0 ? 1 : 0;
    const Phase phase = {.first_slot = slot,
                         .slots = 1,
                         .first_period = first_period,
                         .periods = is_trimmed
                                        ? ceil_div(places - first - slot, step) - first_period
                                        : spaced.periods,
                         .first_tap = tap,
                         .tap_step = tap_step,
                         .taps = ceil_div(taps - tap, tap_step).offset(),
                         .start = (position + slot) / step + first_period,
                         .spacing = dilation * tap_step / step};
    Phase* last = spaced.phases.empty() ? nullptr : &spaced.phases.back();
    if (last && dilation == 1 && last->taps == phase.taps && last->periods == phase.periods &&
        last->first_period == first_period) {
      ++last->slots;
    } else if (phase.periods != 0) {
      spaced.phases.push_back(phase);
    }
  }
  return spaced;
}

class PhaseSplitter {
 public:
  PhaseSplitter(Rewriter& r, const Op& dot, const Op& pad)
      : r_(r), dot_(dot), pad_(pad), patches_(r, dot), made_(r.type(dot.results[0])) {}

  std::optional<Value> run() {
    if (!find_spaced_axes()) {
      remark(dot_.location, "this convolution multiplies the zeros between its input's elements",
             "give a transposed convolution a kernel of fixed size, no stride besides that of its "
             "input, and no dilation");
      return std::nullopt;
    }
    image_ = dense_image();
    Shape counts;
    for (const SpacedAxis& spaced : spaced_) counts.emplace_back(spaced.phases.size());
    std::optional<Value> sum;
    for (int64_t number = 0; number < element_count(counts).offset(); ++number) {
      const Value phase = convolve(delinearize(number, counts));
      sum = sum ? r_.compute(ScalarOp::Add, {*sum, phase}) : phase;
    }
    return interleave(sum.value());
  }

 private:
  // A window of one tap has no slide in the View, so this looks for its axis.
  std::optional<Patches::Slide> slide_along(int along) {
    const auto found = std::ranges::find(patches_.slides, along, &Patches::Slide::along);
    if (found != patches_.slides.end()) return *found;
    const std::optional<Symbol> place =
        (patches_.source[along] - patches_.source[along].offset()).symbol();
    const IndexMap others = pick(patches_.source, other_axes(patches_.source.size(), {along}));
    if (!place || place->kind != Symbol::Axis) return std::nullopt;
    const auto a = static_cast<int>(place->index);
    if (std::ranges::count(patches_.free_axes(), a) == 0 || depends_on_any(others, {a}))
      return std::nullopt;
    return Patches::Slide{a, kNoTap, along, 1, 1};
  }

  bool find_spaced_axes() {
    const auto& [low, step] = *pad_.as<Pad>();
    size_t count = 1;
    for (int along = 0; along < step.size(); ++along) {
      if (step[along] == 1) continue;
      const std::optional<Patches::Slide> slide = slide_along(along);
      if (!slide || slide->stride != 1) return false;
      const Dim taps = slide->tap == kNoTap ? 1 : patches_.shape[slide->tap];
      const Dim offset =
          apply_map(patches_.source[along], Index(patches_.shape.size())) - low[along];
      const auto numbers = static_shape({step[along], taps, offset, slide->dilation});
      if (!numbers || numbers->at(1) < 1 || numbers->at(3) < 1) return false;
      spaced_.push_back(find_phases(*slide, patches_.shape[slide->place], numbers->at(0),
                                    numbers->at(1), numbers->at(2)));
      count *= spaced_.back().phases.size();
    }
    return count > 0 && count <= kMostPhases;
  }

  // The input with the borders that any phase needs, so that all share it.
  Value dense_image() {
    Pad pad = *pad_.as<Pad>();
    Shape shape = r_.shape(patches_.image);
    for (const SpacedAxis& spaced : spaced_) {
      const int along = spaced.slide.along;
      pad.step[along] = 1;
      pad.low[along] = -std::ranges::min(spaced.phases, {}, &Phase::start).start;
      shape[along] = 0;
      for (const Phase& phase : spaced.phases) {
        const Dim end = phase.start + phase.periods + (phase.taps - 1) * phase.spacing;
        shape[along] = max(shape[along], pad.low[along] + end);
      }
    }
    low_ = pad.low;
    return r_.append_one(pad, pad_.operands, {r_.element(patches_.image), shape});
  }

  // The kernel gets an axis in front for each that is spaced, which counts its slots. The
  // patches get one of size 1 at their end, which keeps them the operand of the higher rank.
  Value convolve(const Index& numbers) {
    const auto added = static_cast<int>(spaced_.size());
    const int rank = r_.type(dot_.operands[1]).rank();
    Shape patches = join(patches_.shape, Shape(added, 1));
    Shape kernel = join(Shape(added, 1), r_.shape(dot_.operands[1]));
    IndexMap in_image = patches_.source;
    IndexMap in_kernel = pick(identity_map(added + rank), axis_range(added, added + rank));
    for (int i = 0; i < added; ++i) {
      const Patches::Slide& slide = spaced_[i].slide;
      const Phase& phase = spaced_[i].phases[numbers[i].offset()];
      patches[slide.place] = phase.periods;
      in_image[slide.along] = axis(slide.place) + phase.start + low_[slide.along];
      if (slide.tap == kNoTap) continue;
      const int tap = patches_.partner_of(slide.tap);
      patches[slide.tap] = kernel[added + tap] = phase.taps;
      in_image[slide.along] = in_image[slide.along] + axis(slide.tap) * phase.spacing;
      in_kernel[tap] = phase.first_tap + in_kernel[tap] * phase.tap_step - axis(i);
      kernel[i] = phase.slots;
    }
    Dot axes = patches_.axes;
    for (int& a : axes.rhs_batch) a += added;
    for (int& a : axes.rhs_contracting) a += added;
    const Values operands = {r_.view(image_, patches, in_image),
                             r_.view(dot_.operands[1], kernel, in_kernel)};
    return among_all_slots(r_.dot(operands[0], operands[1], axes, made_.element), numbers);
  }

  Axes row_axes() const { return join(patches_.axes.lhs_batch, patches_.free_axes()); }

  // A product's axes are those of the result, with the periods for the places, and with the axes of
  // size 1 and the slots before the columns.
  int period_axis(size_t i) const {
    const Axes rows = row_axes();
    return static_cast<int>(std::ranges::find(rows, spaced_[i].slide.place) - rows.begin());
  }
  int slot_axis(size_t i) const { return static_cast<int>(row_axes().size() + spaced_.size() + i); }

  // With zeros in the slots of other phases.
  Value among_all_slots(Value product, const Index& numbers) {
    Shape shape = r_.shape(product);
    Pad pad = {Index(shape.size(), 0), Index(shape.size(), 1)};
    for (size_t i = 0; i < spaced_.size(); ++i) {
      const Phase& phase = spaced_[i].phases[numbers[i].offset()];
      const Axes axes = {period_axis(i), slot_axis(i)};
      place(shape, axes, {spaced_[i].periods, spaced_[i].step});
      place(pad.low, axes, {phase.first_period, phase.first_slot});
    }
    return r_.append_one(pad, {product, r_.splat({made_.element})}, {made_.element, shape});
  }

  Value interleave(Value slots) {
    IndexMap source = identity_map(made_.rank());
    source.insert(source.begin() + std::ssize(row_axes()), 2 * spaced_.size(), 0);
    for (size_t i = 0; i < spaced_.size(); ++i) {
      const Dim position = axis(period_axis(i)) - spaced_[i].first_place;
      source[period_axis(i)] = floor_div(position, spaced_[i].step);
      source[slot_axis(i)] = mod(position, spaced_[i].step);
    }
    return r_.view(slots, made_.shape, source);
  }

  static constexpr int kNoTap = -1;

  Rewriter& r_;
  const Op &dot_, &pad_;
  Patches patches_;
  Type made_;
  std::vector<SpacedAxis> spaced_;
  Value image_{};
  Index low_;
};

}  // namespace

std::optional<Value> split_into_phases(Rewriter& r, const Op& dot) {
  const Op* pad = r.definition_as<Pad>(r.definition(dot.operands[0])->operands[0]);
  const std::optional<Scalar> fill = pad ? r.splat_constant(pad->operands[1]) : std::nullopt;
  if (!fill || fill->to_double() != 0 ||
      pad->as<Pad>()->step == Index(r.type(pad->results[0]).rank(), 1))
    return std::nullopt;
  return PhaseSplitter(r, dot, *pad).run();
}

}  // namespace tenon::optimize
