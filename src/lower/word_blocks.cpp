#include "lower/word_blocks.h"

#include "lower/math/expr.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using graph::kWordBytes;

// Each lane of the result has that of every line, the first lowest.
Value words_of_lines(Kernel& k, Values lines) {
  while (lines.size() > 1) {
    Values wider;
    const ElementType pair = signed_integer(2 * k.type(lines[0]).element.bits);
    for (size_t i = 0; i < lines.size(); i += 2)
      wider.push_back(k.reinterpret(interleave(k, lines[i], lines[i + 1]), pair));
    lines = std::move(wider);
  }
  return lines[0];
}

}  // namespace

Value interleave(Kernel& k, Value even, Value odd) {
  const int lanes = k.type(even).lanes;
  std::vector<int> picks(2 * static_cast<size_t>(lanes));
  for (int i = 0; i < 2 * lanes; ++i) picks[i] = i / 2 + i % 2 * lanes;
  return k.shuffle({even, odd}, std::move(picks));
}

// No byte leaves its word, so the shuffle is a cheap one.
Value widen_pairs(Kernel& k, Value words, ElementType byte, int half) {
  std::vector<int> picks(kWordBytes * static_cast<size_t>(k.type(words).lanes));
  for (int i = 0; i < std::ssize(picks); ++i) picks[i] = i / 4 * 4 + 2 * half + i % 4 / 2;
  const Value doubled = k.shuffle({k.reinterpret(words, byte)}, std::move(picks));
  return (math::Expr(k, k.reinterpret(doubled, byte.is_signed() ? kI16 : kU16)) >> 8)
      .as(kI16)
      .value();
}

Product::Matrix copy_into_words(Kernel& k, const Product& product, bool is_interleaved,
                                ElementType factor, int64_t most_panels, int64_t most_depth) {
  const int64_t steps = kWordBytes / factor.bytes();
  const loops::BufferId copy = k.scratch(
      "words", kI32,
      {most_panels, ceil_div(most_depth, kWordBytes) * (kWordBytes / steps), kPanelWidth});
  k.loop(0, product.panels, [&](const Dim& panel) {
    const auto store = [&](const Dim& number, Value words) {
      k.vectorized(kPanelWidth, kPanelWidth,
                   [&](const Dim& lane) { k.store(copy, {panel, number, lane}, words); });
    };
    if (is_interleaved) {
      return k.loop(0, ceil_div(product.depth, kWordBytes), [&](const Dim& number) {
        const Address source = product.right(number * kWordBytes, panel * kPanelWidth);
        const Value words = load_words(k, source, kPanelWidth);
        const ElementType byte = k.function().buffer(source.buffer).element;
        for (int half = 0; half < 2; ++half)
          store(2 * number + half, k.reinterpret(widen_pairs(k, words, byte, half), kI32));
      });
    }
    const auto copy_word = [&](const Dim& number, bool is_whole) {
      Values lines;
      for (int64_t i = 0; i < steps; ++i) {
        const Dim step = number * steps + i;
        const loops::Variable line = k.variable(k.constant({factor}, kPanelWidth));
        k.guard({is_whole ? 0 : product.depth - 1 - step}, [&] {
          k.vectorized(kPanelWidth, kPanelWidth, [&](const Dim& lane) {
            k.write(line,
                    k.convert(k.load(product.right(step, panel * kPanelWidth + lane)), factor));
          });
        });
        lines.push_back(k.read(line));
      }
      store(number, words_of_lines(k, std::move(lines)));
    };
    const Dim whole = floor_div(product.depth, steps);
    k.loop(0, whole, [&](const Dim& number) { copy_word(number, true); });
    k.loop(whole, ceil_div(product.depth, steps),
           [&](const Dim& number) { copy_word(number, false); });
  });
  return [=](const Dim& step, const Dim& column) {
    return Address{
        copy, {floor_div(column, kPanelWidth), floor_div(step, steps), mod(column, kPanelWidth)}};
  };
}

}  // namespace tenon::lower
