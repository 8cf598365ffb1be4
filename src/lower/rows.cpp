// A row is what one reduction passes over. The kernel makes a pass through each row for each
// reduction that needs the one before, and a last pass for the results. Without reductions a row is
// one point.
#include <algorithm>
#include <deque>
#include <map>
#include <ranges>
#include <set>

#include "graph/analysis.h"
#include "graph/indexing.h"
#include "lower/fold.h"
#include "lower/generators.h"
#include "lower/nest.h"
#include "lower/prefetch.h"

namespace tenon::lower {
namespace {

using graph::Op;
using graph::Reduce;

// Independent totals, in registers, that keep a pass from waiting for its own additions.
constexpr int kTotalsInFlight = 4;
constexpr double kLongColumn = 256;
constexpr double kShortestBand = 32;
// What it costs to combine the lanes of a total.
constexpr double kCrossLaneWork = 8;
// An op that costs this much is kept for later passes, if the row stays in cache.
constexpr int kCostWorthKeeping = 12;
constexpr double kLongestKeptRow = 262144;
// Prefetching pays for a tensor that comes from memory, in rows that then stay in cache.
constexpr double kMorePointsThanCache = 262144;
constexpr double kLongestPrefetchedRow = 16384;
constexpr int64_t kStepsAhead = 8;

Accesses find_accesses(const Kernel& k) {
  Accesses accesses(k, k.fusion.domain, k.fusion.inner);
  for (size_t i = 0; i < k.members.results.size(); ++i) {
    accesses.read(k.members.results[i], k.fusion.outputs[i]);
    accesses.write(k.type_of(k.members.results[i]), k.fusion.outputs[i]);
  }
  return accesses;
}

class Rows {
 public:
  explicit Rows(Kernel& k)
      : k_(k),
        inner_(k.fusion.inner),
        accesses_(find_accesses(k)),
        rows_(accesses_, other_axes(k.fusion.domain.size(), inner_)),
        row_(accesses_, inner_),
        row_length_(std::max(1.0, graph::estimate_count(pick(k.fusion.domain, inner_)))) {
    for (size_t i = 0; i < k.fusion.outputs.size(); ++i) {
      (is_per_row(k.fusion.outputs[i]) ? row_results_ : point_results_).push_back(i);
    }
    find_passes();
    choose_vectors();
    if (rows_.lanes() == 1 && row_length_ <= kLongestKeptRow) choose_what_to_keep();
  }

  void generate() {
    rows_.run_in_parallel(k_, accesses_.work() * row_length_, [&](const Index& row) {
      for (size_t pass = 0; pass < passes_.size(); ++pass) reduce(row, pass);
      if (!point_results_.empty()) {
        run_pass(row, passes_.size(),
                 [&](const Index& point) { k_.store_results(point, point_results_); });
      }
      k_.store_results(row, row_results_);
    });
  }

 private:
  struct Kept {
    graph::Value tensor;
    std::set<size_t> passes;
    loops::BufferId buffer;
  };

  bool is_per_row(const Index& index) const { return !graph::depends_on_any(index, inner_); }

  // Whether it sums short columns of a matrix, one band of its rows after another.
  bool is_band() const {
    return passes_.size() == 1 && inner_.size() == 1 && rows_.axes().size() > 1 &&
           row_length_ >= kShortestBand && row_length_ < kLongColumn &&
           graph::sole_operation(passes_[0][0]->regions[0]).value_or(ScalarOp::Add) ==
               ScalarOp::Add;
  }

  void find_passes() {
    for (const Op& op : k_.members.ops) {
      size_t ready = 0;
      graph::for_each_use(
          op, [&](graph::Value operand) { ready = std::max(ready, ready_in_[operand]); });
      if (op.is<Reduce>()) {
        passes_.resize(std::max(passes_.size(), ready + 1));
        passes_[ready++].push_back(&op);
      }
      for (const graph::Value result : op.results) ready_in_[result] = ready;
    }
  }

  // Lanes either share a row, or take a row each.
  void choose_vectors() {
    if (inner_.empty()) {
      rows_.vectorize(accesses_);
      return rows_.unroll_and_jam_rows(accesses_);
    }
    size_t most_totals = 1;
    bool can_share = true;
    for (const std::vector<const Op*>& reductions : passes_) {
      size_t totals = 0;
      for (const Op* op : reductions) {
        totals += op->results.size();
        can_share &= Totals::can_share_lanes(k_, *op);
      }
      most_totals = std::max(most_totals, totals);
    }
    const bool is_light = most_totals == 1 && accesses_.work() <= 24;
    const int lanes = accesses_.lanes() * (is_light ? kTotalsInFlight : kTotalsInFlight / 2);
    const auto along = can_share ? row_.best_vector_level(accesses_) : std::nullopt;
    const auto across = rows_.best_vector_level(accesses_);
    const double overhead = kCrossLaneWork * static_cast<double>(passes_.size()) / row_length_;
    if (along && (!across || along->work + overhead <= across->work)) {
      row_.vectorize(along->level, lanes);
    } else if (across) {
      // Each step of a long column may miss the cache, so it takes more of the line's neighbours.
      const int wide = is_light && row_length_ >= kLongColumn ? 2 * lanes : lanes;
      rows_.vectorize(across->level, is_band() ? kTotalsInFlight * accesses_.lanes() : wide);
    }
  }

  void choose_what_to_keep() {
    std::map<graph::Value, std::set<size_t>> needed_in;
    for (const size_t i : point_results_) needed_in[k_.members.results[i]].insert(passes_.size());
    for (const Op& op : std::views::reverse(k_.members.ops)) {
      const graph::Value result = op.results[0];
      std::set<size_t> passes =
          op.is<Reduce>() ? std::set{ready_in_[result] - 1} : needed_in[result];
      const std::vector<Index> indices = accesses_.indices_of(result);
      const auto* elementwise = op.as<graph::Elementwise>();
      if (!op.is<Reduce>() &&
          std::ranges::all_of(indices, [&](const Index& at) { return is_per_row(at); }))
        continue;
      if (passes.size() > 1 && indices.size() == 1 && elementwise &&
          info(elementwise->op).cost >= kCostWorthKeeping) {
        const Shape row = pick(k_.fusion.domain, inner_);
        kept_.push_front(
            {result, passes,
             k_.scratch(fmt::format("kept{}", kept_.size()), k_.type_of(result).element, row)});
        passes = {*passes.begin()};
      }
      for (const graph::Value operand : op.operands)
        needed_in[operand].insert(passes.begin(), passes.end());
    }
  }

  // What is the same all along the row is made before the pass, and found again inside it.
  void make_row_values(const Index& row, size_t pass) {
    for (const Op& op : k_.members.ops) {
      if (!op.is<graph::Elementwise>() || ready_in_[op.results[0]] > pass) continue;
      for (const Index& index : accesses_.indices_of(op.results[0])) {
        if (is_per_row(index)) k_.element(op.results[0], apply_map(index, row));
      }
    }
  }

  void prefetch(const Index& point, size_t pass) {
    if (graph::estimate_count(k_.fusion.domain) < kMorePointsThanCache ||
        k_.lanes() < graph::kPanelWidth)
      return;
    const Axes outer = rows_.axes();
    if (rows_.lanes() > 1 && row_length_ >= kLongColumn) {
      prefetch_reads(k_, accesses_, point, row_.axes().back(), kStepsAhead);
      if (pass < passes_.size()) return;
      Index ahead = point;
      ahead[row_.axes().back()] = ahead[row_.axes().back()] + kStepsAhead;
      prefetch_results(ahead);
    } else if (rows_.lanes() > 1 && is_band()) {
      prefetch_reads(k_, accesses_, point, outer[0], 1);
    } else if (row_.lanes() > 1 && pass > 0 && pass + 1 == passes_.size() &&
               row_length_ <= kLongestPrefetchedRow) {
      // This pass works in cache, so memory is free to fetch the next row, and this one's results.
      if (!outer.empty()) prefetch_reads(k_, accesses_, point, outer.back(), 1);
      prefetch_results(point);
    }
  }

  void prefetch_results(const Index& point) {
    for (const size_t i : point_results_)
      prefetch_vector(k_, {k_.result(i), apply_map(k_.fusion.outputs[i], point)});
  }

  void run_pass(const Index& row, size_t pass, const Nest::PointBody& body) {
    make_row_values(row, pass);
    row_.run(k_, row, [&](const Index& point) {
      for (const auto& [tensor, passes, buffer] : kept_) {
        if (*passes.begin() == pass) {
          k_.store(buffer, pick(point, inner_),
                   k_.element(tensor, apply_map(accesses_.indices_of(tensor)[0], point)));
        } else if (passes.contains(pass)) {
          k_.bind(tensor, k_.load(buffer, pick(point, inner_)));
        }
      }
      prefetch(point, pass);
      body(point);
    });
  }

  Index index_of(const Op& reduce, const Index& point) const {
    for (const graph::Value result : reduce.results) {
      const std::vector<Index> indices = accesses_.indices_of(result);
      if (!indices.empty())
        return graph::reduced_index(k_.source, reduce, apply_map(indices[0], point),
                                    pick(point, inner_));
    }
    TENON_BUG("a fused reduction has no use");
  }

  void reduce(const Index& row, size_t pass) {
    const std::vector<const Op*>& reductions = passes_[pass];
    std::deque<Totals> totals;
    for (const Op* op : reductions)
      totals.emplace_back(k_, *op, row_.lanes() * k_.lanes(), row_.steps());
    run_pass(row, pass, [&](const Index& point) {
      for (size_t i = 0; i < totals.size(); ++i) totals[i].add(index_of(*reductions[i], point));
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      const Values results = row_.lanes() > 1 ? totals[i].across_lanes() : totals[i].per_lane();
      for (size_t j = 0; j < results.size(); ++j) k_.bind(reductions[i]->results[j], results[j]);
    }
  }

  Kernel& k_;
  const Axes& inner_;
  const Accesses accesses_;
  Nest rows_, row_;
  double row_length_;
  std::vector<size_t> row_results_, point_results_;
  std::vector<std::vector<const Op*>> passes_;
  std::unordered_map<graph::Value, size_t> ready_in_;  // the first pass that can use a value
  std::deque<Kept> kept_;                              // each after those that it is made from
};

}  // namespace

void generate_rows(Kernel& k) { Rows(k).generate(); }

}  // namespace tenon::lower
