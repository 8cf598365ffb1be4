#include "lower/split_bytes.h"

#include "lower/math/expr.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using graph::kWordBytes;
using loops::WordDot;
using math::Expr;

// Times 255, it still fits 16 bits.
constexpr int kLargestPair = 128;
constexpr uint32_t kEvenBytes = 0x00FF00FF;

Dim lines_of(const Product& product) { return floor_div(product.depth, kWordBytes); }

Value load_line(Kernel& k, const Product& product, const Dim& panel, const Dim& number) {
  return load_words(k, product.right(number * kWordBytes, panel * kPanelWidth), kPanelWidth);
}

}  // namespace

SplitBytes::SplitBytes(Kernel& k, const plan::Factors& factors, int64_t most_panels,
                       int64_t most_depth)
    : k_(k), factors_(factors) {
  const Dim lines = ceil_div(most_depth, kWordBytes);
  lines_ = k.scratch("lines", kI32, {most_panels, lines, kPanelWidth});
  odd_lines_ = k.scratch("odd_lines", kI32, {most_panels, lines, kPanelWidth});
  numbers_ = k.scratch("numbers", kI32, {most_panels, lines});
  counts_ = k.scratch("counts", kI32, {most_panels});
}

Value SplitBytes::has_large_pair(Value line) const {
  const Value zeros = k_.constant({kI16}, 2 * kPanelWidth),
              ones = k_.constant(Scalar::from_int(kI32, 0x01010101));
  const Expr pairs(k_, k_.append(WordDot{WordDot::Nibble, WordDot::Signed}, {zeros, line, ones},
                                 k_.type(zeros)));
  return k_.any_lane((abs(pairs) > kLargestPair).value());
}

Value SplitBytes::is_worthwhile(const Product& product) const {
  const loops::Variable count = k_.variable(k_.constant({kI32}));
  k_.loop(0, lines_of(product), [&](const Dim& number) {
    const Expr is_split(k_, has_large_pair(load_line(k_, product, 0, number)));
    k_.write(count, (Expr(k_, k_.read(count)) + is_split.to(kI32)).value());
  });
  const Expr lines(k_, k_.index_value(lines_of(product), kI32));
  return (Expr(k_, k_.read(count)) * plan::kFewestLinesToASplit <= lines).value();
}

void SplitBytes::copy(const Product& product) const {
  k_.loop(0, product.panels, [&](const Dim& panel) {
    const auto store = [&](loops::BufferId to, const Dim& number, Expr line) {
      k_.vectorized(kPanelWidth, kPanelWidth,
                    [&](const Dim& lane) { k_.store(to, {panel, number, lane}, line.value()); });
    };
    const loops::Variable count = k_.variable(k_.constant({kI32}));
    k_.loop(0, lines_of(product), [&](const Dim& number) {
      const Expr line(k_, load_line(k_, product, panel, number));
      const auto split = [&] {
        const Expr earlier(k_, k_.read(count));
        const Dim place = k_.bind_index(earlier.value(), 0, number);
        store(lines_, number, line & kEvenBytes);
        store(odd_lines_, place, line & ~kEvenBytes);
        k_.store(numbers_, {panel, place}, k_.index_value(number, kI32));
        k_.write(count, (earlier + 1).value());
      };
      k_.branch(has_large_pair(line.value()), split, [&] { store(lines_, number, line); });
    });
    k_.store(counts_, {panel}, k_.read(count));
  });
}

Values SplitBytes::sum_tile(Product product, RegisterTile tile, const Dim& first_row,
                            const Dim& first_panel) const {
  product.right = [&](const Dim& step, const Dim& column) {
    return Address{lines_, {floor_div(column, kPanelWidth), floor_div(step, kWordBytes), 0}};
  };
  Values made(static_cast<size_t>(tile.rows) * tile.panels);
  for (int across = 0; across < tile.panels; ++across) {
    const Dim panel = existing_panel(k_, product, first_panel + across);
    WordSums sums = sum_word_tile(k_, product, factors_, nullptr, {tile.rows, 1}, first_row, panel);
    const Dim lines = lines_of(product);
    k_.loop(0, k_.bind_index(k_.load(counts_, {panel}), 0, lines), [&](const Dim& place) {
      const Dim number = k_.bind_index(k_.load(numbers_, {panel, place}), 0, lines - 1);
      sums.add(
          [&](int row) {
            return Values{load_left_word(k_, product, first_row + row, number * kWordBytes)};
          },
          [&](int) {
            return Values{load_words(k_, {odd_lines_, {panel, place, 0}}, kPanelWidth)};
          });
    });
    for (int row = 0; row < tile.rows; ++row) made[row * tile.panels + across] = sums.at(row, 0);
  }
  return made;
}

}  // namespace tenon::lower
