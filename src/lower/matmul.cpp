// Each block of the result is summed in scratch, a block of depth at a time, and goes through the
// fusion's other ops while it is still in cache.
#include "lower/matmul.h"

#include "lower/dot_products.h"
#include "lower/generators.h"
#include "lower/grouped_operands.h"
#include "lower/integer_winograd.h"
#include "lower/microkernel.h"
#include "lower/nest.h"
#include "lower/prefetch.h"
#include "lower/split_bytes.h"
#include "lower/transpose.h"
#include "lower/word_blocks.h"
#include "lower/word_microkernel.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using plan::ProductPlan;
using plan::spread;

// The part of one dimension that a block covers.
struct Span {
  Span(const Dim& number, int64_t block, const Dim& whole, const Facts& facts)
      : number(number),
        block(block),
        whole(whole),
        first(number * block),
        size(facts.simplify(min(block, whole - first))) {}

  // `lanes` divides the block, unless the block is all that there is. The body gets the offset.
  void for_each_vector(Kernel& k, int lanes, const Kernel::IndexedBody& body) const {
    if (block % lanes != 0) return lower::for_each_vector(k, size, lanes, body);
    const VectorRange range = {number * (block / lanes), block / lanes};
    lower::for_each_vector(k, whole, lanes, [&](const Dim& at) { body(at - first); }, range);
  }

  Dim number;
  int64_t block;
  Dim whole, first, size;
};

class Matmul {
 public:
  Matmul(Kernel& k, const MatmulOperands& operands, const ProductPlan& plan,
         const ProductSink& sink)
      : k_(k),
        dot_(operands.dot),
        result_(dot_.results[0]),
        accumulator_(accumulator_type(k.type_of(result_).element)),
        operands_(operands),
        plan_(plan),
        sink_(sink),
        block_columns_(plan_.block_panels * kPanelWidth),
        sums_(k.scratch("sums", accumulator_, {plan_.block_rows, spread(block_columns_)})) {}

  // Given its batch, and its numbers down and across.
  void make_block(const Index& block) {
    const Span rows(block[1], plan_.block_rows, operands_.rows, k_.facts());
    const Span columns(block[2], block_columns_, operands_.columns, k_.facts());
    if (plan_.finish == ProductPlan::FromRegisters)
      return multiply_shallow(block[0], rows, columns);
    k_.guard(
        {plan_.dot_products ? plan_.dot_products->most_rows - operands_.rows : -1},
        [&] { multiply_by_dots(block[0], rows, columns); },
        [&] { multiply_by_tiles(block[0], rows, columns); });
  }

 private:
  using Place = MatmulOperands::Place;

  void multiply_by_tiles(const Dim& batch, const Span& rows, const Span& columns) {
    // With no depth at all, one empty block leaves the sums zero.
    k_.loop(0, max(1, ceil_div(operands_.depth, plan_.block_depth)), [&](const Dim& number) {
      if (plan_.arithmetic == ProductPlan::Groups) return multiply_groups(batch, rows, columns);
      multiply_block(batch, rows, columns,
                     Span(number, plan_.block_depth, operands_.depth, k_.facts()));
    });
    if (plan_.finish == ProductPlan::ByBlock)
      return finish(batch, rows.first, rows.size, columns, 0, 0);
    for_leftover_rows(rows, [&](const Dim& first, const Dim& count) {
      finish(batch, rows.first + first, count, columns, first, 0);
    });
  }

  void multiply_by_dots(const Dim& batch, const Span& rows, const Span& columns) {
    const Product product = {.left = in_place([&](const Dim& row, const Dim& step) {
                               return operands_.left(batch, rows.first + row, step);
                             }),
                             .right = in_place([&](const Dim& step, const Dim& column) {
                               return operands_.right(batch, step, columns.first + column);
                             }),
                             .sums = sums(),
                             .depth = operands_.depth};
    multiply_by_dot_products(k_, product, *plan_.dot_products, rows.size, columns.size);
    finish(batch, rows.first, rows.size, columns, 0, 0);
  }

  Product::Matrix in_place(const std::function<Place(const Dim&, const Dim&)>& source) {
    return [=, this](const Dim& row, const Dim& column) {
      const Place place = source(row, column);
      return k_.address(place.tensor, place.index);
    };
  }

  bool has_words() const { return plan_.arithmetic == ProductPlan::Words; }

  // A copied block holds what the microkernel multiplies. The right's integers are widened later,
  // as they go into words.
  ElementType left_factor() const { return has_words() ? plan_.factors.left : accumulator_; }
  ElementType right_factor() const {
    if (!has_words()) return accumulator_;
    return accumulator_.is_float() ? plan_.factors.right : k_.type_of(dot_.operands[1]).element;
  }
  Value left_element(const Place& place) {
    const Value x = k_.element(place.tensor, place.index);
    return plan_.flips_left ? flip_sign(k_, x) : k_.convert(x, left_factor());
  }
  Value right_element(const Place& place) {
    return k_.convert(k_.element(place.tensor, place.index), right_factor());
  }

  // Zeros for what a row leaves of its last word.
  void clear_last_word(loops::BufferId copy, const Dim& row, const Span& depth) {
    const int steps = plan_.factors.interleave();
    k_.guard({mod(depth.whole, steps) - 1, depth.size - 1}, [&] {
      k_.vectorized(steps, steps, [&](const Dim& lane) {
        k_.store(copy, {row, floor_div(depth.size - 1, steps) * steps + lane},
                 k_.constant({left_factor()}));
      });
    });
  }

  auto left_source(const Dim& batch, const Span& rows, const Span& depth) const {
    return [=, this](const Dim& row, const Dim& step) {
      return operands_.left(batch, rows.first + row, depth.first + step);
    };
  }

  Product::Matrix left_block(const Dim& batch, const Span& rows, const Span& depth) {
    const auto source = left_source(batch, rows, depth);
    if (plan_.left == ProductPlan::InPlace) return in_place(source);

    const bool by_rows = plan_.left == ProductPlan::CopyByRows;
    const Span& outer = by_rows ? rows : depth;
    const Span& inner = by_rows ? depth : rows;

    const loops::BufferId copy =
        k_.scratch("left", left_factor(), {outer.block, spread(inner.block)});
    const int lanes = has_words() ? k_.target.integer_vector_bytes() : kPanelWidth;
    k_.loop(0, outer.size, [&](const Dim& i) {
      const auto copy_vector = [&](const Dim& j) {
        k_.store(copy, {i, j}, left_element(by_rows ? source(i, j) : source(j, i)));
      };
      if (has_words()) clear_last_word(copy, i, depth);
      if (!plan_.segment) return inner.for_each_vector(k_, lanes, copy_vector);
      k_.loop(0, floor_div(depth.size, *plan_.segment), [&](const Dim& number) {
        for_each_vector(k_, *plan_.segment, lanes,
                        [&](const Dim& j) { copy_vector(number * *plan_.segment + j); });
      });
    });
    return [=](const Dim& row, const Dim& step) {
      return Address{copy, by_rows ? Index{row, step} : Index{step, row}};
    };
  }

  auto right_source(const Dim& batch, const Span& depth, const Span& columns) const {
    return [=, this](const Dim& step, const Dim& column) {
      return operands_.right(batch, depth.first + step, columns.first + column);
    };
  }

  Product::Matrix right_block(const Dim& batch, const Span& depth, const Span& columns,
                              const Dim& panels) {
    const auto source = right_source(batch, depth, columns);
    if (plan_.right == ProductPlan::InPlace) return in_place(source);
    if (plan_.right == ProductPlan::Decode) {
      const Dim first_group = depth.number * (depth.block / graph::kGroupSize);
      return decode_block(k_, grouped_panels(k_, operands_, batch, first_group, columns.first),
                          panels, depth.size, plan_.block_panels, plan_.block_depth);
    }

    const loops::BufferId copy =
        k_.scratch("right", right_factor(), {plan_.block_panels, plan_.block_depth, kPanelWidth});
    const auto copy_lanes = [&](const Dim& step, const Dim& panel, const Dim& active) {
      Value loaded = loops::kNoValue;
      k_.vectorized(kPanelWidth, active, [&](const Dim& lane) {
        loaded = right_element(source(step, panel * kPanelWidth + lane));
      });
      k_.vectorized(kPanelWidth, kPanelWidth,
                    [&](const Dim& lane) { k_.store(copy, {panel, step, lane}, loaded); });
    };
    const Dim rest = mod(operands_.columns, kPanelWidth);
    const auto copy_step = [&](const Dim& step, const Dim& panel) {
      const Dim remaining = operands_.columns - columns.first - panel * kPanelWidth;
      k_.guard(
          {rest - 1, rest - remaining}, [&] { copy_lanes(step, panel, rest); },
          [&] {
            k_.guard({remaining - kPanelWidth}, [&] { copy_lanes(step, panel, kPanelWidth); });
          });
    };
    const auto copy_squares = [&](const Dim& panel) {
      const Dim squares = floor_div(depth.size, kPanelWidth);
      k_.loop(0, squares, [&](const Dim& square) {
        const Dim first = square * kPanelWidth;
        transpose_square(
            k_,
            [&](const Dim& lane, const Dim& step) {
              return right_element(source(first + step, panel * kPanelWidth + lane));
            },
            [&](const Dim& step, const Dim& lane, Value x) {
              k_.store(copy, {panel, first + step, lane}, x);
            });
      });
      k_.loop(squares * kPanelWidth, depth.size, [&](const Dim& step) { copy_step(step, panel); });
    };
    if (plan_.right == ProductPlan::CopyByRows) {
      k_.loop(0, depth.size, [&](const Dim& step) {
        k_.loop(0, panels, [&](const Dim& panel) { copy_step(step, panel); });
      });
    } else {
      k_.loop(0, panels, [&](const Dim& panel) {
        const Dim beyond = operands_.columns - columns.first - (panel + 1) * kPanelWidth;
        k_.guard(
            {plan_.right == ProductPlan::CopyBySquares ? beyond : -1}, [&] { copy_squares(panel); },
            [&] { k_.loop(0, depth.size, [&](const Dim& step) { copy_step(step, panel); }); });
      });
    }
    return [=](const Dim& step, const Dim& column) {
      return Address{copy, {floor_div(column, kPanelWidth), step, mod(column, kPanelWidth)}};
    };
  }

  void prefetch(const Product& product, const Dim& step, const Dim& panel) {
    const Address ahead = product.right(step, panel * kPanelWidth);
    k_.prefetch(ahead.buffer, ahead.index);
  }

  // Tiles go across a block's panels, then on in depth, and then to the next block. A copy takes
  // all of a block's panels at once.
  Address following(const Product::Matrix& stored, const Span& depth, const Dim& panel) const {
    const bool is_copied = plan_.right != ProductPlan::InPlace;
    const Dim next = panel + (is_copied ? plan_.block_panels : plan_.tiles[0].panels);
    const Dim wraps = floor_div(next, plan_.block_panels);
    const Dim is_last = max(0, min(1, depth.first + depth.block - depth.whole + 1));
    return stored(wraps * (depth.block - is_last * (depth.first + depth.block)),
                  (next - wraps * (1 - is_last) * plan_.block_panels) * kPanelWidth);
  }

  // Of a panel of the right operand, in one line of the cache.
  int64_t steps_in_line() const { return plan_.right_has_words ? graph::kWordBytes : 1; }

  // While the tiles go down one panel, each asks for its share of the next.
  void prefetch_share(const Product& product, const Dim& tile, const Dim& panel) {
    const RegisterTile bulk = plan_.tiles[0];
    const Dim share = ceil_div(plan_.block_depth / steps_in_line(), plan_.block_rows / bulk.rows);
    const Dim wraps = floor_div(panel + bulk.panels, plan_.block_panels);
    k_.loop(0, share, [&](const Dim& line) {
      prefetch(product, wraps * plan_.block_depth + (tile * share + line) * steps_in_line(),
               panel + bulk.panels - wraps * plan_.block_panels);
    });
  }

  // The same, for the block that is to be copied next: deeper, or else further along.
  void prefetch_next_copy(const Product::Matrix& stored, const Span& depth, const Dim& tile,
                          const Dim& panel) {
    const Dim is_last = max(0, min(1, depth.first + depth.block - depth.whole + 1));
    const Dim step = depth.block - is_last * (depth.first + depth.block);
    const Dim column = is_last * block_columns_ + panel * kPanelWidth;
    const Dim share =
        ceil_div(depth.block / steps_in_line(), plan_.block_rows / plan_.tiles[0].rows);
    k_.loop(0, share, [&](const Dim& i) {
      const Dim line = tile * share + i, lane = mod(line, kPanelWidth);
      const Address ahead = plan_.right <= ProductPlan::CopyByRows
                                ? stored(step + line * steps_in_line(), column)
                                : stored(step + line - lane, column + lane);
      k_.prefetch(ahead.buffer, ahead.index);
    });
  }

  Dim panel_count(const Span& columns) const {
    return Span(columns.number, plan_.block_panels, ceil_div(operands_.columns, kPanelWidth),
                k_.facts())
        .size;
  }

  Product::Matrix sums() const {
    return [this](const Dim& row, const Dim& column) { return Address{sums_, {row, column}}; };
  }

  Product::Hint look_ahead_in(const Product& product) {
    if (plan_.steps_ahead == 0) return nullptr;
    return [&](const Dim& step, const Dim& panel) {
      // Past its end, a panel's stream goes on in the next block.
      const Dim passes_end =
          plan_.streams_panels ? max(0, min(1, step + plan_.steps_ahead - product.depth + 1)) : 0;
      prefetch(product, step + plan_.steps_ahead, panel + (plan_.block_panels - 1) * passes_end);
    };
  }

  // Makes the copies that the plan calls for.
  Product product_of(const Dim& batch, const Span& rows, const Span& columns, const Span& depth) {
    const Dim panels = panel_count(columns);
    Product product = {.sums = sums(),
                       .depth = depth.size,
                       .panels = panels,
                       .lanes = plan_.tile_lanes,
                       .depth_done = depth.number,
                       .run = plan_.run,
                       .unroll = plan_.unroll};
    if (plan_.split_factors) return product_of_either_width(product, batch, rows, columns, depth);
    product.left = left_block(batch, rows, depth);
    if (plan_.left == ProductPlan::InPlace) product.segment = plan_.segment;
    if (plan_.arithmetic == ProductPlan::DecodedGroups) {
      product.make_tile = [this, right = grouped_panels(k_, operands_, batch, 0, columns.first)](
                              const Product& whole, const auto&... tile) {
        multiply_decoded_tile(k_, whole, right, tile...);
      };
      return product;
    }
    product.right = right_block(batch, depth, columns, panels);
    if (!has_words()) return product;
    if (plan_.interleaves_right) {
      product.right = copy_into_words(k_, product, plan_.right_has_words, plan_.factors.right,
                                      plan_.block_panels, plan_.block_depth);
    }
    const PanelStart start =
        plan_.flips_left ? correct_for_flipping(k_, product, plan_.factors, plan_.block_panels)
                         : nullptr;
    product.make_tile = [this, start](const Product& whole, const auto&... tile) {
      multiply_word_tile(k_, whole, plan_.factors, start, tile...);
    };
    return product;
  }

  // Each block of the weight decides whether its tiles multiply bytes or i16.
  Product product_of_either_width(Product shorts, const Dim& batch, const Span& rows,
                                  const Span& columns, const Span& depth) {
    Product bytes = shorts;
    bytes.left = in_place(left_source(batch, rows, depth));
    bytes.right = in_place(right_source(batch, depth, columns));
    bytes.segment = plan_.segment;
    const SplitBytes split(k_, *plan_.split_factors, plan_.block_panels, plan_.block_depth);
    const Value takes_bytes = split.is_worthwhile(bytes);
    k_.branch(
        takes_bytes, [&] { split.copy(bytes); },
        [&] {
          shorts.left = left_block(batch, rows, depth);
          shorts.right =
              copy_into_words(k_, bytes, true, kI16, plan_.block_panels, plan_.block_depth);
        });
    shorts.make_tile = [=, this](const Product& whole, RegisterTile tile, const auto&... corner) {
      TileSums sums(static_cast<size_t>(tile.rows) * tile.panels);
      for (loops::Variable& sum : sums) sum = k_.variable({accumulator_, kPanelWidth});
      const auto keep = [&](const Values& made) {
        for (size_t i = 0; i < sums.size(); ++i)
          k_.write(sums[i], k_.bitcast(made[i], accumulator_));
      };
      k_.branch(
          takes_bytes, [&] { keep(split.sum_tile(bytes, tile, corner...)); },
          [&] { keep(sum_word_tile(k_, whole, plan_.factors, nullptr, tile, corner...).all()); });
      hand_over(k_, whole, tile, corner..., sums, whole.depth_done);
    };
    return shorts;
  }

  void multiply_block(const Dim& batch, const Span& rows, const Span& columns, const Span& depth) {
    Product product = product_of(batch, rows, columns, depth);
    const Product::Hint look_ahead = look_ahead_in(product);
    const Product::Matrix stored = in_place(right_source(batch, depth, columns));
    if (plan_.prefetch == ProductPlan::NextPanelByStep) {
      product.rows = plan_.block_rows;
      product.following = [&](const Dim& panel) { return following(stored, depth, panel); };
    } else if (plan_.prefetch == ProductPlan::NextPanelByTile) {
      product.before_tile = [&](const Dim& tile, const Dim& panel) {
        prefetch_share(product, tile, panel);
      };
    } else if (plan_.prefetch == ProductPlan::NextSteps) {
      product.at_step = look_ahead;
    } else if (plan_.prefetch == ProductPlan::NextCopy) {
      product.before_tile = [&](const Dim& tile, const Dim& panel) {
        prefetch_next_copy(stored, depth, tile, panel);
      };
    }
    if (plan_.finish == ProductPlan::ByTile) {
      product.after_tile = [&](const Dim& down, const Dim& across) {
        const auto [height, width] = plan_.tiles[0];
        const Span part(columns.number * (plan_.block_panels / width) + across, width * kPanelWidth,
                        operands_.columns, k_.facts());
        k_.guard({depth.first + depth.block - depth.whole}, [&] {
          finish(batch, rows.first + down * height, height, part, down * height,
                 across * part.block);
        });
      };
    }
    multiply_rows(product, rows, look_ahead);
  }

  void multiply_shallow(const Dim& batch, const Span& rows, const Span& columns) {
    const Span depth(0, plan_.block_depth, operands_.depth, k_.facts());
    Product product = product_of(batch, rows, columns, depth);
    product.columns = operands_.columns - columns.first;
    product.finish = [&](const Dim& row, const Dim& column, Value sum) {
      store_results(batch, rows.first + row, columns.first + column, sum);
    };
    const std::span<const RegisterTile> tiles = plan_.tiles;
    multiply_across_panels(k_, product, tiles.first(1), 0, rows.size);
    for_leftover_rows(rows, [&](const Dim& first, const Dim& count) {
      multiply(k_, product, tiles.subspan(1), first, count);
    });
  }

  void multiply_groups(const Dim& batch, const Span& rows, const Span& columns) {
    const GroupedPanels right = grouped_panels(k_, operands_, batch, 0, columns.first);
    const int planes =
        k_.probe(dot_.operands[0], operands_.left(batch, 0, 0).index)->type.layout.quantized_bits /
        8;
    const Product product = {
        .left =
            [&](const Dim& row, const Dim& group) {
              return group_at(k_,
                              operands_.left(batch, rows.first + row, group * graph::kGroupSize));
            },
        .sums = sums(),
        .depth = operands_.depth,
        .panels = panel_count(columns),
        .make_tile =
            [&](const Product& whole, const auto&... tile) {
              multiply_group_tile(k_, whole, right, plan_.factors, planes, tile...);
            }};
    multiply_rows(product, rows, nullptr);
  }

  // Only the last block has rows left over. Their tiles are quick, so they look ahead as they go.
  void multiply_rows(Product product, const Span& rows, const Product::Hint& look_ahead) {
    const std::span<const RegisterTile> tiles = plan_.tiles;
    multiply(k_, product, tiles.first(1), 0, rows.size);

    product.before_tile = nullptr;
    product.after_tile = nullptr;
    product.following = nullptr;
    product.at_step = look_ahead;
    for_leftover_rows(rows, [&](const Dim& first, const Dim& count) {
      multiply(k_, product, tiles.subspan(1), first, count);
    });
  }

  void for_leftover_rows(const Span& rows,
                         const std::function<void(const Dim& first, const Dim& count)>& body) {
    const Dim rest = mod(operands_.rows, plan_.tiles[0].rows);
    const Dim first = operands_.rows - rest - rows.first;
    k_.guard({rest - 1, first, plan_.block_rows - first - rest}, [&] { body(first, rest); });
  }

  void store_results(const Dim& batch, const Dim& row, const Dim& column, Value sum) {
    k_.bind(result_, k_.convert(sum, k_.type_of(result_).element));
    sink_(batch, row, column);
  }

  // Of the sums that start at `top` and `left`.
  void finish(const Dim& batch, const Dim& first_row, const Dim& rows, const Span& columns,
              const Dim& top, const Dim& left) {
    int lanes = kPanelWidth;
    while (lanes < k_.native_lanes(accumulator_) && columns.block % (2 * lanes) == 0) lanes *= 2;
    k_.loop(0, rows, [&](const Dim& row) {
      columns.for_each_vector(k_, lanes, [&](const Dim& column) {
        store_results(batch, first_row + row, columns.first + column,
                      k_.load(sums_, {top + row, left + column}));
      });
    });
  }

  Kernel& k_;
  const graph::Op& dot_;
  graph::Value result_;
  ElementType accumulator_;
  const MatmulOperands& operands_;
  const ProductPlan& plan_;
  const ProductSink& sink_;
  int64_t block_columns_;
  loops::BufferId sums_;
};

}  // namespace

void multiply_band(Kernel& k, const MatmulOperands& operands, const ProductPlan& plan,
                   const Dim& column_block, const ProductSink& sink) {
  Matmul matmul(k, operands, plan, sink);
  k.loop(0, operands.batches, [&](const Dim& batch) {
    k.loop(0, ceil_div(operands.rows, plan.block_rows),
           [&](const Dim& down) { matmul.make_block({batch, down, column_block}); });
  });
}

plan::Plan generate_matmul(Kernel& k, const graph::Op& dot) {
  const MatmulOperands whole(k, dot);
  const plan::ProductProblem problem = describe_product(k, whole);
  if (std::optional<plan::Plan> plan = try_to_generate_integer_winograd(k, whole, problem))
    return *std::move(plan);
  ProductPlan plan = plan::plan_product(problem, k.target);
  const MatmulOperands operands = plan.by_lines ? whole.by_lines() : whole;
  const ProductSink store = [&](const Dim& batch, const Dim& row, const Dim& column) {
    k.store_results(operands.result_index(batch, row, column));
  };
  run_in_parallel(k, plan.blocks, [&](const Index& block) {
    k.guard(
        {plan.for_few_rows ? plan::kFewUnknownRows - operands.rows : -1},
        [&] { Matmul(k, operands, *plan.for_few_rows, store).make_block({block[0], 0, block[2]}); },
        [&] { Matmul(k, operands, plan, store).make_block(block); });
  });
  return plan;
}

}  // namespace tenon::lower
