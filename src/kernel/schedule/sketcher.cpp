#include "kernel/schedule/sketcher.h"

#include <algorithm>
#include <cmath>

#include "plan/chains.h"
#include "plan/splits.h"

namespace tenon::kernel {
namespace {

using Numbers = std::vector<int64_t>;

int64_t parts_of(int64_t size, int64_t part) { return (size + part - 1) / part; }

}  // namespace

Sketcher::Sketcher(Plan& plan, const std::string& stage, const Target& target, Choices& choices)
    : plan_(plan),
      name_(stage),
      target_(target),
      choices_(choices),
      stage_(plan.stage(stage)),
      work_(plan, stage_, target, choices.sizes),
      rows_(plan::plan_rows(work_.as_rows(), target)),
      lanes_(work_.accesses.lanes()) {}

Sketcher::Names Sketcher::names_of(const std::vector<Symbol>& axes) const {
  Names names;
  for (const Symbol axis : axes) names.push_back(stage_.loop(axis).name);
  return names;
}

void Sketcher::reorder(const Names& loops) {
  if (std::ranges::equal(loops, plan_.stage(name_).loops, {}, {}, &PlannedLoop::name)) return;
  apply_step(plan_, join({"reorder", name_}, loops));
}

// Returns the innermost of them, or what they have become.
std::string Sketcher::run_in_parallel(const Names& loops) {
  const bool is_one_task = plan::Nest(work_.accesses.domain, work_.accesses.work()).tasks() == 1;
  if (loops.empty() || is_one_task) return loops.empty() ? "" : loops.back();
  std::string all =
      loops.size() == 1 ? loops[0] : apply_step(plan_, join({"fuse", name_}, loops))[0];
  step("parallel", all);
  return all;
}

std::vector<plan::TileAxes> Sketcher::tile_axes() const {
  return work_.can_vectorize ? plan::find_tile_axes(work_.accesses) : std::vector<plan::TileAxes>();
}

const Sketcher::Read* Sketcher::packable_operand(Symbol across, Symbol down) const {
  const auto found = std::ranges::find_if(work_.reads, [&](const Read& read) {
    return !read.depends_on(down) && std::ranges::count(read.index, Dim(across)) == 1 &&
           std::ranges::count(work_.reads, read.tensor, &Read::tensor) == 1;
  });
  return found == work_.reads.end() ? nullptr : &*found;
}

// Copies an operand so that the reduction reads it in one stream.
void Sketcher::pack(const Read& read, Symbol axis, int64_t width, const std::string& at) {
  const size_t along = std::ranges::find(read.index, Dim(axis)) - read.index.begin();
  const std::string cache = apply_step(plan_, {"cache_read", read.tensor, name_})[0];
  apply_step(plan_, make_step("store_in_panels", cache, along, width));
  if (!at.empty()) apply_step(plan_, {"compute_at", cache, name_, at});
  Sketcher copy(plan_, cache, target_, choices_);
  const Names loops = copy.names_of(copy.stage_.axes);
  const Made parts = copy.step("split", loops[along], width, "guard");
  Names order = loops;
  order.erase(order.begin() + static_cast<std::ptrdiff_t>(along));
  // Each row of the source is read once, from end to end.
  order.insert(along + 1 == loops.size() ? order.end() : order.begin(), parts[0]);
  copy.reorder(join(order, {parts[1]}));
  copy.step("vectorize", parts[1]);
  if (at.empty()) copy.run_in_parallel({order[0]});
}

// Where a window slides down a tile, its steps read the same elements. Unrolled, they would keep
// those in registers, and push the totals out.
void Sketcher::unroll_reduction(const Names& loops, Symbol down) {
  const auto slides = [&](const Dim& index) {
    const auto moves_it = [&](Symbol axis) { return index.depends_on(axis); };
    return moves_it(down) && std::ranges::any_of(stage_.reduce_axes, moves_it);
  };
  const bool has_window = std::ranges::any_of(
      work_.reads, [&](const Read& read) { return std::ranges::any_of(read.index, slides); });
  const auto most = static_cast<double>(choose(
      "unrolled steps", has_window ? Numbers{1, 4, 9} : Numbers{plan::kDepthUnroll, 9, 2, 1}));
  double unrolled = 1;
  for (size_t k = loops.size(); k-- > 0;) {
    const Dim size = info(stage_.reduce_axes[k]).end - info(stage_.reduce_axes[k]).begin;
    const bool fits =
        size.is_constant() && (unrolled *= static_cast<double>(size.offset())) <= most;
    if (fits || (k + 1 == loops.size() && most > 1))
      step("unroll", loops[k], fits ? 0 : std::bit_floor(static_cast<uint64_t>(most)));
    if (!fits) break;
  }
}

void Sketcher::schedule_contraction() {
  const plan::TileAxes axes = choose("tile axes", tile_axes());
  const Symbol across = stage_.axes[axes.across], down = stage_.axes[axes.down];
  const Read* operand = packable_operand(across, down);
  const plan::ProductProblem problem = work_.as_product(axes, operand);
  const plan::ProductPlan product = plan::plan_product(problem, target_);

  const RegisterTile bulk = product.tiles[0];
  const int64_t usual = parts_of(int64_t{bulk.panels} * product.tile_lanes,
                                 plan::native_lanes(target_, problem.accumulator));
  const int64_t vectors = std::min(choose("vectors", Numbers{usual, usual + 1, 2 * usual, 1}),
                                   parts_of(work_.extent(across), lanes_));
  const int64_t width = vectors * lanes_;
  const int64_t rows = std::clamp<int64_t>(
      bulk.rows * usual / vectors - choose("fewer rows", Numbers{0, 1, 2}), 1, work_.extent(down));

  std::vector<Symbol> others = stage_.axes;
  std::erase_if(others, [&](Symbol axis) { return axis == across || axis == down; });
  const bool is_shared = operand && std::ranges::any_of(others, [&](Symbol axis) {
                           return work_.extent(axis) > 1 && !operand->depends_on(axis);
                         });
  enum Packing : uint8_t { Never, ByBlock, AtRoot };
  const Packing packing = !operand ? Never
                          : product.right == plan::ProductPlan::InPlace
                              ? choose<Packing>("packing", {Never, ByBlock})
                          : is_shared ? choose<Packing>("packing", {AtRoot, Never})
                                      : choose<Packing>("packing", {ByBlock, AtRoot, Never});

  const int64_t wide = parts_of(product.block_columns(), width),
                tall = parts_of(product.block_rows, rows);
  const int64_t panels =
      choose("block panels", Numbers{wide, 2 * wide, 4 * wide, (wide + 1) / 2, 0});
  const int64_t block_rows = choose("block rows", Numbers{tall, 0, 2 * tall, (tall + 1) / 2});
  Names outer = names_of(others);

  const auto tile = [&](std::string loop, Symbol axis, int64_t size, int64_t tiles) {
    const bool has_blocks =
        tiles > 0 && (tiles * size < work_.extent(axis) || !info(axis).end.is_constant());
    if (has_blocks) {
      const Made blocks = step("split", loop, tiles * size, "guard");
      outer.push_back(blocks[0]);
      loop = blocks[1];
    }
    // A tail of a known size gets a smaller tile of its own.
    return step("split", loop, size,
                !has_blocks && info(axis).end.is_constant() ? "peel" : "guard");
  };
  const Made columns = tile(stage_.loop(across).name, across, width, panels);
  const Made tile_rows = tile(stage_.loop(down).name, down, rows, block_rows);
  Names reducing = names_of(stage_.reduce_axes);
  Names order = outer;
  const int64_t deep = product.block_depth;
  const int64_t block_depth = reducing.size() > 1 || deep >= problem.depth.offset()
                                  ? 0
                                  : choose("block depth", Numbers{deep, 0, 2 * deep, 4 * deep});
  if (block_depth > 0) {
    const Made parts = step("split", reducing[0], block_depth, "guard");
    order.push_back(parts[0]);
    reducing[0] = parts[1];
  }
  const bool rows_first = choose("rows first", Numbers{1, 0}) == 1;
  order =
      join(order, rows_first ? Names{tile_rows[0], columns[0]} : Names{columns[0], tile_rows[0]});
  reorder(join(join(order, reducing), {tile_rows[1], columns[1]}));
  step("unroll", tile_rows[1], 0);
  step("vectorize", columns[1]);
  unroll_reduction(reducing, down);
  const std::string block = run_in_parallel(outer);
  if (packing != Never)
    pack(*operand, across, width,
         packing == AtRoot ? ""
         : block_depth > 0 ? order[outer.size()]
                           : block);
}

bool Sketcher::has_vectors_along_reduction() const {
  const std::vector<plan::Nest::Level>& levels = rows_.row.levels;
  return !levels.empty() && levels.back().lanes >= 2 * lanes_ &&
         levels.back().axes.back() == work_.accesses.inner.back();
}

// Each lane keeps a total of its own, and the lanes are combined at the end.
void Sketcher::schedule_row_reduction(bool may_split) {
  const Names reducing = names_of(stage_.reduce_axes);
  // A schedule has no other way to take a long sum in blocks, so a part is also such a block.
  const int64_t block = plan::kBlockSteps * rows_.row.lanes();
  const auto length = static_cast<int64_t>(work_.points(stage_.reduce_axes));
  const bool is_long =
      rows_.merges || (work_.points(stage_.axes) < plan::kFewTasks && length >= 2 * block);
  if (may_split && is_long && stage_.constraints.empty() && !stage_.has_fixed_types) {
    const int64_t inner = length / work_.extent(stage_.reduce_axes[0]);
    const std::string part =
        step("split", reducing[0], std::max<int64_t>(1, block / inner), "guard")[0];
    Sketcher(plan_, step("rfactor", part, 0)[0], target_, choices_).schedule_row_reduction(false);
    return;
  }
  const int64_t usual = parts_of(rows_.row.lanes(), lanes_);
  const int64_t vectors =
      std::clamp<int64_t>(work_.extent(stage_.reduce_axes.back()) / lanes_ / 2, 1,
                          choose("vectors", Numbers{usual, 2 * usual, (usual + 1) / 2}));
  const std::string lane = step("split", reducing.back(), vectors * lanes_, "guard")[1];
  const std::string partial = step("rfactor", lane, -1)[0];
  if (const std::string row = run_in_parallel(names_of(stage_.axes)); !row.empty())
    apply_step(plan_, {"compute_at", partial, name_, row});
  Sketcher lanes(plan_, partial, target_, choices_);
  Names order = lanes.names_of(lanes.stage_.bands[0]);
  const auto own = order.begin() + std::ssize(stage_.axes);
  std::rotate(own, own + 1, order.end());
  lanes.reorder(order);
  lanes.step("vectorize", order.back());
}

// Vectors along `loop`, with any reduction between it and its vectors.
void Sketcher::schedule_last_axis(const std::string& loop) {
  if (!work_.can_vectorize || work_.extent(stage_.axes.back()) == 1) return;
  const Names reducing = names_of(stage_.reduce_axes);
  const auto is_constant = [](Symbol axis) {
    return (info(axis).end - info(axis).begin).is_constant();
  };
  if (work_.points(stage_.reduce_axes) <= plan::kMostUnrolledTaps &&
      std::ranges::all_of(stage_.reduce_axes, is_constant)) {
    for (const std::string& each : reducing) step("unroll", each, 0);
    step("vectorize", loop);
    return;
  }
  const int64_t usual = std::max<int64_t>(rows_.rows.lanes() / lanes_, plan::kTotalsInFlight);
  const Made parts = step(
      "split", loop, lanes_ * choose("vectors", Numbers{usual, 2 * usual, usual / 2}), "guard");
  apply_step(plan_, join(join({"reorder", name_}, reducing), {parts[1]}));
  step("vectorize", parts[1]);
}

std::optional<Anchor> Sketcher::schedule_elements() {
  if (stage_.axes.empty()) return std::nullopt;
  Names outer = names_of(stage_.axes);
  std::string last = outer.back();
  const int64_t count = work_.extent(stage_.axes.back());
  outer.pop_back();
  const std::vector<Symbol> leading(stage_.axes.begin(), stage_.axes.end() - 1);
  const double points_in_task =
      plan::kTaskWork / (work_.accesses.work() * work_.points(stage_.reduce_axes));
  if (work_.points(leading) < plan::kFewTasks / 2) {
    const int64_t piece = plan::round_up(points_in_task, 2 * lanes_ * plan::kTotalsInFlight);
    if (count > piece || !info(stage_.axes.back()).end.is_constant()) {
      const Made parts = step("split", last, piece, "guard");
      last = parts[1];
      outer.push_back(parts[0]);
    }
    schedule_last_axis(last);
    const std::string strip = run_in_parallel(outer);
    return strip.empty() ? std::nullopt : std::optional(Anchor{name_, strip, strip});
  }
  // A producer that is computed within each strip repeats a line at either edge.
  const bool has_producers = std::ranges::any_of(work_.reads, &Read::is_of_stage);
  const double lines = work_.points(leading);
  const double wanted = std::max(points_in_task / static_cast<double>(count),
                                 has_producers ? plan::lines_in_band(lines, 2) : 1);
  const int64_t height = work_.extent(leading.back());
  const int64_t usual = plan::round_up(std::min(wanted, lines / plan::kFewTasks), 1);
  const Made rows =
      step("split", outer.back(),
           std::min(height, choose("strip", Numbers{usual, 2 * usual, 4 * usual, (usual + 3) / 4})),
           "guard");
  outer.back() = rows[0];
  if (const int64_t columns = count < 1024 ? 0 : choose("columns", Numbers{0, 512, 2048});
      columns > 0 && columns < count) {
    const Made parts = step("split", last, columns, "guard");
    apply_step(plan_, {"reorder", name_, parts[0], rows[1]});
    outer.push_back(parts[0]);
    last = parts[1];
  }
  schedule_last_axis(last);
  return Anchor{name_, run_in_parallel(outer), rows[1]};
}

std::optional<Anchor> Sketcher::schedule() {
  if (is_contraction()) {
    schedule_contraction();
  } else if (has_vectors_along_reduction()) {
    schedule_row_reduction(true);
  } else {
    return schedule_elements();
  }
  return std::nullopt;
}

void Sketcher::schedule_inner() {
  if (!stage_.axes.empty()) schedule_last_axis(stage_.loop(stage_.axes.back()).name);
}

}  // namespace tenon::kernel
