// Each block of the result is summed in scratch, a block of depth at a time, and goes through the
// fusion's other ops while it is still in cache.
#include "lower/matmul.h"

#include "lower/dot_products.h"
#include "lower/generators.h"
#include "lower/integer_winograd.h"
#include "lower/matmul_blocks.h"
#include "lower/nest.h"
#include "lower/product_ranges.h"

namespace tenon::lower {
namespace {

using graph::kPanelWidth;
using plan::ProductPlan;
using plan::spread;

class Matmul {
 public:
  Matmul(Kernel& k, const MatmulOperands& operands, const ProductPlan& plan,
         const ProductSink& sink)
      : k_(k),
        result_(operands.dot.results[0]),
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
  void multiply_by_tiles(const Dim& batch, const Span& rows, const Span& columns) {
    // With no depth at all, one empty block leaves the sums zero.
    k_.loop(0, max(1, ceil_div(operands_.depth, plan_.block_depth)), [&](const Dim& number) {
      multiply_block(
          {batch, rows, columns, Span(number, plan_.block_depth, operands_.depth, k_.facts())});
    });
    if (plan_.finish == ProductPlan::ByBlock)
      return finish(batch, rows.first, rows.size, columns, 0, 0);
    for_leftover_rows(rows, [&](const Dim& first, const Dim& count) {
      finish(batch, rows.first + first, count, columns, first, 0);
    });
  }

  void multiply_by_dots(const Dim& batch, const Span& rows, const Span& columns) {
    const MatmulBlock block = {batch, rows, columns,
                               Span(0, plan_.block_depth, operands_.depth, k_.facts())};
    const Product product = {.left = stored_left(k_, operands_, block),
                             .right = stored_right(k_, operands_, block),
                             .sums = sums(),
                             .depth = operands_.depth};
    multiply_by_dot_products(k_, product, *plan_.dot_products, rows.size, columns.size);
    finish(batch, rows.first, rows.size, columns, 0, 0);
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

  void multiply_block(const MatmulBlock& block) {
    const auto& [batch, rows, columns, depth] = block;
    Product product = read_block(k_, operands_, plan_, block, sums());
    const Product::Hint look_ahead = look_ahead_in(product);
    const Product::Matrix stored = stored_right(k_, operands_, block);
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
    Product product = read_block(k_, operands_, plan_, {batch, rows, columns, depth}, sums());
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
    while (lanes < plan_.finish_lanes && columns.block % (2 * lanes) == 0) lanes *= 2;
    k_.loop(0, rows, [&](const Dim& row) {
      columns.for_each_vector(k_, lanes, [&](const Dim& column) {
        store_results(batch, first_row + row, columns.first + column,
                      k_.load(sums_, {top + row, left + column}));
      });
    });
  }

  Kernel& k_;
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
  const graph::Op& last = k.members.ops.back();
  const bool finds_range = last.is<graph::Reduce>();
  plan::ProductProblem problem =
      describe_product(k, whole, finds_range ? std::optional(last.operands[0]) : std::nullopt);
  problem.finds_range = finds_range;
  if (std::optional<plan::Plan> plan = try_to_generate_integer_winograd(k, whole, problem))
    return *std::move(plan);
  ProductPlan plan = plan::plan_product(problem, k.target);
  const MatmulOperands operands = plan.by_lines ? whole.by_lines() : whole;
  std::optional<ProductRange> range;
  if (plan.finds_range) range.emplace(k, last, plan.blocks.domain);
  if (range && k.phase == 1) {
    range->merge();
    return plan;
  }
  const ProductSink store = [&](const Dim& batch, const Dim& row, const Dim& column) {
    const Index point = operands.result_index(batch, row, column);
    range ? range->store(point) : k.store_results(point);
  };
  run_in_parallel(k, plan.blocks, [&](const Index& block) {
    const auto make = [&] {
      k.guard(
          {plan.for_few_rows ? plan::kFewUnknownRows - operands.rows : -1},
          [&] {
            Matmul(k, operands, *plan.for_few_rows, store).make_block({block[0], 0, block[2]});
          },
          [&] { Matmul(k, operands, plan, store).make_block(block); });
    };
    range ? range->in_block(block, make) : make();
  });
  return plan;
}

}  // namespace tenon::lower
