#include "import/common/windows.h"

#include <functional>
#include <utility>

#include "import/common/creation.h"
#include "import/common/reductions.h"
#include "import/common/views.h"

namespace tenon::importing {
namespace {

// max(rising(size), 0), for a function that never falls. It is taken inside a size that is itself
// clamped, so that the sizes in a stack of strided layers stay as simple as the first.
Dim clamped(const Dim& size, const std::function<Dim(const Dim&)>& rising) {
  const Atom* atom = size.last_atom();
  if (atom && atom->kind == Atom::Max && size == Dim(atom) + size.offset()) {
    const Dim least = rising(atom->rhs + size.offset());
    if (least.is_constant()) return max(rising(atom->lhs + size.offset()), max(least, 0));
  }
  return max(rising(size), 0);
}

}  // namespace

Dim WindowAxis::padded_size(const Dim& length) const {
  return low + length + max(length - 1, 0) * (base_dilation - 1) + high;
}

Dim WindowAxis::output_size_for(const Dim& length, bool rounds_up) const {
  if (!rounds_up) return floor_div(padded_size(length) - span(), stride) + 1;
  return min(ceil_div(padded_size(length) - span(), stride) + 1,
             ceil_div(padded_size(length) - high, stride));
}

void WindowAxis::fit(const Facts& facts, const Dim& length) {
  padded = facts.simplify(max(padded_size(length), 0));
  output_size =
      facts.simplify(clamped(length, [&](const Dim& each) { return output_size_for(each); }));
}

void WindowAxis::set_output_size(const Dim& count) {
  output_size = count;
  padded = (count - 1) * stride + span();
}

void WindowAxis::transpose(const Dim& count) {
  low = span() - 1 - low;
  base_dilation = std::exchange(stride, 1);
  set_output_size(count);
}

Expr slide(Expr x, Expr fill, const Window& window) {
  Shape padded = x.shape(), shape = x.shape();
  Index low(x.rank(), 0), step(x.rank(), 1);
  IndexMap source = identity_map(x.rank());
  for (const WindowAxis& w : window) {
    padded[w.along] = w.padded;
    low[w.along] = w.low;
    step[w.along] = w.base_dilation;
    source[w.along] = source[w.along] * w.stride + w.dilation * axis(shape.size());
    shape[w.along] = w.output_size;
    shape.push_back(w.size);
  }
  return view(pad(x, fill, padded, low, step), shape, source);
}

// Without dilation, an element meets only every stride-th tap. So each phase of the stride is
// summed on its own, as [other axes..., phases..., positions...], and the phases are then
// interleaved.
namespace {

// A view of `planes`, padded with zeros. A row that is padded on its own has slow edges. So the
// last `count` axes are padded as one if they can be, and what a row reads of its neighbours is
// masked.
Expr view_of_padded(Expr planes, int count, const Shape& spaced, const Index& low,
                    const Index& step, const Shape& shape, const IndexMap& source) {
  if (count < 2 || step != Index(step.size(), 1))
    return view(pad(planes, 0, spaced, low, step), shape, source);
  const int first = planes.rank() - count;
  const Axes outer = axis_range(0, first), inner = axis_range(first, planes.rank());
  const Shape places = pick(planes.shape(), inner);
  const auto flat = [&](const Index& index) { return linearize(pick(index, inner), places); };
  Index last = spaced;
  for (Dim& size : last) size = size - 1;
  const Expr rows = reshape(planes, join(pick(planes.shape(), outer), {element_count(places)}));
  const Expr padded = pad(rows, 0, join(pick(spaced, outer), {max(flat(last) + 1, 0)}),
                          join(pick(low, outer), {flat(low)}));
  Expr terms = view(padded, shape, join(pick(source, outer), {flat(source)}));
  for (const int a : std::span(inner).subspan(1)) {
    const Expr at = iota(planes.builder(), shape, source[a] - low[a], position_type(spaced[a]));
    terms = select((at >= 0) & (at < number(at, planes.size(a))), terms, 0);
  }
  return terms;
}

}  // namespace

Expr overlap_add(const Facts& facts, Expr planes, const Window& window, const Shape& image) {
  const int count = static_cast<int>(window.size()), rank = planes.rank();
  Shape spaced = planes.shape(), laid = join(planes.shape(), Shape(count));
  Index low(rank, 0), step(rank, 1);
  IndexMap source = identity_map(rank), interleaved = identity_map(rank);
  for (int i = 0; i < count; ++i) {
    const WindowAxis& w = window[i];
    const int phase = w.along, position = phase + count, tap = rank + i;
    const Dim phases = w.dilation == 1 ? w.stride : 1, at = axis(w.along) + w.low;
    laid[phase] = phases;
    laid[position] = facts.simplify(ceil_div(image[w.along] + w.low, phases));
    laid[tap] = facts.simplify(ceil_div(w.size, phases));
    low[position] = (laid[tap] - 1) * w.dilation;
    step[position] = w.dilation == 1 ? 1 : w.stride;
    spaced[phase] = laid[tap] * phases;
    spaced[position] = laid[position] + low[position];
    source[phase] = phases * axis(tap) + axis(phase);
    source[position] = axis(position) + low[position] - w.dilation * axis(tap);
    interleaved[phase] = mod(at, phases);
    interleaved[position] = floor_div(at, phases);
  }
  const Expr sums = reduce(planes.element().is_bool() ? ScalarOp::Maximum : ScalarOp::Add,
                           view_of_padded(planes, count, spaced, low, step, laid, source),
                           axis_range(rank, rank + count));
  return view(sums, image, interleaved);
}

Expr slide(Expr x, Expr fill, const Ragged& windows) {
  Shape shape = x.shape();
  IndexMap source = identity_map(x.rank());
  Dim room = 0;  // negative past the end
  for (const RaggedAxis& w : windows) {
    const Dim at = w.first + axis(shape.size());
    source[w.along] = min(at, x.size(w.along) - 1);
    room = min(room, w.end - 1 - at);
    shape[w.along] = w.count;
    shape.push_back(w.longest);
  }
  if (element_count(x.shape()) == 0) return broadcast_to(x.like(fill), shape);
  return select(iota(x.builder(), shape, room) >= 0, view(x, shape, source), fill);
}

RaggedAxis places_over(const WindowAxis& w, const Dim& length) {
  const Dim at = axis(w.along) + w.low;
  return {w.along, length, max(0, ceil_div(at + 1 - w.span(), w.stride)),
          min(w.output_size, floor_div(at, w.stride) + 1), ceil_div(w.span(), w.stride)};
}

RaggedAxis even_shares(const Facts& facts, int along, const Dim& length, const Dim& count) {
  const Dim share = facts.simplify(ceil_div(length, count));
  if (share * count == length)
    return {along, count, axis(along) * share, (axis(along) + 1) * share, share};
  const Dim times = facts.simplify(floor_div(count, length));
  const Dim first = floor_div(axis(along) * length, count);
  if (times * length == count) return {along, count, first, first + 1, 1};
  return {along, count, first, ceil_div((axis(along) + 1) * length, count), min(share + 1, length)};
}

}  // namespace tenon::importing
