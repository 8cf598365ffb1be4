#include "plan/plan.h"

#include <fmt/ranges.h>

namespace tenon::plan {
namespace {

class PlanPrinter {
 public:
  std::string text;
  std::string indent = "  ";

  void operator()(const RowsPlan& plan) {
    constexpr std::array kPrefetches = {"", "down the columns", "the next matrix", "the next row"};
    line("loops", to_string(plan.rows));
    if (!plan.row.levels.empty()) line("row", to_string(plan.row));
    if (plan.merges) line("parts", to_string(plan.parts()));
    line("prefetch", kPrefetches[plan.prefetch]);
  }

  void operator()(const ProductPlan& plan) {
    constexpr std::array kArithmetics = {"", "words", "quantized groups",
                                         "groups decoded in registers"};
    constexpr std::array kReadings = {"in place", "copied by rows", "copied by columns",
                                      "transposed in registers", "decoded by words"};
    constexpr std::array kPrefetches = {"", "the next panel, by step", "the next panel, by tile",
                                        "the next steps", "the next copy"};
    constexpr std::array kFinishes = {"by block", "by tile", "from registers"};
    loops(plan.blocks);
    line("block", fmt::format("{} rows, {} columns, {} deep", plan.block_rows, plan.block_columns(),
                              plan.block_depth));
    line("tiles", to_string(plan.tiles, plan.tile_lanes));
    line("batches", plan.by_lines ? "lines of the image" : "");
    line("arithmetic", kArithmetics[plan.arithmetic]);
    if (plan.arithmetic == ProductPlan::Words || plan.arithmetic == ProductPlan::Groups)
      line("factors", to_string(plan.factors));
    if (plan.split_factors) line("where few pairs are large", to_string(*plan.split_factors));
    line("left", kReadings[plan.left]);
    line("signs", plan.flips_left ? "the left's are flipped" : "");
    line("right", kReadings[plan.right]);
    line("words", plan.interleaves_right ? "interleaved once for a block" : "");
    if (plan.segment) line("segment", *plan.segment);
    if (plan.run) line("run", *plan.run);
    if (const auto& dots = plan.dot_products) {
      line("dot products",
           fmt::format("{}x{}, for up to {} rows", dots->height, dots->width, dots->most_rows));
    }
    line("prefetch", kPrefetches[plan.prefetch]);
    line("epilogue", kFinishes[plan.finish]);
    line("range", plan.finds_range ? "found by block" : "");
    if (plan.for_few_rows)
      part(fmt::format("for up to {} rows", kFewUnknownRows), *plan.for_few_rows);
  }

  void operator()(const WindowsPlan& plan) {
    loops(plan.groups);
    line("windows side by side", plan.side_by_side);
    line("channels in lanes", plan.lanes);
    if (plan.finishing_lanes > 1) line("channels finished together", plan.finishing_lanes);
  }

  void operator()(const ChainedProductsPlan& plan) {
    line("loops", to_string(plan.bands));
    line("band", fmt::format("{} rows", plan.band_rows));
    part("first product", plan.first);
    part("second product", plan.second);
  }

  void operator()(const ChainedWindowsPlan& plan) {
    line("loops", to_string(plan.bands));
    line("band",
         fmt::format("{} lines, {} channels", plan.band_lines, plan.product.block_columns()));
    part("product", plan.product);
    part("windows", plan.windows);
  }

  void operator()(const WinogradPlan& plan) {
    line("loops", to_string(plan.tasks));
    line("block",
         fmt::format("{} tiles, {} columns", plan.block_tiles, plan.block_panels * kPanelWidth));
    line("tiles", to_string(plan.tiles));
  }

  void operator()(const IntegerWinogradPlan& plan) {
    line("loops", to_string(plan.tasks));
    line("block", fmt::format("{} tiles, {} columns, {} channels", plan.block_tiles,
                              plan.block_panels * kPanelWidth, plan.block_channels));
    line("tiles", to_string(plan.tiles));
    line("arithmetic", "exact Winograd");
    line("factors", to_string(plan.factors));
  }

  void operator()(const WinogradGradientPlan& plan) {
    line("loops", to_string(plan.tasks));
    line("block", fmt::format("{} tiles, {} inputs, {} outputs", plan.block_tiles,
                              plan.block_inputs, plan.block_outputs));
    line("tiles", to_string(plan.tiles));
  }

  void operator()(const AttentionPlan& plan) {
    line("loops", to_string(plan.groups));
    if (plan.split) line("few queries, many keys", to_string(plan.split->parts));
    for (const AttentionPlan::InLanes& way : plan.in_lanes) {
      line(fmt::format("{} queries in lanes", way.lanes),
           "tiles " + to_string(RegisterTiles{way.of_keys, way.of_features}));
    }
  }

  void operator()(const AttentionGradientPlan& plan) {
    line("loops", to_string(plan.heads));
    line("block", fmt::format("{} queries", plan.block));
    line("tiles", to_string(RegisterTiles{plan.by_query[0], plan.by_depth[0], plan.by_width[0]}));
  }

  void operator()(const FourierPlan& plan) {
    loops(plan.groups);
    line("lanes", fmt::format("{} along d{}", plan.lanes, plan.lane_axis));
    line("radices", fmt::to_string(fmt::join(plan.radices, ", ")));
    if (plan.gap_period) line("gaps", fmt::format("every {}", *plan.gap_period));
    line("input", plan.transposes_input ? "transposed in registers" : "");
  }

  void operator()(const LinearAlgebraPlan& plan) {
    loops(plan.groups);
    line("lanes", fmt::format("{} {}", plan.lanes, plan.is_by_columns ? "columns" : "matrices"));
    line("tile", fmt::format("{}x{}", plan.tile_rows, plan.tile_columns));
  }

  void operator()(const TransposePlan& plan) {
    line("loops", to_string(plan.squares));
    line("read along", fmt::format("d{}", fmt::join(plan.read.axes, " d")));
    line("written along", fmt::format("d{}", fmt::join(plan.written.axes, " d")));
  }

  void operator()(const ScanPlan& plan) {
    line("loops", to_string(plan.rows));
    if (plan.part_length) line("parts", fmt::format("of {} steps", *plan.part_length));
  }

  void operator()(const ScatterPlan& plan) {
    line("loops", to_string(plan.updates));
    if (plan.elements) line("private copies", to_string(plan.updates.tasks()));
  }

  void operator()(const SortPlan& plan) {
    const RecordLayout& records = plan.records;
    line("order", records.words == 0
                      ? "by the comparator"
                      : fmt::format("by records of {} x {}, in {} lanes", records.words,
                                    to_string(records.word), plan.lanes));
    if (const auto& rows = plan.short_rows) {
      line(fmt::format("rows of up to {}", rows->longest),
           rows->lane_axis ? fmt::format("lanes along d{}", *rows->lane_axis)
                           : "transposed into lanes");
      line("groups", to_string(rows->groups));
    }
    if (const auto& rows = plan.long_rows) {
      line("runs",
           fmt::format("of up to {}, {} to a chunk", rows->longest_run, rows->runs_per_chunk));
      line("chunks", to_string(rows->chunks));
      line("merges across chunks", rows->is_split ? "a launch for each round" : "");
    }
  }

  void operator()(const ConcatenatePlan& plan) {
    constexpr std::array kOrders = {"", "side by side", "", "interleaved"};
    line("pieces", kOrders[plan.order]);
    for (const Nest& piece : plan.pieces) line("piece", to_string(piece));
  }

  void operator()(const NestPlan& plan) { line("loops", to_string(plan.nest)); }

 private:
  // What is usual has no words, and gets no line.
  void line(std::string_view name, const auto& value) {
    const std::string words = fmt::to_string(value);
    if (!words.empty()) text += fmt::format("{}{}: {}\n", indent, name, words);
  }

  void loops(const Nest& nest) { line("loops", nest.domain.empty() ? "" : to_string(nest)); }

  void part(std::string_view name, const auto& plan) {
    PlanPrinter inner = {.indent = indent + "  "};
    inner(plan);
    text += fmt::format("{}{}:\n{}", indent, name, inner.text);
  }
};

}  // namespace

int phases_of(const Plan& plan) {
  const auto count = [](const auto& family) {
    if constexpr (requires { family.phases(); }) return family.phases();
    return 1;
  };
  return std::visit(count, plan);
}

std::optional<Dim> paired_parts_of(const Plan& plan, int phase) {
  const auto count = [&](const auto& family) -> std::optional<Dim> {
    if constexpr (requires { family.paired_parts(phase); }) return family.paired_parts(phase);
    return std::nullopt;
  };
  return std::visit(count, plan);
}

std::string to_string(const Plan& plan) {
  PlanPrinter printer;
  std::visit(printer, plan);
  return printer.text;
}

}  // namespace tenon::plan
