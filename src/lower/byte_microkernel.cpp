#include "lower/byte_microkernel.h"

#include "lower/math/expr.h"
#include "lower/quantization.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using loops::ByteDot;
using math::Expr;

constexpr int kWordBytes = 4;
// Arm's matrix instruction takes words in pairs.
constexpr int kPairSteps = 2 * kWordBytes;
// How far ahead a panel is asked for: about what memory delivers while one request is under way.
constexpr int64_t kPrefetchGroups = 2;

Value load_lanes(Kernel& k, int lanes, const std::function<Address(const Dim&)>& address) {
  Value loaded = loops::kNoValue;
  k.vectorized(lanes, lanes, [&](const Dim& lane) { loaded = k.load(address(lane)); });
  return k.splat(loaded, lanes);
}

Value interleave(Kernel& k, Value even, Value odd) {
  const int lanes = k.type(even).lanes;
  std::vector<int> picks(2 * static_cast<size_t>(lanes));
  for (int i = 0; i < 2 * lanes; ++i) picks[i] = i / 2 + i % 2 * lanes;
  return k.shuffle({even, odd}, std::move(picks));
}

// A tile's integer sums. Where the target multiplies two rows at once, they share a value.
class IntegerSums {
 public:
  using Start = std::function<Value(int row)>;

  IntegerSums(Kernel& k, RegisterTile tile, ByteDot dot, const Start& start)
      : k_(k), tile_(tile), dot_(dot) {
    const bool are_signed = dot.left != ByteDot::Unsigned && dot.right != ByteDot::Unsigned;
    if (k.target.has("i8mm") && tile.rows % 2 == 0 && are_signed) dot_.rows = 2;
    for (int row = 0; row < tile.rows; row += dot_.rows) {
      Value first = k.splat(start(row), kPanelWidth);
      if (dot_.rows == 2) first = interleave(k, first, k.splat(start(row + 1), kPanelWidth));
      for (int panel = 0; panel < tile.panels; ++panel) sums_.push_back(k.variable(first));
    }
  }

  bool takes_pairs() const { return dot_.rows == 2; }

  // Each gives some words of depth, as many as the other.
  void add(const std::function<Values(int row)>& left,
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

  Value at(int row, int panel) {
    const Value sums = k_.read(sums_[row / dot_.rows * tile_.panels + panel]);
    if (dot_.rows == 1) return sums;
    std::vector<int> picks(kPanelWidth);
    for (int column = 0; column < kPanelWidth; ++column) picks[column] = 2 * column + row % 2;
    return k_.shuffle({sums}, std::move(picks));
  }

 private:
  Kernel& k_;
  RegisterTile tile_;
  ByteDot dot_;
  std::vector<loops::Variable> sums_;
};

// A tile that reaches past the last panel repeats it, and no one reads those sums.
Dim existing_panel(const Kernel& k, const Product& product, const Dim& panel) {
  return k.facts().simplify(min(panel, product.panels - 1));
}

void for_each_sum(RegisterTile tile, const std::function<void(int row, int panel)>& visit) {
  for (int row = 0; row < tile.rows; ++row) {
    for (int panel = 0; panel < tile.panels; ++panel) visit(row, panel);
  }
}

Values values_of(int count, const std::function<Value(int)>& make) {
  Values values(count);
  for (int i = 0; i < count; ++i) values[i] = make(i);
  return values;
}

Address word_of(Address group, const Dim& word) {
  group.index.back() = word;
  return group;
}

Value word_of_lines(Kernel& k, const Dim& step, const std::function<Value(const Dim&)>& line) {
  const auto two_lines = [&](const Dim& at) {
    return k.reinterpret(interleave(k, line(at), line(at + 1)), kU16);
  };
  return k.reinterpret(interleave(k, two_lines(step), two_lines(step + 2)), kI32);
}

Value load_panel(Kernel& k, const Product::Matrix& matrix, const Dim& step, const Dim& panel) {
  return load_lanes(k, kPanelWidth,
                    [&](const Dim& lane) { return matrix(step, panel * kPanelWidth + lane); });
}

}  // namespace

Product::Matrix interleave_bytes(Kernel& k, const Product& product, int64_t most_panels,
                                 int64_t most_depth) {
  const loops::BufferId copy =
      k.scratch("words", kI32, {most_panels, most_depth / kWordBytes, kPanelWidth});
  k.loop(0, product.panels, [&](const Dim& panel) {
    k.loop(0, floor_div(product.depth, kWordBytes), [&](const Dim& number) {
      const Value word = word_of_lines(k, number * kWordBytes, [&](const Dim& step) {
        return load_panel(k, product.right, step, panel);
      });
      k.vectorized(kPanelWidth, kPanelWidth,
                   [&](const Dim& lane) { k.store(copy, {panel, number, lane}, word); });
    });
  });
  return [=](const Dim& number, const Dim& column) {
    return Address{copy, {floor_div(column, kPanelWidth), number, mod(column, kPanelWidth)}};
  };
}

void multiply_byte_tile(Kernel& k, const Product& product, const Product::Matrix& words,
                        RegisterTile tile, const Dim& first_row, const Dim& first_panel) {
  const auto range = [&](const Address& address) {
    return k.function().buffer(address.buffer).element.is_signed() ? ByteDot::Signed
                                                                   : ByteDot::Unsigned;
  };
  const ByteDot dot = {range(product.left(0, 0)), range(product.right(0, 0))};
  IntegerSums sums(k, tile, dot, [&](int) { return k.constant({kI32}); });

  const auto line = [&](const Dim& step, int panel) {
    const Dim existing = existing_panel(k, product, first_panel + panel);
    if (product.at_step) product.at_step(step, existing);
    return load_panel(k, product.right, step, existing);
  };
  const auto right_word = [&](const Dim& step, int panel) {
    if (!words) return word_of_lines(k, step, [&](const Dim& at) { return line(at, panel); });
    return load_panel(k, words, floor_div(step, kWordBytes),
                      existing_panel(k, product, first_panel + panel));
  };
  const auto left_word = [&](const Dim& step, int row) {
    return k.reinterpret(
        load_lanes(k, kWordBytes,
                   [&](const Dim& lane) { return product.left(first_row + row, step + lane); }),
        kI32);
  };
  const Dim pairs = floor_div(product.depth, kPairSteps);
  k.loop(0, pairs, [&](const Dim& pair) {
    const Dim step = pair * kPairSteps;
    sums.add(
        [&](int row) { return Values{left_word(step, row), left_word(step + kWordBytes, row)}; },
        [&](int panel) {
          return Values{right_word(step, panel), right_word(step + kWordBytes, panel)};
        });
  });
  // The last few steps each take a pair of words that are otherwise zero.
  const auto alone = [&](Value bytes) {
    const Value word = k.convert(k.bitcast(bytes, kU8), kI32);
    return Values{word, k.constant_like(word, 0)};
  };
  k.loop(pairs * kPairSteps, product.depth, [&](const Dim& step) {
    sums.add([&](int row) { return alone(k.load(product.left(first_row + row, step))); },
             [&](int panel) { return alone(line(step, panel)); });
  });

  k.vectorized(kPanelWidth, kPanelWidth, [&](const Dim& lane) {
    for_each_sum(tile, [&](int row, int panel) {
      const Address place =
          product.sums(first_row + row, (first_panel + panel) * kPanelWidth + lane);
      const Value sum = k.bitcast(sums.at(row, panel), k.function().buffer(place.buffer).element);
      k.guard(
          {product.depth_done - 1},
          [&] { k.store(place, k.compute(ScalarOp::Add, {k.load(place), sum})); },
          [&] { k.store(place, sum); });
    });
  });
}

void multiply_quantized_tile(Kernel& k, const Product& product, int weight_bits, RegisterTile tile,
                             const Dim& first_row, const Dim& first_panel) {
  // VNNI multiplies unsigned bytes by signed ones, so there the weights are read with an offset
  // too.
  const bool has_nibbles = weight_bits == 4;
  const bool flips_bytes = !has_nibbles && (k.target.has("avxvnni") || k.target.has("avx512vnni"));
  const int offset = has_nibbles ? kNibbleOffset : flips_bytes ? 128 : 0;
  const ByteDot dot = {ByteDot::Symmetric, has_nibbles   ? ByteDot::Nibble
                                           : flips_bytes ? ByteDot::Unsigned
                                                         : ByteDot::Signed};

  std::vector<loops::Variable> totals(static_cast<size_t>(tile.rows) * tile.panels);
  for (loops::Variable& total : totals) total = k.variable(k.constant({kF32}, kPanelWidth));
  k.loop(0, product.depth, [&](const Dim& group) {
    const auto left = [&](int row, const Dim& word) {
      return Expr(k, k.load(word_of(product.left(first_row + row, group), word)));
    };
    // Past its end, a panel's stream goes on in the next tile.
    const Dim passes_end = max(0, min(1, group + kPrefetchGroups - product.depth + 1));
    const auto right_words = [&](int panel, const Dim& first, int count) {
      const Address start = product.right(group, existing_panel(k, product, first_panel + panel));
      Index ahead = word_of(start, first).index;
      ahead[1] = ahead[1] + (tile.panels - 1) * passes_end;
      ahead[2] = ahead[2] + kPrefetchGroups;
      k.prefetch(start.buffer, ahead);
      return Expr(
          k, load_lanes(k, count, [&](const Dim& lane) { return word_of(start, first + lane); }));
    };
    const auto line = [&](int panel, const Dim& number) {
      return right_words(panel, graph::kPanelScaleWords + number * kPanelWidth, kPanelWidth);
    };

    IntegerSums sums(k, tile, dot, [&](int row) {
      return offset == 0 ? k.constant({kI32}) : (left(row, graph::kRowSumWord) * -offset).value();
    });
    const int words = has_nibbles || sums.takes_pairs() ? 2 : 1;
    const auto take_step = [&](const Dim& step) {
      const auto activations = [&](int row) {
        return values_of(words, [&](int w) { return left(row, step * words + w).value(); });
      };
      sums.add(activations, [&](int panel) -> Values {
        if (has_nibbles) {
          const Expr both = line(panel, step);
          return {(both & 0x0f0f0f0f).value(), ((both >> 4) & 0x0f0f0f0f).value()};
        }
        return values_of(words, [&](int w) {
          const Expr bytes = line(panel, step * words + w);
          return (flips_bytes ? bytes ^ 0x80808080U : bytes).value();
        });
      });
    };
    // Unrolled, LLVM would finish one row before the next, and keep the weights on the stack.
    k.loop(0, graph::kGroupSize / kWordBytes / words, take_step);
    const Values scales = values_of(tile.panels, [&](int panel) {
      return k.convert(k.reinterpret(right_words(panel, 0, graph::kPanelScaleWords).value(), kBF16),
                       kF32);
    });
    for_each_sum(tile, [&](int row, int panel) {
      const Expr scale = Expr(k, scales[panel]) * left(row, graph::kRowScaleWord).as(kF32);
      const loops::Variable total = totals[row * tile.panels + panel];
      k.write(total,
              multiply_add(Expr(k, sums.at(row, panel)).to(kF32), scale, Expr(k, k.read(total)))
                  .value());
    });
  });
  k.vectorized(kPanelWidth, kPanelWidth, [&](const Dim& lane) {
    for_each_sum(tile, [&](int row, int panel) {
      k.store(product.sums(first_row + row, (first_panel + panel) * kPanelWidth + lane),
              k.read(totals[row * tile.panels + panel]));
    });
  });
}

}  // namespace tenon::lower
