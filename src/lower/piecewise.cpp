#include "lower/piecewise.h"

#include <algorithm>

namespace tenon::lower {
namespace {

Value lanes_meeting(Kernel& k, const std::vector<Dim>& conditions) {
  Value all = k.constant(Scalar::from_int(kBool, 1));
  for (const Dim& condition : conditions) {
    const Interval range = k.facts().interval(condition);
    const ElementType type = range.low >= INT32_MIN && range.high <= INT32_MAX ? kI32 : kI64;
    const Value holds =
        k.compute(ScalarOp::LessEqual, {k.constant({type}), k.index_value(condition, type)});
    all = k.compute(ScalarOp::And, {all, holds});
  }
  return all;
}

}  // namespace

std::optional<std::vector<Dim>> for_all_lanes(const Kernel& k, const std::vector<Dim>& conditions) {
  std::vector<Dim> weakest;
  for (const Dim& condition : conditions) {
    if (!k.varies_by_lane(condition)) {
      weakest.push_back(condition);
      continue;
    }
    const std::optional<Dim> slope = condition.stride(kLane);
    if (!slope || !slope->is_constant()) return std::nullopt;
    weakest.push_back(
        condition.substitute(kLane, slope->offset() > 0 ? Dim(0) : k.active_lanes() - 1));
    if (k.varies_by_lane(weakest.back())) return std::nullopt;
  }
  return weakest;
}

std::vector<Dim> inside_conditions(const Kernel& k, const graph::Op& pad, const Index& index) {
  const auto& [low, step] = *pad.as<graph::Pad>();
  const Shape& shape = k.type_of(pad.operands[0]).shape;
  std::vector<Dim> conditions;
  for (size_t a = 0; a < shape.size(); ++a) {
    const Dim offset = index[a] - low[a];
    const Dim at = k.facts().simplify(floor_div(offset, step[a]));
    for (const Dim& condition : {shape[a] - 1, at, shape[a] - 1 - at, at * step[a] - offset}) {
      if (!k.facts().proves_nonnegative(condition)) conditions.push_back(condition);
    }
  }
  return conditions;
}

Value padded_element(Kernel& k, const graph::Op& pad, const Index& index) {
  const auto& [low, step] = *pad.as<graph::Pad>();
  const graph::Value inside = pad.operands[0];
  const Shape& shape = k.type_of(inside).shape;

  Index source, nearest;
  std::vector<Dim> uniform, varying;
  for (size_t a = 0; a < shape.size(); ++a) {
    source.push_back(k.facts().simplify(floor_div(index[a] - low[a], step[a])));
    nearest.push_back(max(0, min(source[a], shape[a] - 1)));
  }
  for (const Dim& condition : inside_conditions(k, pad, index))
    (k.varies_by_lane(condition) ? varying : uniform).push_back(condition);
  if (uniform.empty() && varying.empty()) return k.element(inside, source);

  const bool is_vector =
      std::ranges::any_of(index, [&](const Dim& at) { return k.varies_by_lane(at); });
  const Value fill = k.element(pad.operands[1], {});
  const loops::Variable result = k.variable(k.splat(fill, is_vector ? k.lanes() : 1));
  const auto read_inside = [&] { k.write(result, k.element(inside, source)); };
  const auto read_at_edge = [&] {
    k.write(result, k.compute(ScalarOp::Select,
                              {lanes_meeting(k, varying), k.element(inside, nearest), fill}));
  };
  k.guard(uniform, [&] {
    const std::optional<std::vector<Dim>> is_inside = for_all_lanes(k, varying);
    is_inside ? k.guard(*is_inside, read_inside, read_at_edge) : read_at_edge();
  });
  return k.read(result);
}

Value concatenated_element(Kernel& k, const graph::Op& concatenate, const Index& index) {
  const int along = concatenate.as<graph::Concatenate>()->axis;
  const graph::Values& pieces = concatenate.operands;
  const Dim& at = index[along];
  Index starts = {0};
  for (const graph::Value piece : pieces)
    starts.push_back(starts.back() + k.type_of(piece).shape[along]);

  const bool is_vector =
      std::ranges::any_of(index, [&](const Dim& each) { return k.varies_by_lane(each); });
  const loops::Variable result = k.variable(
      k.constant({k.type_of(concatenate.results[0]).element}, is_vector ? k.lanes() : 1));
  const auto element_of = [&](size_t i, const Dim& within) {
    Index source = index;
    source[along] = within;
    return k.element(pieces[i], source);
  };
  const auto read_across_pieces = [&] {
    for (size_t i = 0; i < pieces.size(); ++i) {
      const Dim last = starts[i + 1] - starts[i] - 1;
      k.guard({last}, [&] {
        const Value nearest = element_of(i, max(0, min(at - starts[i], last)));
        k.write(result, k.compute(ScalarOp::Select,
                                  {lanes_meeting(k, {at - starts[i]}), nearest, k.read(result)}));
      });
    }
  };
  // Each guard has one condition, so that what follows it knows the opposite.
  const std::function<void(size_t)> read_from = [&](size_t i) {
    const auto begun = for_all_lanes(k, {at - starts[i]}),
               unfinished = for_all_lanes(k, {starts[i + 1] - 1 - at});
    if (!begun || !unfinished) return read_across_pieces();
    const auto read_whole = [&] { k.write(result, element_of(i, at - starts[i])); };
    const auto read_if_begun = [&] { k.guard(*begun, read_whole, read_across_pieces); };
    if (i + 1 == pieces.size()) return read_if_begun();
    k.guard(*unfinished, read_if_begun, [&] { read_from(i + 1); });
  };
  read_from(0);
  return k.read(result);
}

}  // namespace tenon::lower
