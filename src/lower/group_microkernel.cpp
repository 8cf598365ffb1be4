#include "lower/group_microkernel.h"

#include <cmath>

#include "lower/math/expr.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kGroupSize;
using graph::kPanelWidth;
using loops::WordDot;
using math::Expr;

// A tile's way down its panels, a group at a time.
class GroupWalk {
 public:
  GroupWalk(Kernel& k, const Product& product, const GroupedPanels& right, RegisterTile tile,
            const Dim& first_panel)
      : k_(k), product_(product), right_(right), tile_(tile), first_panel_(first_panel) {}

  // The body gets the group, and adds to the totals.
  void run(const Dim& first_row, const Kernel::IndexedBody& body) {
    totals_.resize(static_cast<size_t>(tile_.rows) * tile_.panels);
    for (loops::Variable& total : totals_) total = k_.variable(k_.constant({kF32}, kPanelWidth));
    k_.loop(0, ceil_div(product_.depth, kGroupSize), body);
    hand_over(k_, product_, tile_, first_row, first_panel_, totals_, product_.depth_done);
  }

  Expr line(const Dim& group, int panel, const Dim& number) {
    // Past its end, a panel's stream goes on in the next tile.
    const Dim passes_end =
        max(0, min(1, group + kPrefetchGroups - ceil_div(product_.depth, kGroupSize) + 1));
    const Address ahead = right_.line(group + kPrefetchGroups,
                                      existing(panel) + (tile_.panels - 1) * passes_end, number);
    k_.prefetch(ahead.buffer, ahead.index);
    return {k_, load_words(k_, right_.line(group, existing(panel), number), kPanelWidth)};
  }

  std::vector<Expr> of_panels(const GroupedPanels::Parameter& parameter, const Dim& group) {
    std::vector<Expr> values;
    for (int panel = 0; parameter && panel < tile_.panels; ++panel)
      values.emplace_back(k_, parameter(group, existing(panel)));
    return values;
  }

  void add(int row, int panel, Expr sum, Expr scale) {
    const loops::Variable total = totals_[row * tile_.panels + panel];
    k_.write(total, multiply_add(sum, scale, Expr(k_, k_.read(total))).value());
  }

 private:
  Dim existing(int panel) const { return existing_panel(k_, product_, first_panel_ + panel); }

  Kernel& k_;
  const Product& product_;
  const GroupedPanels& right_;
  RegisterTile tile_;
  Dim first_panel_;
  TileSums totals_;
};

// The words of bytes that a line's codes make: first those of its lowest bits.
Values spread_codes(Expr line, ElementType codes, bool flips) {
  if (codes.bits == 8) return {(flips ? line ^ 0x80808080U : line).value()};
  Values words;
  for (int shift = 0; shift < 8; shift += codes.bits)
    words.push_back(
        ((shift > 0 ? line >> shift : line) & ((1 << codes.bits) - 1) * 0x01010101).value());
  return words;
}

// Adds each two neighbouring i16 sums to the start.
Value widen_sums(Kernel& k, Value shorts, Value start) {
  const Value ones = k.constant(Scalar::from_int(kI32, 0x00010001));
  return k.append(WordDot{WordDot::Short, WordDot::Short},
                  {k.splat(start, kPanelWidth), k.reinterpret(shorts, kI32), ones},
                  {kI32, kPanelWidth});
}

// One code of each word, less its zero. An unsigned one is converted where it stands, and so needs
// no shift.
Expr decode(Expr words, ElementType codes, int number, Expr minus_zero) {
  const int shift = number * codes.bits, above = 32 - shift - codes.bits;
  if (codes.is_signed()) return ((words << above) >> (32 - codes.bits)).to(kF32) + minus_zero;
  if (above == 0) return (words.bits() >> shift).as(kI32).to(kF32) + minus_zero;
  return multiply_add((words & ((1 << codes.bits) - 1) << shift).to(kF32), std::ldexp(1.0, -shift),
                      minus_zero);
}

Expr minus_zero_of(Kernel& k, const GroupedPanels& right, const Dim& group, const Dim& panel) {
  if (right.zero) return -Expr(k, right.zero(group, panel));
  return {k, k.constant(Scalar::from_double(kF32, -right.constant_zero), kPanelWidth)};
}

}  // namespace

void multiply_group_tile(Kernel& k, const Product& product, const GroupedPanels& right,
                         const plan::Factors& factors, int planes, RegisterTile tile,
                         const Dim& first_row, const Dim& first_panel) {
  const bool flips = factors.right != right.codes;
  const int offset = right.constant_zero + (!flips ? 0 : right.codes.is_signed() ? 128 : -128);
  const int rows = tile.rows * planes;  // each plane is multiplied as a row of its own
  GroupWalk walk(k, product, right, tile, first_panel);
  walk.run(first_row, [&](const Dim& group) {
    const auto left = [&](int row, const Dim& word) {
      Address address = product.left(first_row + row / planes, group);
      address.index.back() = row % planes * graph::kRowPlaneWords + word;
      return Expr(k, k.load(address));
    };
    const auto start = [&](int row) {
      return offset == 0 ? k.constant({kI32}) : (left(row, graph::kRowSumWord) * -offset).value();
    };
    WordSums sums(
        k, {rows, tile.panels}, factors, {WordDot::Symmetric, range_of(factors.right)},
        [&](int row, int) { return factors.has_short_sums ? k.constant({kI16}) : start(row); });
    const int words = std::max(8 / right.codes.bits, sums.words_at_once());
    const int lines = words * right.codes.bits / 8;
    // Unrolled, LLVM would finish one row before the next, and keep the weights on the stack.
    k.loop(0, right.codes.bits / lines, [&](const Dim& step) {
      const auto activations = [&](int row) {
        Values all;
        for (int word = 0; word < words; ++word)
          all.push_back(left(row, step * words + word).value());
        return all;
      };
      sums.add(activations, [&](int panel) {
        Values all;
        for (int line = 0; line < lines; ++line)
          all = join(
              all, spread_codes(walk.line(group, panel, step * lines + line), right.codes, flips));
        return all;
      });
    });
    const std::vector<Expr> scales = walk.of_panels(right.scale, group),
                            zeros = walk.of_panels(right.zero, group);
    for (int row = 0; row < rows; ++row) {
      for (int panel = 0; panel < tile.panels; ++panel) {
        const Value integers = sums.at(row, panel);
        Expr sum = Expr(k, factors.has_short_sums ? widen_sums(k, integers, start(row)) : integers)
                       .to(kF32);
        if (right.zero)
          sum = multiply_add(zeros[panel], -left(row, graph::kRowSumWord).to(kF32), sum);
        walk.add(row / planes, panel, sum,
                 scales[panel] * left(row, graph::kRowScaleWord).as(kF32));
      }
    }
  });
}

void multiply_decoded_tile(Kernel& k, const Product& product, const GroupedPanels& right,
                           RegisterTile tile, const Dim& first_row, const Dim& first_panel) {
  const int codes_in_word = 32 / right.codes.bits;
  GroupWalk walk(k, product, right, tile, first_panel);
  walk.run(first_row, [&](const Dim& group) {
    TileSums sums(static_cast<size_t>(tile.rows) * tile.panels);
    for (loops::Variable& sum : sums) sum = k.variable(k.constant({kF32}, kPanelWidth));
    std::vector<Expr> minus_zeros;
    for (int panel = 0; panel < tile.panels; ++panel)
      minus_zeros.push_back(
          minus_zero_of(k, right, group, existing_panel(k, product, first_panel + panel)));
    k.loop(0, right.codes.bits, [&](const Dim& line) {
      for (int panel = 0; panel < tile.panels; ++panel) {
        const Expr words = walk.line(group, panel, line);
        for (int number = 0; number < codes_in_word; ++number) {
          const Expr code = decode(words, right.codes, number, minus_zeros[panel]);
          const Dim step = group * kGroupSize + line * codes_in_word + number;
          for (int row = 0; row < tile.rows; ++row) {
            const loops::Variable sum = sums[row * tile.panels + panel];
            const Expr left(k, k.load(product.left(first_row + row, step)));
            k.write(sum, multiply_add(code, left, Expr(k, k.read(sum))).value());
          }
        }
      }
    });
    const std::vector<Expr> scales = walk.of_panels(right.scale, group);
    for (int i = 0; i < std::ssize(sums); ++i)
      walk.add(i / tile.panels, i % tile.panels, Expr(k, k.read(sums[i])), scales[i % tile.panels]);
  });
}

Product::Matrix decode_block(Kernel& k, const GroupedPanels& right, const Dim& panels,
                             const Dim& depth, int64_t most_panels, int64_t most_depth) {
  const loops::BufferId copy = k.scratch("right", kF32, {most_panels, most_depth, kPanelWidth});
  const int codes_in_word = 32 / right.codes.bits;
  k.loop(0, panels, [&](const Dim& panel) {
    k.loop(0, floor_div(depth, kGroupSize), [&](const Dim& group) {
      const Expr minus_zero = minus_zero_of(k, right, group, panel),
                 scale(k, right.scale(group, panel));
      k.loop(0, right.codes.bits, [&](const Dim& line) {
        const Expr words(k, load_words(k, right.line(group, panel, line), kPanelWidth));
        k.vectorized(kPanelWidth, kPanelWidth, [&](const Dim& lane) {
          for (int number = 0; number < codes_in_word; ++number) {
            k.store(copy, {panel, group * kGroupSize + line * codes_in_word + number, lane},
                    (decode(words, right.codes, number, minus_zero) * scale).value());
          }
        });
      });
    });
  });
  return [=](const Dim& step, const Dim& column) {
    return Address{copy, {floor_div(column, kPanelWidth), step, mod(column, kPanelWidth)}};
  };
}

}  // namespace tenon::lower
