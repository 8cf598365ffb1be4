#include "support/shape.h"

#include <algorithm>
#include <numeric>

#include "support/diagnostics.h"

namespace tenon {

IndexMap identity_map(size_t rank) {
  IndexMap map;
  for (size_t i = 0; i < rank; ++i) map.emplace_back(axis(i));
  return map;
}

Dim apply_map(const Dim& dim, const Index& index) {
  return dim.substitute([&](Symbol symbol) {
    return symbol.kind == Symbol::Axis ? std::optional(index.at(symbol.index)) : std::nullopt;
  });
}

Index apply_map(const IndexMap& map, const Index& index) {
  Index result;
  result.reserve(map.size());
  for (const Dim& dim : map) result.push_back(apply_map(dim, index));
  return result;
}

Dim element_count(const Shape& shape) {
  Dim count = std::ranges::count(shape, Dim(0)) > 0 ? 0 : 1;
  for (const Dim& size : shape) count = count * size;
  return count;
}

std::optional<std::vector<int64_t>> static_shape(const Shape& shape) {
  std::vector<int64_t> sizes;
  for (const Dim& size : shape) {
    if (!size.is_constant()) return std::nullopt;
    sizes.push_back(size.offset());
  }
  return sizes;
}

Dim linearize(const Index& index, const Shape& shape) {
  TENON_ASSERT(index.size() == shape.size());
  Dim position;
  for (size_t i = 0; i < shape.size(); ++i) position = position * shape[i] + index[i];
  return position;
}

Index delinearize(const Dim& position, const Shape& shape) {
  Index index(shape.size());
  const size_t first =
      std::ranges::find_if(shape, [](const Dim& size) { return size != 1; }) - shape.begin();
  Dim rest = position;
  for (size_t i = shape.size(); i-- > first;) {
    const Dim quotient = i == first ? 0 : floor_div(rest, shape[i]);
    index[i] = rest - quotient * shape[i];
    rest = quotient;
  }
  return index;
}

namespace {

// The place in `from` of an element of `to`. If the first size of `from` divides that of `to`, as
// when channels are in groups, its index needs no symbolic divisor.
Index same_place(const Shape& from, const Shape& to, Index index) {
  const int64_t groups = from.empty() ? 0 : from[0].constant().value_or(0);
  const int64_t members = to.empty() ? 0 : to[0].constant().value_or(0);
  if (element_count(from).is_constant() || groups < 2 || members < 2 || members % groups != 0)
    return delinearize(linearize(index, to), from);
  const Dim group = floor_div(index[0], members / groups);
  index[0] = mod(index[0], members / groups);
  return join({group}, delinearize(linearize(index, to), {from.begin() + 1, from.end()}));
}

}  // namespace

IndexMap reshape_map(const Shape& from, const Shape& to) {
  IndexMap map(from.size());
  if (element_count(from) == 0) return map;
  const auto part = [](const std::vector<Dim>& dims, size_t begin, size_t end) {
    return std::vector<Dim>(dims.begin() + begin, dims.begin() + end);
  };
  Index position = identity_map(to.size());
  for (size_t i = 0; i < to.size(); ++i) position[i] = to[i] == 1 ? 0 : position[i];

  // Cuts both shapes wherever they have covered the same number of elements.
  size_t from_begin = 0;
  size_t to_begin = 0;
  for (size_t from_end = 1; from_end <= from.size(); ++from_end) {
    const Shape group = part(from, from_begin, from_end);
    size_t to_end = from_end == from.size() ? to.size() : to_begin;
    while (to_end < to.size() &&
           element_count(part(to, to_begin, to_end)) != element_count(group)) {
      ++to_end;
    }
    const Shape image = part(to, to_begin, to_end);
    if (from_end < from.size() && element_count(image) != element_count(group)) continue;
    std::ranges::copy(same_place(group, image, part(position, to_begin, to_end)),
                      map.begin() + from_begin);
    from_begin = from_end;
    to_begin = to_end;
  }
  return map;
}

std::vector<Dim> pick(const std::vector<Dim>& dims, const Axes& axes) {
  std::vector<Dim> picked;
  for (const int i : axes) picked.push_back(dims.at(i));
  return picked;
}

void place(std::vector<Dim>& dims, const Axes& axes, const std::vector<Dim>& entries) {
  TENON_ASSERT(axes.size() == entries.size());
  for (size_t i = 0; i < axes.size(); ++i) dims.at(axes[i]) = entries[i];
}

Axes axis_range(int64_t begin, int64_t end) {
  Axes axes(std::max<int64_t>(end - begin, 0));
  std::iota(axes.begin(), axes.end(), begin);
  return axes;
}

Axes other_axes(size_t rank, const Axes& axes) {
  Axes others;
  for (int i = 0; i < rank; ++i) {
    if (std::ranges::count(axes, i) == 0) others.push_back(i);
  }
  return others;
}

std::string to_string(const std::vector<Dim>& dims) {
  std::string text;
  for (const Dim& dim : dims) text += (text.empty() ? "" : ", ") + to_string(dim);
  return "[" + text + "]";
}

}  // namespace tenon
