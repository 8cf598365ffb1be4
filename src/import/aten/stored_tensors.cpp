#include "import/aten/stored_tensors.h"

#include <algorithm>
#include <ranges>

#include "import/aten/node.h"
#include "support/checked.h"

namespace tenon::aten {

StoredForm::StoredForm(const std::string& name, const syntax::TensorType& type) {
  if (!type.element || !type.is_strided)
    fail({}, "the tensor '{}' is sparse, or has a type of element that Tenon lacks", name);
  const auto number = [&](const syntax::Size& size) {
    const auto* value = std::get_if<int64_t>(&size);
    if (!value || *value < 0 || type.sizes.size() >= kMaxRank ||
        type.strides.size() != type.sizes.size())
      fail({}, "the tensor '{}' is saved with impossible sizes or strides", name);
    return *value;
  };
  std::vector<int64_t> strides;
  for (const syntax::Size& size : type.sizes) shape.push_back(number(size));
  for (const syntax::Size& stride : type.strides) strides.push_back(number(stride));
  element = part_type(*type.element);
  is_complex_ = type.element->is_complex();
  unfolded_.assign(shape.begin(), shape.end());
  source_ = identity_map(shape.size());

  Axes moving;  // from the outermost in memory
  int64_t span = element_count(unfolded_) == 0 ? 0 : 1;
  for (int a = 0; span > 0 && a < shape.size(); ++a) {
    if (shape[a] > 1 && strides[a] > 0) moving.push_back(a);
    span = checked_add(span, checked_multiply(shape[a] - 1, strides[a]));
  }
  std::ranges::sort(moving, {}, [&](int a) { return std::pair(-strides[a], a); });
  bool is_dense = true;
  for (int64_t inner = 1; const int a : std::views::reverse(moving)) {
    is_dense &= strides[a] == inner;
    inner = checked_multiply(inner, shape[a]);
  }

  if (!is_dense) {
    shape = {span};
    source_ = {0};
    for (const int a : moving) source_[0] = source_[0] + axis(a) * Dim(strides[a]);
  } else if (span > 0 && (!std::ranges::is_sorted(moving) || element_count(unfolded_) != span)) {
    shape = static_shape(pick(unfolded_, moving)).value();
    source_ = pick(source_, moving);
  }
  if (is_complex_) shape.push_back(2);
  const int64_t width = element.bytes() * (is_complex_ ? 2 : 1);
  first_byte = checked_multiply(number(type.offset), span > 0 ? width : 0);
  bytes = checked_multiply(span, width);
}

Exprs StoredForm::unfold(Expr stored) const {
  if (!is_complex_) return {view(stored, unfolded_, source_)};
  return {view(stored, unfolded_, join(source_, {0})), view(stored, unfolded_, join(source_, {1}))};
}

}  // namespace tenon::aten
