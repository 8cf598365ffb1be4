#include "kernel/schedule/sketcher.h"

#include <algorithm>
#include <cmath>

#include "kernel/reduction.h"
#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

using Numbers = std::vector<int64_t>;

constexpr int64_t kUnknownExtent = 1024;
// Fewer points than this take less time than waking a thread.
constexpr double kLeastParallelPoints = 1 << 15;
// A reduction this short is unrolled within each vector.
constexpr double kMostUnrolledPoints = 27;
// A long sum goes in chunks, which threads can share, and which slow the growth of its error.
constexpr int64_t kChunk = 1 << 14;
// Enough totals in flight to hide the latency of an addition.
constexpr int64_t kIndependentVectors = 4;
// Of the operand that is packed, a block takes half of a 512 KB second-level cache.
constexpr double kBlockBytes = 256 << 10;

bool has_stride_one(const Dim& index, Symbol axis) { return index.stride(axis) == Dim(1); }

}  // namespace

bool Sketcher::Read::depends_on(Symbol axis) const {
  return std::ranges::any_of(index, [&](const Dim& dim) { return dim.depends_on(axis); });
}

Sketcher::Sketcher(Plan& plan, const std::string& stage, const Target& target, Choices& choices)
    : plan_(plan), name_(stage), target_(target), choices_(choices), stage_(plan.stage(stage)) {
  const Exprs values = narrow_sums(stage_.values);
  const std::optional<Expr> reduce =
      stage_.reduce_axes.empty() ? std::nullopt : main_reduction(values, stage_.reduce_axes);
  for (const Expr& x : in_order(reduce ? (*reduce)->operands : values)) {
    if (x->op == Op::Load)
      reads_.push_back({plan.names.at(x->array->id), x->dims, x->array->shape});
  }
  const Type& total = reduce ? (*reduce)->reduction->totals[0] : stage_.results[0]->type;
  lanes_ = std::max<int64_t>(1, target.vector_bytes / storage_of(total).bytes());
  const Exprs folds = expand_reductions(values);
  can_vectorize_ = std::ranges::none_of(
      stage_.axes, [&](Symbol axis) { return obstacle_to_vectors(folds, axis) != nullptr; });
}

int64_t Sketcher::extent(Symbol axis) const {
  const Dim size = substitute(info(axis).end - info(axis).begin, choices_.sizes);
  return std::max<int64_t>(
      1, size.constant().value_or(std::min(kUnknownExtent, plan_.facts().interval(size).high)));
}

double Sketcher::points(const std::vector<Symbol>& axes) const {
  double count = 1;
  for (const Symbol axis : axes) count *= static_cast<double>(extent(axis));
  return count;
}

Sketcher::Names Sketcher::names_of(const std::vector<Symbol>& axes) const {
  Names names;
  for (const Symbol axis : axes) names.push_back(stage_.loop(axis).name);
  return names;
}

void Sketcher::reorder(const Names& loops) {
  if (std::ranges::equal(loops, plan_.stage(name_).loops, {}, {}, &PlannedLoop::name)) return;
  apply_step(plan_, join({"reorder", name_}, loops));
}

bool Sketcher::is_worth_threads() const { return points(stage_.bands[0]) >= kLeastParallelPoints; }

// Returns the innermost of them, or what they have become.
std::string Sketcher::run_in_parallel(const Names& loops) {
  if (loops.empty() || !is_worth_threads()) return loops.empty() ? "" : loops.back();
  std::string all =
      loops.size() == 1 ? loops[0] : apply_step(plan_, join({"fuse", name_}, loops))[0];
  step("parallel", all);
  return all;
}

// Pairs of an axis for vectors and an axis for rows, such that one operand serves all rows and
// another all lanes. The best comes first.
std::vector<std::pair<size_t, size_t>> Sketcher::register_tile_axes() const {
  std::vector<std::pair<size_t, size_t>> pairs;
  if (!can_vectorize_ || points(stage_.reduce_axes) < 8) return pairs;
  const std::vector<Symbol>& axes = stage_.axes;
  const auto only_on = [&](Symbol axis, Symbol other) {
    return std::ranges::any_of(
        reads_, [&](const Read& read) { return read.depends_on(axis) && !read.depends_on(other); });
  };
  for (size_t v = axes.size(); v-- > 0;) {
    for (size_t r = axes.size(); r-- > 0 && 2 * extent(axes[v]) >= lanes_;) {
      if (extent(axes[r]) > 1 && only_on(axes[v], axes[r]) && only_on(axes[r], axes[v]))
        pairs.emplace_back(v, r);
    }
  }
  // Lanes that are idle cost time, and so do gathering an operand and scattering the results.
  const auto efficiency = [&](size_t v) {
    const auto is_streamed = [&](const Read& read) {
      return !read.depends_on(axes[v]) || has_stride_one(read.index.back(), axes[v]) ||
             std::ranges::count(read.index, Dim(axes[v])) == 1;
    };
    const double count = static_cast<double>(extent(axes[v])),
                 width = 2.0 * static_cast<double>(lanes_), depth = points(stage_.reduce_axes);
    return count / (width * std::ceil(count / width)) *
           (std::ranges::all_of(reads_, is_streamed) ? 1 : 0.25) *
           (v + 1 == axes.size() ? 1 : depth / (depth + 2 * width));
  };
  const auto best =
      std::ranges::max_element(pairs, {}, [&](const auto& pair) { return efficiency(pair.first); });
  if (best != pairs.end()) std::rotate(pairs.begin(), best, best + 1);
  return pairs;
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
      reads_, [&](const Read& read) { return std::ranges::any_of(read.index, slides); });
  const auto most = static_cast<double>(
      choose("unrolled steps", has_window ? Numbers{1, 4, 9} : Numbers{4, 9, 2, 1}));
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
  const auto [v, r] = choose("tile axes", register_tile_axes());
  const Symbol across = stage_.axes[v], down = stage_.axes[r];
  const RegisterTile best = target_.matmul_tiles[0];
  const int64_t totals =
      std::max<int64_t>(6, best.rows * best.panels * graph::kPanelWidth * 4 / target_.vector_bytes);
  const int64_t usual = target_.architecture == Target::Portable ? 1 : totals / best.rows;
  const int64_t vectors = std::min(choose("vectors", Numbers{usual, usual + 1, 2 * usual, 1}),
                                   (extent(across) + lanes_ - 1) / lanes_);
  const int64_t rows =
      std::min(std::max<int64_t>(1, totals / vectors - choose("fewer rows", Numbers{0, 1, 2})),
               extent(down));
  const int64_t width = vectors * lanes_;

  const auto is_packable = [&](const Read& read) {
    const auto is_same_tensor = [&](const Read& other) { return other.tensor == read.tensor; };
    return !read.depends_on(down) && std::ranges::count(read.index, Dim(across)) == 1 &&
           std::ranges::count_if(reads_, is_same_tensor) == 1;
  };
  const auto operand = std::ranges::find_if(reads_, is_packable);
  std::vector<Symbol> others = stage_.axes;
  std::erase_if(others, [&](Symbol axis) { return axis == across || axis == down; });
  const bool is_shared = operand != reads_.end() && std::ranges::any_of(others, [&](Symbol axis) {
                           return extent(axis) > 1 && !operand->depends_on(axis);
                         });
  enum Packing : uint8_t { Never, ByBlock, AtRoot };
  const bool pays = operand != reads_.end() &&
                    (extent(down) > 2 * rows || is_shared || operand->index.back() != across);
  const Packing packing = operand == reads_.end() ? Never
                          : !pays                 ? choose<Packing>("packing", {Never, ByBlock})
                          : is_shared ? choose<Packing>("packing", {AtRoot, Never})
                                      : choose<Packing>("packing", {ByBlock, AtRoot, Never});

  // Blocks of whole tiles: few enough columns to stay in cache, and enough blocks for the threads.
  const double depth = points(stage_.reduce_axes);
  const int64_t tiles_across = (extent(across) + width - 1) / width;
  const double wanted_blocks = std::max(1.0, 8 / points(others));
  const auto fitting = static_cast<int64_t>(
      std::clamp(std::min(kBlockBytes / depth / static_cast<double>(vectors * target_.vector_bytes),
                          static_cast<double>(tiles_across) / wanted_blocks),
                 1.0, 16.0));
  const int64_t panels = std::min(
      tiles_across,
      choose("block panels", Numbers{fitting, 2 * fitting, (fitting + 1) / 2, 4 * fitting, 1}));
  const bool has_few_blocks =
      static_cast<double>(tiles_across) / static_cast<double>(panels) < wanted_blocks / 2;
  const int64_t block_rows =
      choose("block rows", has_few_blocks ? Numbers{8, 32, 0, 2} : Numbers{0, 8, 22, 43, 86});

  Names outer = names_of(others);

  const auto tile = [&](std::string loop, Symbol axis, int64_t size, int64_t tiles) {
    const bool has_blocks =
        tiles > 0 && (tiles * size < extent(axis) || !info(axis).end.is_constant());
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
  const bool is_deep = depth > 4096;
  const int64_t block_depth =
      reducing.size() > 1 || depth < 512
          ? 0
          : choose("block depth", is_deep ? Numbers{1024, 256, 512, 0} : Numbers{0, 256, 512, 128});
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

bool Sketcher::wants_vectors_along_reduction() const {
  if (!can_vectorize_ || stage_.reduce_axes.empty() ||
      !(*stage_.reduction())->reduction->is_commutative)
    return false;
  const Symbol last = stage_.reduce_axes.back();
  if (extent(last) < 2 * lanes_ ||
      obstacle_to_vectors(expand_reductions((*stage_.reduction())->operands), last) != nullptr)
    return false;
  const auto contiguous_reads = [&](Symbol axis) {
    return std::ranges::count_if(reads_, [&](const Read& read) {
      return !read.index.empty() && has_stride_one(read.index.back(), axis);
    });
  };
  return stage_.axes.empty() || extent(stage_.axes.back()) < lanes_ / 2 ||
         contiguous_reads(last) > contiguous_reads(stage_.axes.back());
}

// Each lane keeps a total of its own, and the lanes are combined at the end.
void Sketcher::schedule_row_reduction() {
  const Names reducing = names_of(stage_.reduce_axes);
  const bool is_one_long_row = points(stage_.axes) < 4 && is_worth_threads() &&
                               stage_.constraints.empty() && !stage_.has_fixed_types;
  const bool is_unknown = reducing.size() == 1 && stage_.axes.empty() && !stage_.has_fixed_types &&
                          !info(stage_.reduce_axes[0]).end.is_constant();
  if (is_one_long_row || is_unknown) {
    const auto inner =
        static_cast<int64_t>(points({stage_.reduce_axes.begin() + 1, stage_.reduce_axes.end()}));
    const std::string chunk =
        step("split", reducing[0], std::max<int64_t>(1, kChunk / inner), "guard")[0];
    Sketcher partial(plan_, step("rfactor", chunk, 0)[0], target_, choices_);
    partial.schedule_row_reduction();
    return;
  }
  const int64_t vectors =
      std::clamp<int64_t>(extent(stage_.reduce_axes.back()) / lanes_ / 2, 1,
                          choose("vectors", Numbers{kIndependentVectors, 8, 2}));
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

// Vectors along `loop`, which has `count` iterations, with any reduction between it and its
// vectors.
void Sketcher::schedule_last_axis(const std::string& loop, int64_t count) {
  if (!can_vectorize_ || count == 1) return;
  const Names reducing = names_of(stage_.reduce_axes);
  const auto is_constant = [](Symbol axis) {
    return (info(axis).end - info(axis).begin).is_constant();
  };
  if (points(stage_.reduce_axes) <= kMostUnrolledPoints &&
      std::ranges::all_of(stage_.reduce_axes, is_constant)) {
    for (const std::string& each : reducing) step("unroll", each, 0);
    step("vectorize", loop);
    return;
  }
  const Made parts = step(
      "split", loop,
      lanes_ * choose("vectors", Numbers{2 * kIndependentVectors, kIndependentVectors}), "guard");
  apply_step(plan_, join(join({"reorder", name_}, reducing), {parts[1]}));
  step("vectorize", parts[1]);
}

std::optional<Anchor> Sketcher::schedule_elements() {
  if (stage_.axes.empty()) return std::nullopt;
  Names outer = names_of(stage_.axes);
  std::string last = outer.back();
  const int64_t count = extent(stage_.axes.back());
  outer.pop_back();
  const double work = points(stage_.reduce_axes);
  const std::vector<Symbol> leading(stage_.axes.begin(), stage_.axes.end() - 1);
  if (points(leading) < 4) {
    const int64_t piece = std::max<int64_t>(
        2 * kIndependentVectors * lanes_, std::bit_floor(static_cast<uint64_t>(1 + kChunk / work)));
    if (count > piece || !info(stage_.axes.back()).end.is_constant()) {
      const Made parts = step("split", last, piece, "guard");
      last = parts[1];
      outer.push_back(parts[0]);
    }
    schedule_last_axis(last, count);
    const std::string strip = run_in_parallel(outer);
    return strip.empty() ? std::nullopt : std::optional(Anchor{name_, strip, strip});
  }
  const int64_t height = extent(leading.back());
  const int64_t usual = std::clamp<int64_t>(static_cast<int64_t>(points(leading)) / 16, 1, 32);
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
  schedule_last_axis(last, count);
  return Anchor{name_, run_in_parallel(outer), rows[1]};
}

std::optional<Anchor> Sketcher::schedule() {
  if (is_contraction()) {
    schedule_contraction();
  } else if (wants_vectors_along_reduction()) {
    schedule_row_reduction();
  } else {
    return schedule_elements();
  }
  return std::nullopt;
}

void Sketcher::schedule_inner() {
  if (!stage_.axes.empty())
    schedule_last_axis(stage_.loop(stage_.axes.back()).name, extent(stage_.axes.back()));
}

}  // namespace tenon::kernel
