#include "lower/matmul_blocks.h"

#include "lower/grouped_operands.h"
#include "lower/nest.h"
#include "lower/split_bytes.h"
#include "lower/transpose.h"
#include "lower/word_blocks.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using plan::ProductPlan;
using plan::spread;

class BlockReader {
 public:
  BlockReader(Kernel& k, const MatmulOperands& operands, const ProductPlan& plan,
              const MatmulBlock& block)
      : k_(k),
        operands_(operands),
        plan_(plan),
        block_(block),
        batch_(block.batch),
        rows_(block.rows),
        columns_(block.columns),
        depth_(block.depth),
        accumulator_(accumulator_type(k.type_of(operands.dot.results[0]).element)),
        panels_(Span(columns_.number, plan.block_panels, ceil_div(operands.columns, kPanelWidth),
                     k.facts())
                    .size) {}

  Product read(Product::Matrix sums) {
    Product product = {.sums = std::move(sums),
                       .depth = depth_.size,
                       .panels = panels_,
                       .lanes = plan_.tile_lanes,
                       .depth_done = depth_.number,
                       .run = plan_.run,
                       .unroll = plan_.unroll};
    if (plan_.arithmetic == ProductPlan::Groups) return of_groups(std::move(product));
    if (plan_.split_factors) return of_bytes_or_shorts(std::move(product));
    product.left = left_block(plan_.left, has_words() ? plan_.factors.left : accumulator_);
    if (plan_.left == ProductPlan::InPlace) product.segment = plan_.segment;
    if (plan_.arithmetic == ProductPlan::DecodedGroups)
      return of_decoded_groups(std::move(product));
    product.right = right_block();
    return has_words() ? of_words(std::move(product)) : product;
  }

 private:
  using Place = MatmulOperands::Place;

  Product of_words(Product product) {
    if (plan_.interleaves_right) {
      product.right = copy_into_words(k_, product, plan_.right_has_words, plan_.factors.right,
                                      plan_.block_panels, plan_.block_depth);
    }
    const PanelStart start =
        plan_.flips_left ? correct_for_flipping(k_, product, plan_.factors, plan_.block_panels)
                         : nullptr;
    product.make_tile = [&k = k_, &plan = plan_, start](const Product& whole, const auto&... tile) {
      multiply_word_tile(k, whole, plan.factors, start, tile...);
    };
    return product;
  }

  // Each block of the weight decides which its tiles multiply.
  Product of_bytes_or_shorts(Product shorts) {
    Product bytes = shorts;
    bytes.right = stored_right(k_, operands_, block_);
    bytes.segment = plan_.segment;
    const SplitBytes split(k_, *plan_.split_factors, plan_.block_panels, plan_.block_depth);
    const Value takes_bytes = split.is_worthwhile(bytes);
    k_.branch(
        takes_bytes,
        [&] {
          bytes.left = left_block(plan_.split_left, kU8);
          split.copy(bytes);
        },
        [&] {
          shorts.left = left_block(plan_.left, kI16);
          shorts.right =
              copy_into_words(k_, bytes, true, kI16, plan_.block_panels, plan_.block_depth);
        });
    shorts.make_tile = [=, &k = k_, &plan = plan_, accumulator = accumulator_](
                           const Product& whole, RegisterTile tile, const auto&... corner) {
      TileSums sums(static_cast<size_t>(tile.rows) * tile.panels);
      for (loops::Variable& sum : sums) sum = k.variable({accumulator, kPanelWidth});
      const auto keep = [&](const Values& made) {
        for (size_t i = 0; i < sums.size(); ++i) k.write(sums[i], k.bitcast(made[i], accumulator));
      };
      k.branch(
          takes_bytes, [&] { keep(split.sum_tile(bytes, tile, corner...)); },
          [&] { keep(sum_word_tile(k, whole, plan.factors, nullptr, tile, corner...).all()); });
      hand_over(k, whole, tile, corner..., sums, whole.depth_done);
    };
    return shorts;
  }

  Product of_groups(Product product) {
    product.left = [&k = k_, &operands = operands_, block = block_](const Dim& row,
                                                                    const Dim& group) {
      return group_at(
          k, operands.left(block.batch, block.rows.first + row, group * graph::kGroupSize));
    };
    const Place first = operands_.left(batch_, 0, 0);
    const int planes = k_.probe(first.tensor, first.index)->type.layout.quantized_bits / 8;
    product.make_tile = [&k = k_, &plan = plan_, planes,
                         right = grouped_panels(k_, operands_, batch_, 0, columns_.first)](
                            const Product& whole, const auto&... tile) {
      multiply_group_tile(k, whole, right, plan.factors, planes, tile...);
    };
    return product;
  }

  Product of_decoded_groups(Product product) {
    product.make_tile = [&k = k_, right = grouped_panels(k_, operands_, batch_, 0, columns_.first)](
                            const Product& whole, const auto&... tile) {
      multiply_decoded_tile(k, whole, right, tile...);
    };
    return product;
  }

  Place left_place(const Dim& row, const Dim& step) const {
    return operands_.left(batch_, rows_.first + row, depth_.first + step);
  }
  Place right_place(const Dim& step, const Dim& column) const {
    return operands_.right(batch_, depth_.first + step, columns_.first + column);
  }

  bool has_words() const { return plan_.arithmetic == ProductPlan::Words; }

  // A copied block holds what the microkernel multiplies. The right's integers are widened later,
  // as they go into words.
  ElementType right_factor() const {
    if (!has_words()) return accumulator_;
    return accumulator_.is_float() ? plan_.factors.right
                                   : k_.type_of(operands_.dot.operands[1]).element;
  }
  Value left_element(const Place& place, ElementType factor) {
    const Value x = k_.element(place.tensor, place.index);
    return plan_.flips_left ? flip_sign(k_, x) : k_.convert(x, factor);
  }
  Value right_element(const Place& place) {
    return k_.convert(k_.element(place.tensor, place.index), right_factor());
  }

  // Zeros for what a row leaves of its last word.
  void clear_last_word(loops::BufferId copy, const Dim& row) {
    const int steps = plan_.factors.interleave();
    k_.guard({mod(depth_.whole, steps) - 1, depth_.size - 1}, [&] {
      k_.vectorized(steps, steps, [&](const Dim& lane) {
        k_.store(copy, {row, floor_div(depth_.size - 1, steps) * steps + lane},
                 k_.constant({plan_.factors.left}));
      });
    });
  }

  Product::Matrix left_block(ProductPlan::Reading reading, ElementType factor) {
    if (reading == ProductPlan::InPlace) return stored_left(k_, operands_, block_);

    const bool by_rows = reading == ProductPlan::CopyByRows;
    const Span& outer = by_rows ? rows_ : depth_;
    const Span& inner = by_rows ? depth_ : rows_;

    const loops::BufferId copy = k_.scratch("left", factor, {outer.block, spread(inner.block)});
    const int lanes = has_words() ? k_.target.integer_vector_bytes() : kPanelWidth;
    k_.loop(0, outer.size, [&](const Dim& i) {
      const auto copy_vector = [&](const Dim& j) {
        k_.store(copy, {i, j}, left_element(by_rows ? left_place(i, j) : left_place(j, i), factor));
      };
      if (has_words()) clear_last_word(copy, i);
      if (!plan_.segment) return inner.for_each_vector(k_, lanes, copy_vector);
      const auto copy_segment = [&](const Dim& number) {
        for_each_vector(k_, *plan_.segment, lanes,
                        [&](const Dim& j) { copy_vector(number * *plan_.segment + j); });
      };
      for_each_segment(k_, depth_.size, *plan_.segment, copy_segment);
    });
    return [=](const Dim& row, const Dim& step) {
      return Address{copy, by_rows ? Index{row, step} : Index{step, row}};
    };
  }

  Product::Matrix right_block() {
    if (plan_.right == ProductPlan::InPlace) return stored_right(k_, operands_, block_);
    if (plan_.right == ProductPlan::Decode) {
      const Dim first_group = depth_.number * (depth_.block / graph::kGroupSize);
      return decode_block(k_, grouped_panels(k_, operands_, batch_, first_group, columns_.first),
                          panels_, depth_.size, plan_.block_panels, plan_.block_depth);
    }

    const loops::BufferId copy =
        k_.scratch("right", right_factor(), {plan_.block_panels, plan_.block_depth, kPanelWidth});
    const auto copy_lanes = [&](const Dim& step, const Dim& panel, const Dim& active) {
      Value loaded = loops::kNoValue;
      k_.vectorized(kPanelWidth, active, [&](const Dim& lane) {
        loaded = right_element(right_place(step, panel * kPanelWidth + lane));
      });
      k_.vectorized(kPanelWidth, kPanelWidth,
                    [&](const Dim& lane) { k_.store(copy, {panel, step, lane}, loaded); });
    };
    const Dim rest = mod(operands_.columns, kPanelWidth);
    const auto copy_step = [&](const Dim& step, const Dim& panel) {
      const Dim remaining = operands_.columns - columns_.first - panel * kPanelWidth;
      k_.guard(
          {rest - 1, rest - remaining}, [&] { copy_lanes(step, panel, rest); },
          [&] {
            k_.guard({remaining - kPanelWidth}, [&] { copy_lanes(step, panel, kPanelWidth); });
          });
    };
    const auto copy_squares = [&](const Dim& panel) {
      const Dim squares = floor_div(depth_.size, kPanelWidth);
      k_.loop(0, squares, [&](const Dim& square) {
        const Dim first = square * kPanelWidth;
        transpose_square(
            k_,
            [&](const Dim& lane, const Dim& step) {
              return right_element(right_place(first + step, panel * kPanelWidth + lane));
            },
            [&](const Dim& step, const Dim& lane, Value x) {
              k_.store(copy, {panel, first + step, lane}, x);
            });
      });
      k_.loop(squares * kPanelWidth, depth_.size, [&](const Dim& step) { copy_step(step, panel); });
    };
    if (plan_.right == ProductPlan::CopyByRows) {
      k_.loop(0, depth_.size, [&](const Dim& step) {
        k_.loop(0, panels_, [&](const Dim& panel) { copy_step(step, panel); });
      });
    } else {
      k_.loop(0, panels_, [&](const Dim& panel) {
        const Dim beyond = operands_.columns - columns_.first - (panel + 1) * kPanelWidth;
        k_.guard(
            {plan_.right == ProductPlan::CopyBySquares ? beyond : -1}, [&] { copy_squares(panel); },
            [&] { k_.loop(0, depth_.size, [&](const Dim& step) { copy_step(step, panel); }); });
      });
    }
    return [=](const Dim& step, const Dim& column) {
      return Address{copy, {floor_div(column, kPanelWidth), step, mod(column, kPanelWidth)}};
    };
  }

  Kernel& k_;
  const MatmulOperands& operands_;
  const ProductPlan& plan_;
  const MatmulBlock& block_;
  const Dim& batch_;
  const Span &rows_, &columns_, &depth_;
  ElementType accumulator_;
  Dim panels_;
};

}  // namespace

void Span::for_each_vector(Kernel& k, int lanes, const Kernel::IndexedBody& body) const {
  if (block % lanes != 0) return lower::for_each_vector(k, size, lanes, body);
  const VectorRange range = {number * (block / lanes), block / lanes};
  lower::for_each_vector(k, whole, lanes, [&](const Dim& at) { body(at - first); }, range);
}

Product::Matrix stored_left(Kernel& k, const MatmulOperands& operands, const MatmulBlock& block) {
  return [&k, &operands, block](const Dim& row, const Dim& step) {
    const MatmulOperands::Place place =
        operands.left(block.batch, block.rows.first + row, block.depth.first + step);
    return k.address(place.tensor, place.index);
  };
}

Product::Matrix stored_right(Kernel& k, const MatmulOperands& operands, const MatmulBlock& block) {
  return [&k, &operands, block](const Dim& step, const Dim& column) {
    const MatmulOperands::Place place =
        operands.right(block.batch, block.depth.first + step, block.columns.first + column);
    return k.address(place.tensor, place.index);
  };
}

Product read_block(Kernel& k, const MatmulOperands& operands, const plan::ProductPlan& plan,
                   const MatmulBlock& block, Product::Matrix sums) {
  return BlockReader(k, operands, plan, block).read(std::move(sums));
}

}  // namespace tenon::lower
