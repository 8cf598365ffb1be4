#include "lower/word_microkernel.h"

#include "lower/math/expr.h"
#include "lower/word_blocks.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using graph::kWordBytes;
using loops::WordDot;

using LeftWord = std::function<Value(int row, const Dim& step)>;

WordSums sum_words(Kernel& k, const Product& product, const plan::Factors& factors,
                   RegisterTile tile, const Dim& first_panel, const PanelStart& start,
                   const LeftWord& left_word) {
  const auto existing = [&](int panel) { return existing_panel(k, product, first_panel + panel); };
  WordSums sums(k, tile, factors, dot_of(factors), [&](int, int panel) {
    return start ? start(existing(panel)) : k.constant({factors.left == kBF16 ? kF32 : kI32});
  });
  const int interleave = factors.interleave(), at_once = sums.words_at_once();
  // Words beyond the `count` that there are hold zeros.
  const auto add_words = [&](const Dim& step, int count) {
    const auto words = [&](const std::function<Value(const Dim&)>& word) {
      Values all;
      for (int i = 0; i < at_once; ++i)
        all.push_back(i < count ? word(step + i * interleave) : k.constant_like(all[0], 0));
      return all;
    };
    sums.add([&](int row) { return words([&](const Dim& at) { return left_word(row, at); }); },
             [&](int panel) {
               if (product.at_step) product.at_step(step, existing(panel));
               return words([&](const Dim& at) {
                 return load_words(k, product.right(at, existing(panel) * kPanelWidth),
                                   kPanelWidth);
               });
             });
  };
  const auto take_steps = [&](const Dim& first, const Dim& steps) {
    const Dim words = ceil_div(steps, interleave), whole = floor_div(words, at_once);
    k.loop(
        0, whole, [&](const Dim& turn) { add_words(first + turn * interleave * at_once, at_once); },
        product.at_step || tile.rows < product.unroll ? 1 : product.unroll);
    k.loop(whole * at_once, words,
           [&](const Dim& word) { add_words(first + word * interleave, 1); });
  };
  if (const std::optional<int64_t> segment = product.segment) {
    for_each_segment(k, product.depth, *segment,
                     [&](const Dim& number) { take_steps(number * *segment, *segment); });
  } else {
    take_steps(0, product.depth);
  }
  return sums;
}

}  // namespace

WordSums::WordSums(Kernel& k, RegisterTile tile, const plan::Factors& factors, WordDot dot,
                   const Start& start)
    : k_(k), tile_(tile), dot_(dot) {
  dot_.rows = tile.rows % factors.rows == 0 ? factors.rows : 1;
  const int lanes = factors.has_short_sums ? 2 * kPanelWidth : kPanelWidth;
  for (int row = 0; row < tile.rows; row += dot_.rows) {
    for (int panel = 0; panel < tile.panels; ++panel) {
      Value first = k.splat(start(row, panel), lanes);
      if (dot_.rows == 2) first = interleave(k, first, k.splat(start(row + 1, panel), lanes));
      sums_.push_back(k.variable(first));
    }
  }
}

void WordSums::add(const std::function<Values(int row)>& left,
                   const std::function<Values(int panel)>& right) {
  std::vector<Values> panels(tile_.panels);
  for (int panel = 0; panel < tile_.panels; ++panel) panels[panel] = right(panel);
  auto sum = sums_.begin();
  for (int row = 0; row < tile_.rows; row += dot_.rows) {
    Values rows = left(row);
    if (dot_.rows == 2) rows = join(rows, left(row + 1));
    for (const Values& columns : panels) {
      const Value before = k_.read(*sum);
      k_.write(*sum++, k_.append(dot_, join(join({before}, columns), rows), k_.type(before)));
    }
  }
}

Value WordSums::at(int row, int panel) {
  const Value sums = k_.read(sums_[row / dot_.rows * tile_.panels + panel]);
  if (dot_.rows == 1) return sums;
  std::vector<int> picks(kPanelWidth);
  for (int column = 0; column < kPanelWidth; ++column) picks[column] = 2 * column + row % 2;
  return k_.shuffle({sums}, std::move(picks));
}

Values WordSums::all() {
  Values sums;
  for (int row = 0; row < tile_.rows; ++row) {
    for (int panel = 0; panel < tile_.panels; ++panel) sums.push_back(at(row, panel));
  }
  return sums;
}

WordDot::Range range_of(ElementType factor) {
  if (factor.bits == 16) return factor == kBF16 ? WordDot::BFloat : WordDot::Short;
  if (factor.bits < 8) return WordDot::Nibble;
  return factor.is_signed() ? WordDot::Signed : WordDot::Unsigned;
}

WordDot dot_of(const plan::Factors& factors) {
  return {range_of(factors.left),
          factors.has_small_pairs ? WordDot::Paired : range_of(factors.right)};
}

Value load_words(Kernel& k, Address first, int count) {
  const auto lanes =
      static_cast<int>(count * kWordBytes / k.function().buffer(first.buffer).element.bytes());
  Value loaded = loops::kNoValue;
  k.vectorized(lanes, lanes, [&](const Dim& lane) {
    first.index.back() = first.index.back() + lane;
    loaded = k.load(first);
  });
  return k.type(loaded).element == kI32 ? loaded : k.reinterpret(loaded, kI32);
}

void for_each_segment(Kernel& k, const Dim& depth, int64_t segment,
                      const Kernel::IndexedBody& body) {
  const Dim count = k.facts().simplify(floor_div(depth, segment));
  if (!count.is_constant() || count.offset() * segment > plan::kMostUnrolledSteps)
    return k.loop(0, count, body);
  for (int64_t number = 0; number < count.offset(); ++number) body(number);
}

Value load_left_word(Kernel& k, const Product& product, const Dim& row, const Dim& step) {
  const auto lanes = static_cast<int>(
      kWordBytes / k.function().buffer(product.left(row, step).buffer).element.bytes());
  Value elements = loops::kNoValue;
  k.vectorized(lanes, lanes,
               [&](const Dim& lane) { elements = k.load(product.left(row, step + lane)); });
  return k.reinterpret(k.splat(elements, lanes), kI32);
}

WordSums sum_word_tile(Kernel& k, const Product& product, const plan::Factors& factors,
                       const PanelStart& start, RegisterTile tile, const Dim& first_row,
                       const Dim& first_panel) {
  return sum_words(k, product, factors, tile, first_panel, start, [&](int row, const Dim& step) {
    return load_left_word(k, product, first_row + row, step);
  });
}

void multiply_word_tile(Kernel& k, const Product& product, const plan::Factors& factors,
                        const PanelStart& start, RegisterTile tile, const Dim& first_row,
                        const Dim& first_panel) {
  const ElementType accumulator = k.function().buffer(product.sums(0, 0).buffer).element;
  TileSums made;
  for (const Value sum :
       sum_word_tile(k, product, factors, start, tile, first_row, first_panel).all())
    made.push_back(k.variable(k.bitcast(sum, accumulator)));
  hand_over(k, product, tile, first_row, first_panel, made, product.depth_done);
}

Value flip_sign(Kernel& k, Value bytes) {
  const math::Expr x(k, bytes);
  return (x.bits() ^ 0x80).as(x.element().is_signed() ? kU8 : kI8).value();
}

// Each flipped byte is off by a flipped zero, so a row of those has the products to take away.
PanelStart correct_for_flipping(Kernel& k, const Product& product, const plan::Factors& factors,
                                int64_t most_panels) {
  const loops::BufferId corrections = k.scratch("corrections", kI32, {most_panels, kPanelWidth});
  k.loop(0, product.panels, [&](const Dim& panel) {
    const Value zeros = k.constant(Scalar::from_bits(kI32, 0x80808080));
    WordSums excess =
        sum_words(k, product, factors, {1, 1}, panel, nullptr, [&](auto&&...) { return zeros; });
    k.vectorized(kPanelWidth, kPanelWidth, [&](const Dim& lane) {
      k.store(corrections, {panel, lane}, k.compute(ScalarOp::Negate, {excess.at(0, 0)}));
    });
  });
  return [&k, corrections](const Dim& panel) {
    return load_words(k, {corrections, {panel, 0}}, kPanelWidth);
  };
}

}  // namespace tenon::lower
