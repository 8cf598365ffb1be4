#include "reference/positions.h"

#include <algorithm>

#include "support/checked.h"
#include "support/polling.h"

namespace tenon::reference {

int64_t Sizes::operator()(const Dim& size) const {
  if (size.is_constant()) return size.offset();
  return size.evaluate([&](Symbol symbol) {
    TENON_ASSERT(symbol.kind == Symbol::Size && symbol.index < values_.size());
    return values_[symbol.index];
  });
}

Extents Sizes::operator()(const Shape& shape) const {
  Extents extents;
  for (const Dim& size : shape) extents.push_back((*this)(size));
  return extents;
}

Dim Sizes::bind(const Dim& dim) const {
  if (values_.empty()) return dim;
  return dim.substitute([&](Symbol symbol) -> std::optional<Dim> {
    if (symbol.kind != Symbol::Size) return std::nullopt;
    return (*this)(Dim(symbol));
  });
}

Dim Sizes::position(const IndexMap& index, const Extents& extents) const {
  Dim position = 0;
  for (size_t k = 0; k < index.size(); ++k) position = position * extents[k] + bind(index[k]);
  return position;
}

Walk::Walk(Dim dim, Extents extents) : dim_(std::move(dim)), extents_(std::move(extents)) {
  if (extents_.empty()) extents_.push_back(1);
  index_.resize(extents_.size());
  if (const auto stride = dim_.stride(axis(extents_.size() - 1))) stride_ = stride->constant();
}

int64_t Walk::next() {
  count_steps();
  if (stride_ && index_.back() > 0) {
    value_ = checked_add(value_, *stride_);
  } else {
    value_ = dim_.evaluate([&](Symbol symbol) {
      TENON_ASSERT(symbol.kind == Symbol::Axis);
      return index_[symbol.index];
    });
  }
  for (size_t k = index_.size(); k-- > 0; index_[k] = 0) {
    if (++index_[k] != extents_[k]) break;
  }
  return value_;
}

std::vector<int64_t> strides(const Extents& extents) {
  std::vector<int64_t> result(extents.size(), 1);
  for (size_t k = extents.size(); k-- > 1;) result[k - 1] = checked_multiply(result[k], extents[k]);
  return result;
}

std::vector<int64_t> offsets_along(const Extents& extents, const Axes& axes) {
  if (std::ranges::any_of(axes, [&](int axis) { return extents[axis] == 0; })) return {};
  const std::vector<int64_t> stride = strides(extents);
  std::vector<int64_t> offsets = {0};
  for (int axis : axes) {
    std::vector<int64_t> finer;
    finer.reserve(offsets.size() * extents[axis]);
    for (int64_t offset : offsets) {
      count_steps(extents[axis]);
      for (int64_t i = 0; i < extents[axis]; ++i) finer.push_back(offset + i * stride[axis]);
    }
    offsets = std::move(finer);
  }
  return offsets;
}

}  // namespace tenon::reference
