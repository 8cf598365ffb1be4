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

AccessTracer trace_fusion(const Kernel& k) {
  AccessTracer reads(k, k.fusion.domain, k.fusion.inner);
  reads.read_results();
  for (size_t i = 0; i < k.members.results.size(); ++i)
    reads.write(k.type_of(k.members.results[i]), k.fusion.outputs[i]);
  return reads;
}

class Rows {
 public:
  explicit Rows(Kernel& k) : k_(k), inner_(k.fusion.inner), reads_(trace_fusion(k)) {
    for (size_t i = 0; i < k.fusion.outputs.size(); ++i) {
      (is_per_row(k.fusion.outputs[i]) ? row_results_ : point_results_).push_back(i);
    }
    find_passes();
  }

  plan::RowsProblem problem() const {
    plan::RowsProblem problem = {reads_.accesses(), passes_.size()};
    for (const std::vector<const Op*>& reductions : passes_) {
      size_t totals = 0;
      for (const Op* op : reductions) {
        totals += op->results.size();
        problem.can_share_lanes &= Totals::can_share_lanes(k_, *op);
      }
      problem.most_totals = std::max(problem.most_totals, totals);
    }
    problem.is_sum =
        !passes_.empty() &&
        graph::sole_operation(passes_[0][0]->regions[0]).value_or(ScalarOp::Add) == ScalarOp::Add;
    problem.location = k_.function().location;
    return problem;
  }

  void generate(const plan::RowsPlan& plan) {
    plan_ = plan;
    if (plan.cost_worth_keeping) find_what_to_keep(*plan.cost_worth_keeping);
    run_in_parallel(k_, plan.rows, [&](const Index& row) {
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

  void find_what_to_keep(int least_cost) {
    std::map<graph::Value, std::set<size_t>> needed_in;
    for (const size_t i : point_results_) needed_in[k_.members.results[i]].insert(passes_.size());
    for (const Op& op : std::views::reverse(k_.members.ops)) {
      const graph::Value result = op.results[0];
      std::set<size_t> passes =
          op.is<Reduce>() ? std::set{ready_in_[result] - 1} : needed_in[result];
      const std::vector<Index> indices = reads_.indices_of(result);
      const auto* elementwise = op.as<graph::Elementwise>();
      if (!op.is<Reduce>() &&
          std::ranges::all_of(indices, [&](const Index& at) { return is_per_row(at); }))
        continue;
      if (passes.size() > 1 && indices.size() == 1 && elementwise &&
          info(elementwise->op).cost >= least_cost) {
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
      for (const Index& index : reads_.indices_of(op.results[0])) {
        if (is_per_row(index)) k_.element(op.results[0], apply_map(index, row));
      }
    }
  }

  void prefetch(const Index& point, size_t pass) {
    const Axes outer = plan_.rows.axes();
    if (plan_.prefetch == plan::RowsPlan::DownColumns) {
      const int down = plan_.row.axes().back();
      prefetch_reads(k_, reads_, point, down, plan_.steps_ahead);
      Index ahead = point;
      ahead[down] = ahead[down] + plan_.steps_ahead;
      if (pass == passes_.size()) prefetch_results(ahead);
    } else if (plan_.prefetch == plan::RowsPlan::NextBand) {
      prefetch_reads(k_, reads_, point, outer[0], plan_.steps_ahead);
    } else if (plan_.prefetch == plan::RowsPlan::NextRow && pass + 1 == passes_.size()) {
      if (!outer.empty()) prefetch_reads(k_, reads_, point, outer.back(), plan_.steps_ahead);
      prefetch_results(point);
    }
  }

  void prefetch_results(const Index& point) {
    for (const size_t i : point_results_)
      prefetch_vector(k_, {k_.result(i), apply_map(k_.fusion.outputs[i], point)});
  }

  void run_pass(const Index& row, size_t pass, const PointBody& body) {
    make_row_values(row, pass);
    run_nest(k_, plan_.row, row, [&](const Index& point) {
      for (const auto& [tensor, passes, buffer] : kept_) {
        if (*passes.begin() == pass) {
          k_.store(buffer, pick(point, inner_),
                   k_.element(tensor, apply_map(reads_.indices_of(tensor)[0], point)));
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
      const std::vector<Index> indices = reads_.indices_of(result);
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
      totals.emplace_back(k_, *op, plan_.row.lanes() * k_.lanes(), plan_.row.steps());
    run_pass(row, pass, [&](const Index& point) {
      for (size_t i = 0; i < totals.size(); ++i) totals[i].add(index_of(*reductions[i], point));
    });
    for (size_t i = 0; i < totals.size(); ++i) {
      const Values results =
          plan_.row.lanes() > 1 ? totals[i].across_lanes() : totals[i].per_lane();
      for (size_t j = 0; j < results.size(); ++j) k_.bind(reductions[i]->results[j], results[j]);
    }
  }

  Kernel& k_;
  const Axes& inner_;
  const AccessTracer reads_;
  plan::RowsPlan plan_;
  std::vector<size_t> row_results_, point_results_;
  std::vector<std::vector<const Op*>> passes_;
  std::unordered_map<graph::Value, size_t> ready_in_;  // the first pass that can use a value
  std::deque<Kept> kept_;                              // each after those that it is made from
};

}  // namespace

plan::Plan generate_rows(Kernel& k) {
  Rows rows(k);
  const plan::RowsPlan plan = plan::plan_rows(rows.problem(), k.target);
  rows.generate(plan);
  return plan;
}

}  // namespace tenon::lower
