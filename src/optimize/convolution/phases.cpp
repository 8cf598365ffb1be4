#include "optimize/convolution/phases.h"

#include <algorithm>
#include <numeric>

#include "graph/indexing.h"
#include "optimize/convolution/patches.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Each is a kernel of its own.
constexpr size_t kMostPhases = 16;

// Along one axis, place q and tap u of a phase read the input at q + u * spacing + start.
struct Phase {
  int64_t first_place;  // its place q is the whole's q * step + first_place
  int64_t first_tap, tap_step, taps;
  int64_t spacing, start;
};

struct SpacedAxis {
  Patches::Slide slide;
  int64_t step;
  std::vector<Phase> phases;
  // All phases read the same elements. So they are one, with `step` times as many columns.
  bool is_merged = false;

  Dim places_of(const Phase& phase, const Shape& patches) const {
    return ceil_div(patches[slide.place] - phase.first_place, step);
  }
};

// Place p and tap t lie `offset + p + t * dilation` past the first element of the spaced input.
SpacedAxis find_phases(const Patches::Slide& slide, int64_t step, int64_t taps, int64_t offset) {
  const int64_t dilation = slide.dilation.offset(), tap_step = step / std::gcd(step, dilation);
  SpacedAxis spaced = {slide, step};
  const auto start_at = [&](int64_t position) { return floor_div(position, step).offset(); };
  if (dilation == 1 && taps % step == 0) {
    const int64_t first = -mod(offset + step - 1, step).offset();
    spaced.phases = {{first, step - 1, step, taps / step, 1, start_at(offset + step - 1)}};
    spaced.is_merged = true;
    return spaced;
  }
  for (int64_t tap = 0; tap < std::min(tap_step, taps); ++tap) {
    const int64_t position = offset + tap * dilation, first = mod(-position, step).offset();
    spaced.phases.push_back({first, tap, tap_step, ceil_div(taps - tap, tap_step).offset(),
                             dilation * tap_step / step, start_at(position + first)});
  }
  return spaced;
}

class PhaseSplitter {
 public:
  PhaseSplitter(Rewriter& r, const Op& dot, const Op& pad)
      : r_(r), dot_(dot), pad_(pad), patches_(r, dot), made_(r.type(dot.results[0])) {}

  std::optional<Value> run() {
    if (!find_spaced_axes()) return std::nullopt;
    image_ = dense_image();
    Shape counts;
    for (const SpacedAxis& spaced : spaced_) counts.emplace_back(spaced.phases.size());
    std::optional<Value> sum;
    for (int64_t number = 0; number < element_count(counts).offset(); ++number) {
      const Value phase = convolve(delinearize(number, counts));
      sum = sum ? r_.compute(ScalarOp::Add, {*sum, phase}) : phase;
    }
    return sum;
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
      spaced_.push_back(find_phases(*slide, numbers->at(0), numbers->at(1), numbers->at(2)));
      count *= spaced_.back().phases.size();
      if (count > kMostPhases) return false;
    }
    // At symbolic sizes, the bounds of a finer interleaving would take minutes to prove.
    const auto alternates = [](const SpacedAxis& a) { return a.step == 2 && !a.is_merged; };
    const bool is_simple =
        count == 1 || (spaced_.size() <= 2 && std::ranges::all_of(spaced_, alternates));
    return !spaced_.empty() && (is_simple || static_shape(pick(patches_.shape, patches_.places)));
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
        const Dim end = phase.start + spaced.places_of(phase, patches_.shape) +
                        (phase.taps - 1) * phase.spacing;
        shape[along] = max(shape[along], pad.low[along] + end);
      }
    }
    low_ = pad.low;
    return r_.append_one(pad, pad_.operands, {r_.element(patches_.image), shape});
  }

  // The kernel gets an axis in front for each that is spaced, which counts its merged phases. The
  // patches get one of size 1 at their end, which keeps them the operand of the higher rank.
  Value convolve(const Index& numbers) {
    const auto added = static_cast<int>(spaced_.size());
    const int rank = r_.type(dot_.operands[1]).rank();
    Shape patches = join(patches_.shape, Shape(added, 1));
    Shape kernel = join(Shape(added, 1), r_.shape(dot_.operands[1]));
    IndexMap in_image = patches_.source;
    IndexMap in_kernel = pick(identity_map(added + rank), axis_range(added, added + rank));
    for (int i = 0; i < added; ++i) {
      const auto& [slide, step, phases, is_merged] = spaced_[i];
      const Phase& phase = phases[numbers[i].offset()];
      patches[slide.place] = spaced_[i].places_of(phase, patches_.shape);
      in_image[slide.along] = axis(slide.place) + phase.start + low_[slide.along];
      if (slide.tap == kNoTap) continue;
      const int tap = patches_.partner_of(slide.tap);
      patches[slide.tap] = kernel[added + tap] = phase.taps;
      in_image[slide.along] = in_image[slide.along] + axis(slide.tap) * phase.spacing;
      in_kernel[tap] = phase.first_tap + in_kernel[tap] * phase.tap_step - axis(i);
      kernel[i] = is_merged ? step : 1;
    }
    Dot axes = patches_.axes;
    for (int& a : axes.rhs_batch) a += added;
    for (int& a : axes.rhs_contracting) a += added;
    const Values operands = {r_.view(image_, patches, in_image),
                             r_.view(dot_.operands[1], kernel, in_kernel)};
    return interleave(r_.dot(operands[0], operands[1], axes, made_.element), numbers);
  }

  // Puts a phase's results in their places, with zeros between them.
  Value interleave(Value product, const Index& numbers) {
    const auto added = static_cast<int>(spaced_.size());
    const Axes rows = join(patches_.axes.lhs_batch, patches_.free_axes());
    const auto first_added = static_cast<int>(rows.size());
    Shape shape = made_.shape;
    IndexMap source = identity_map(shape.size());
    source.insert(source.begin() + first_added, 2 * size_t(added), 0);
    Pad spacing = {Index(shape.size(), 0), Index(shape.size(), 1)};
    for (int i = 0; i < added; ++i) {
      const auto& [slide, step, phases, is_merged] = spaced_[i];
      const int64_t first = phases[numbers[i].offset()].first_place;
      const auto a = std::ranges::find(rows, slide.place) - rows.begin();
      if (is_merged) {
        source[a] = floor_div(axis(a) - first, step);
        source[first_added + added + i] = mod(axis(a) - first, step);
      } else {
        shape[a] = r_.shape(product)[a];
        spacing.low[a] = first;
        spacing.step[a] = step;
      }
    }
    const Values operands = {r_.view(product, shape, source), r_.splat({made_.element})};
    return r_.append_one(spacing, operands, made_);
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
  if (!fill || fill->to_double() != 0) return std::nullopt;
  return PhaseSplitter(r, dot, *pad).run();
}

}  // namespace tenon::optimize
