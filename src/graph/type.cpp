#include "graph/type.h"

#include <array>

#include "graph/syntax.h"

namespace tenon::graph {
namespace {

// The entries that belong to the batch, the rows and the columns.
std::array<std::vector<Dim>, 3> matrix_groups(const std::vector<Dim>& dims, const Layout& layout) {
  const auto rows = dims.begin() + layout.batch_rank;
  const auto columns = rows + layout.row_rank;
  return {{{dims.begin(), rows}, {rows, columns}, {columns, dims.end()}}};
}

}  // namespace

Shape Type::matrix_shape() const {
  const auto [batch, rows, columns] = matrix_groups(shape, layout);
  return {element_count(batch), element_count(rows), element_count(columns)};
}

Index Type::panel_index(const Index& index) const {
  const auto shapes = matrix_groups(shape, layout);
  const auto indices = matrix_groups(index, layout);
  Index matrix;
  for (size_t i = 0; i < shapes.size(); ++i) matrix.push_back(linearize(indices[i], shapes[i]));
  if (layout.kind == Layout::ColumnPanels) std::swap(matrix[1], matrix[2]);
  return matrix;
}

Shape Type::stored_shape() const {
  if (layout == Layout{}) return shape;
  Shape matrix = matrix_shape();
  if (layout.kind == Layout::ColumnPanels) std::swap(matrix[1], matrix[2]);
  const Dim panels = ceil_div(matrix[1], kPanelWidth);
  if (!is_quantized()) {
    return {matrix[0], panels, ceil_div(matrix[2], layout.interleave),
            kPanelWidth * layout.interleave};
  }
  const Dim groups = ceil_div(matrix[2], kGroupSize);
  if (layout.kind == Layout::RowMajor)
    return {matrix[0], matrix[1], groups, layout.quantized_bits / 8 * kRowPlaneWords};
  return {matrix[0], panels, groups, kPanelScaleWords + layout.quantized_bits * kPanelWidth};
}

Index Type::stored_index(const Index& index) const {
  if (layout == Layout{}) return index;
  const Index at = panel_index(index);
  const Dim panel = floor_div(at[1], kPanelWidth);
  const Dim lane = mod(at[1], kPanelWidth);
  const int n = layout.interleave;
  if (!is_quantized()) return {at[0], panel, floor_div(at[2], n), lane * n + mod(at[2], n)};
  const Dim group = floor_div(at[2], kGroupSize), step = mod(at[2], kGroupSize);
  if (layout.kind == Layout::RowMajor)
    return {at[0], at[1], group, floor_div(step, kWordBytes * n) * n + mod(step, n)};
  const Dim line = floor_div(step, 32 / layout.quantized_bits);
  return {at[0], panel, group, kPanelScaleWords + line * kPanelWidth + lane};
}

std::string to_string(const Type& type) {
  const Layout& layout = type.layout;
  std::string text = to_string(type.element) + to_string(type.shape);
  if (layout == Layout{}) return text;
  text += fmt::format("{{{} {} {}", kLayoutNames[layout.kind], layout.batch_rank, layout.row_rank);
  if (type.is_quantized()) text += fmt::format(" int{}", layout.quantized_bits);
  if (layout.interleave > 1) text += fmt::format(" by {}", layout.interleave);
  return text + "}";
}

}  // namespace tenon::graph
