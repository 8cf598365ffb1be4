#include "import/onnx/ops/resize_requests.h"

#include <algorithm>
#include <cmath>

#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

// Exporters make scales in fewer ops than this.
constexpr int kLongestScaleFormula = 10;
constexpr double kScaleLimit = 1 << 30;

struct LoneElement {
  Expr value;
  std::optional<Dim> size;  // that it is equal to
};

// One element, computed again from only what it depends on. Exporters join or divide whole shapes
// to make scales, and this shows which of those are 1 all the same.
LoneElement lone_element(const Node& node, Expr x, const Index& at, int budget) {
  const Dims* sizes = x.element().is_signed() ? node.translator.known_elements(node, x) : nullptr;
  if (const Dim* size = sizes ? &sizes->at(linearize(at, x.shape()).offset()) : nullptr;
      size && !depends_on_data(*size))
    return {iota(node.builder, {}, *size, x.element()), *size};

  const graph::Op* maker = budget > 0 ? node.translator.maker(x) : nullptr;
  if (!maker) return {view(x, {}, at)};
  const graph::Op op = *maker;
  const Exprs operands = exprs_of(node.builder, op.operands);
  if (const auto* moved = op.as<graph::View>()) {
    const Index source = apply_map(moved->source, at);
    if (std::ranges::all_of(source, &Dim::is_constant))
      return lone_element(node, operands[0], source, budget - 1);
  } else if (op.is<graph::Concatenate>() && x.rank() == 1) {
    Dim position = at[0];
    for (const Expr& piece : operands) {
      if (!piece.size(0).is_constant()) break;
      if (position.offset() < piece.size(0).offset())
        return lone_element(node, piece, {position}, budget - 1);
      position = position - piece.size(0);
    }
  } else if (op.is(ScalarOp::Convert)) {
    const LoneElement source = lone_element(node, operands[0], at, budget - 1);
    return {source.value.to(x.element()), x.element().is_float() ? source.size : std::nullopt};
  } else if (op.is<graph::Elementwise>() && operands.size() == 2) {
    const LoneElement a = lone_element(node, operands[0], at, budget - 1);
    const LoneElement b = lone_element(node, operands[1], at, budget - 1);
    if (op.is(ScalarOp::Divide) && a.size && a.size == b.size) return {x.like(1)};
    return {Expr::apply(op.as<graph::Elementwise>()->op, {a.value, b.value})};
  }
  return {view(x, {}, at)};
}

MaybeKnown maybe_known(const Node& node, Expr scalar) {
  const std::optional<Tensor> known = node.translator.known_constant(node, scalar);
  return {scalar, known ? std::optional(known->at(0).to_double()) : std::nullopt};
}

std::vector<MaybeKnown> reals_of(const Node& node, size_t input, size_t count,
                                 std::string_view what) {
  const Expr x = ravel(node.input(input));
  node.require_equal(x.size(0), count, fmt::format("has {{0}} {}; expected {{1}}", what));
  std::vector<MaybeKnown> reals;
  for (size_t i = 0; i < count; ++i)
    reals.push_back(
        maybe_known(node, lone_element(node, x, {i}, kLongestScaleFormula).value.to(kF32)));
  return reals;
}

std::vector<MaybeKnown> scales_of(const Node& node, size_t count) {
  if (!node.has("scales")) return reals_of(node, node.version < 11 ? 1 : 2, count, "scales");
  std::vector<MaybeKnown> scales;
  for (const double scale : node.attribute("scales").reals)
    scales.push_back({full(node.builder, {}, scale, kF32), scale});
  node.require(scales.size() == count, "has {} scales; expected {}", scales.size(), count);
  return scales;
}

void check_scale(const Node& node, const MaybeKnown& scale) {
  const double least = node.syntax.op == "Upsample" ? 1 : 0;
  if (scale.known) {
    return node.require(*scale.known > 0 && *scale.known >= least && *scale.known < kScaleLimit,
                        "has the scale {}", *scale.known);
  }
  node.require_in_call((scale.value > 0) & (scale.value >= least) & (scale.value < kScaleLimit),
                       fmt::format("has a scale that is not between {} and 2^30", least));
}

// Scales are f32, and so is their product with a size. Whole numbers and their inverses stay exact.
std::optional<Dim> exactly_scaled(const Dim& size, std::optional<double> scale) {
  if (!scale) return std::nullopt;
  if (*scale == std::floor(*scale)) return size * static_cast<int64_t>(*scale);
  if (int exponent = 0; std::frexp(*scale, &exponent) == 0.5 && exponent > -30)
    return floor_div(size, int64_t{1} << (1 - exponent));
  return std::nullopt;
}

// Gives the requests the sizes that their scales make. One stage measures all that need it.
void apply_scales(const Node& node, ResizeRequests& requests, ScalarOp rounding) {
  std::vector<Dim*> open;
  Exprs lengths;
  for (auto& [along, from, to, scale, begin, end] : requests) {
    const Expr length = Expr::apply(rounding, {number(scale->value, from) * scale->value}).to(kI64);
    const bool is_floor = rounding == ScalarOp::Floor;
    if (const auto exact = is_floor ? exactly_scaled(from, scale->known) : std::nullopt) {
      to = *exact;
    } else if (const std::optional<Tensor> known = node.translator.known_constant(node, length)) {
      to = known->at(0).to_int();
    } else {
      open.push_back(&to);
      lengths.push_back(length);
    }
  }
  if (open.empty()) return;
  const Dims measured = node.translator.sizes_of(node, stack(lengths, 0));
  for (size_t i = 0; i < open.size(); ++i) {
    node.require_at_most(0, measured[i], "makes an axis of size {1}");
    *open[i] = measured[i];
  }
}

void size_by_scales(const Node& node, ResizeRequests& requests) {
  const std::vector<MaybeKnown> scales = scales_of(node, requests.size());
  for (size_t i = 0; i < requests.size(); ++i) {
    check_scale(node, scales[i]);
    requests[i].scale = scales[i];
  }
  apply_scales(node, requests, ScalarOp::Floor);
}

void keep_aspect_ratio(const Node& node, ResizeRequests& requests, ScalarOp choose) {
  Expr scale = identity_of(choose, full(node.builder, {}, 0, kF32));
  for (const ResizeRequest& request : requests) {
    node.require_at_most(1, request.from, "keeps the aspect ratio of an axis of size {1}");
    scale = Expr::apply(choose, {scale, number(scale, request.to) / number(scale, request.from)});
  }
  for (ResizeRequest& request : requests) request.scale = maybe_known(node, scale);
  apply_scales(node, requests, ScalarOp::RoundAway);
}

void size_as_given(const Node& node, ResizeRequests& requests) {
  const Dims sizes = node.sizes(3);
  node.require(sizes.size() == requests.size(), "has {} sizes for {} axes", sizes.size(),
               requests.size());
  for (size_t i = 0; i < sizes.size(); ++i) {
    node.require_at_most(0, sizes[i], "is given the size {1}");
    requests[i].to = sizes[i];
  }
  const std::string_view policy =
      node.choice("keep_aspect_ratio_policy", {"stretch", "not_larger", "not_smaller"});
  if (policy != "stretch")
    keep_aspect_ratio(node, requests,
                      policy == "not_larger" ? ScalarOp::Minimum : ScalarOp::Maximum);
}

bool is_known_idle(const ResizeRequest& request) {
  const auto is = [](const std::optional<MaybeKnown>& x, double idle) {
    return !x || x->known == idle;
  };
  return request.from == request.to && is(request.scale, 1) && is(request.begin, 0) &&
         is(request.end, 1);
}

}  // namespace

std::optional<Expr> ResizeRequest::turns_out_idle() const {
  std::optional<Expr> is_idle;
  for (const auto& [x, idle] : {std::pair(scale, 1), {begin, 0}, {end, 1}}) {
    if (!x || x->known == idle) continue;
    if (x->known) return std::nullopt;
    is_idle = (x->value == idle) & is_idle.value_or(iota(x->value.builder(), {}, to - from) == 0);
  }
  return is_idle;
}

ResizeRequests resize_requests(const Node& node, bool crops) {
  const Expr x = node.input(0);
  const std::vector<int64_t> named =
      node.has("axes") ? node.attribute("axes").integers : std::vector<int64_t>();
  ResizeRequests requests;
  for (const int along : named.empty() ? axis_range(0, x.rank()) : node.axes(named, x.rank()))
    requests.push_back({along, x.size(along)});

  const auto has_elements = [&](size_t input) {
    return node.has(input) && element_count(node.input(input).shape()) != 0;
  };
  node.require(!has_elements(2) || !has_elements(3), "has both scales and sizes");
  has_elements(3) ? size_as_given(node, requests) : size_by_scales(node, requests);
  if (crops) {
    const std::vector<MaybeKnown> bounds = reals_of(node, 1, 2 * requests.size(), "bounds");
    for (size_t i = 0; i < requests.size(); ++i)
      requests[i].begin = bounds[i], requests[i].end = bounds[requests.size() + i];
  }
  std::erase_if(requests, is_known_idle);
  std::ranges::sort(requests, {}, &ResizeRequest::along);
  for (const ResizeRequest& request : requests)
    node.require_at_most(min(request.to, 1), request.from, "resizes an axis of size {1}");
  return requests;
}

}  // namespace tenon::onnx
