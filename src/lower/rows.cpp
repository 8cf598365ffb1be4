// A row is what one reduction passes over. The kernel makes a pass through each row for each
// reduction that needs the one before, and a last pass for the results. Without reductions a row is
// one point. If rows are split into parts, each pass is a kernel, with a merge after it.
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
#include "plan/splits.h"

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
    problem.has_point_results = !point_results_.empty();
    problem.has_last_pass = problem.has_point_results && pass_of_results_ == passes_.size();
    problem.location = k_.function().location;
    return problem;
  }

  void generate(const plan::RowsPlan& plan) {
    plan_ = plan;
    if (plan.merges) return generate_phase();
    if (plan.cost_worth_keeping) find_what_to_keep(*plan.cost_worth_keeping);
    const Dim task = k_.split_into_tiles(plan.rows.tasks());
    run_task_jammed(k_, plan.rows, task, [&](const std::vector<Index>& rows) {
      if (rows.size() > 1 && !passes_.empty()) return reduce_side_by_side(rows);
      for (const Index& row : rows) run_passes(row);
    });
  }

 private:
  struct Kept {
    graph::Value tensor;
    std::set<size_t> passes;
    loops::BufferId buffer;
  };

  // In a split row, a reduction's results pass from one kernel to the next through these.
  struct Handover {
    loops::BufferId partials, totals;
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
    // Results that do not wait for the last totals are stored on the way to them.
    pass_of_results_ = std::max<size_t>(passes_.size(), 1) - 1;
    for (const size_t i : point_results_)
      pass_of_results_ = std::max(pass_of_results_, ready_in_[k_.members.results[i]]);
  }

  void find_what_to_keep(int least_cost) {
    std::map<graph::Value, std::set<size_t>> needed_in;
    for (const size_t i : point_results_) needed_in[k_.members.results[i]].insert(pass_of_results_);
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
        keep(result, passes);
        passes = {*passes.begin()};
      }
      for (const graph::Value operand : op.operands)
        needed_in[operand].insert(passes.begin(), passes.end());
    }
    for (const graph::Value operand : k_.members.parameters) {
      if (needed_in[operand].size() > 1 && is_gathered(operand)) keep(operand, needed_in[operand]);
    }
  }

  // Whether the lanes take a row each, and read this operand's points an element at a time.
  bool is_gathered(graph::Value operand) const {
    const std::vector<Index> indices = reads_.indices_of(operand);
    if (plan_.rows.lanes() == 1 || indices.size() != 1 || is_per_row(indices[0])) return false;
    const auto level = std::ranges::max_element(plan_.rows.levels, {}, &plan::Nest::Level::lanes);
    const std::optional<Dim> stride =
        linearize(indices[0], k_.type_of(operand).shape).stride(axis(level->axes.back()));
    return stride != 0 && stride != 1;
  }

  void keep(graph::Value tensor, const std::set<size_t>& passes) {
    Shape row = pick(k_.fusion.domain, inner_);
    if (plan_.rows.lanes() > 1) row.emplace_back(plan_.rows.lanes());
    const std::string name = fmt::format("kept{}", kept_.size());
    kept_.push_front({tensor, passes, k_.scratch(name, k_.type_of(tensor).element, row)});
  }

  void exchange_kept(const Index& point, size_t pass) {
    Index place = pick(point, inner_);
    if (plan_.rows.lanes() > 1) place.push_back(k_.lanes() > 1 ? Dim(kLane) : 0);
    for (const auto& [tensor, passes, buffer] : kept_) {
      if (!passes.contains(pass)) continue;
      const Index index = apply_map(reads_.indices_of(tensor)[0], point);
      if (pass == *passes.begin()) {
        k_.store(buffer, place, k_.element(tensor, index));
      } else if (k_.definition(tensor) != nullptr) {
        k_.bind(tensor, k_.load(buffer, place));
      } else {
        k_.bind(tensor, index, k_.load(buffer, place));  // a Gather may read it elsewhere
      }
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
      if (pass == pass_of_results_) prefetch_results(ahead);
    } else if (plan_.prefetch == plan::RowsPlan::NextMatrix) {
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

  Index point_in(Index row, const Index& along) const {
    place(row, inner_, pick(along, inner_));
    return row;
  }

  void run_pass(const Index& row, const Dim& task, size_t pass, const PointBody& body = {}) {
    make_row_values(row, pass);
    run_task(k_, plan_.row, task, [&](const Index& along) {
      const Index point = point_in(row, along);
      exchange_kept(point, pass);
      prefetch(point, pass);
      if (body) body(point);
      if (pass == pass_of_results_) k_.store_results(point, point_results_);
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

  // One for each reduction of the pass.
  std::deque<Totals> start_totals(size_t pass, int lanes, const Dim& steps) {
    std::deque<Totals> totals;
    for (const Op* op : passes_[pass]) totals.emplace_back(k_, *op, lanes * k_.lanes(), steps);
    return totals;
  }

  void add_point(std::deque<Totals>& totals, size_t pass, const Index& point) {
    for (size_t i = 0; i < totals.size(); ++i) totals[i].add(index_of(*passes_[pass][i], point));
  }

  void reduce(std::deque<Totals>& totals, const Index& row, const Dim& task, size_t pass) {
    run_pass(row, task, pass, [&](const Index& point) { add_point(totals, pass, point); });
  }

  Values partials_of(Totals& totals) const {
    return plan_.row.lanes() > 1 ? totals.across_lanes() : totals.per_lane();
  }

  void bind_results(size_t pass, std::deque<Totals>& totals) {
    for (size_t i = 0; i < totals.size(); ++i) {
      const Values results = totals[i].finish(partials_of(totals[i]));
      for (size_t j = 0; j < results.size(); ++j) k_.bind(passes_[pass][i]->results[j], results[j]);
    }
  }

  void run_passes(const Index& row) {
    for (size_t pass = 0; pass < passes_.size(); ++pass) {
      std::deque<Totals> totals = start_totals(pass, plan_.row.lanes(), plan_.row.steps());
      reduce(totals, row, 0, pass);
      bind_results(pass, totals);
    }
    if (!point_results_.empty() && pass_of_results_ == passes_.size())
      run_pass(row, 0, passes_.size());
    k_.store_results(row, row_results_);
  }

  // Of a kernel with one pass, and a result for each row.
  void reduce_side_by_side(const std::vector<Index>& rows) {
    std::deque<std::deque<Totals>> totals;
    for (const Index& row : rows) {
      totals.push_back(start_totals(0, plan_.row.lanes(), plan_.row.steps()));
      make_row_values(row, 0);
    }
    run_nest(k_, plan_.row, rows[0], [&](const Index& along) {
      for (size_t i = 0; i < rows.size(); ++i) add_point(totals[i], 0, point_in(rows[i], along));
    });
    for (size_t i = 0; i < rows.size(); ++i) {
      bind_results(0, totals[i]);
      k_.store_results(rows[i], row_results_);
    }
  }

  void generate_phase() {
    const Shape rows = pick(k_.fusion.domain, plan_.rows.axes());
    for (const Op& op : k_.members.ops) {
      for (size_t i = 0; op.is<Reduce>() && i < op.results.size(); ++i) {
        const size_t number = handovers_.size();
        handovers_[op.results[i]] = {
            k_.temporary(fmt::format("partials{}", number), Totals::partial_type(k_, op, i),
                         join({plan_.parts()}, rows)),
            k_.temporary(fmt::format("totals{}", number), k_.type_of(op.results[i]).element, rows)};
      }
    }
    const auto pass = static_cast<size_t>(k_.phase / 2);
    if (k_.phase % 2 == 1)
      return run_in_parallel(k_, *plan_.merges, [&](const Index& row) { merge_parts(row, pass); });

    // Tiles follow the order of memory, as those of the kernels before and after do.
    const bool are_bands = plan_.rows.lanes() > 1;
    Shape tiles = {plan_.rows.tasks(), plan_.parts()};
    if (are_bands) std::ranges::reverse(tiles);
    Index tile = delinearize(k_.split_into_tiles(element_count(tiles)), tiles);
    if (are_bands) std::ranges::reverse(tile);
    const Dim first = tile[1] * plan_.tasks_in_part;
    const auto run = [&](const Dim& task) {
      run_task(k_, plan_.rows, tile[0],
               [&](const Index& row) { add_to_part(row, tile[1], task, pass); });
    };
    if (plan_.tasks_in_part == 1) return run(first);
    k_.loop(first, min(first + plan_.tasks_in_part, plan_.row.tasks()), run);
  }

  Index place_of(const Index& row) const { return pick(row, plan_.rows.axes()); }

  void bind_earlier_totals(const Index& row, size_t pass) {
    for (const auto& [tensor, handover] : handovers_) {
      if (ready_in_[tensor] <= pass) k_.bind(tensor, k_.load(handover.totals, place_of(row)));
    }
  }

  Values load_partials(const Op& reduce, const Dim& part, const Index& row) {
    Values partials;
    for (const graph::Value result : reduce.results)
      partials.push_back(k_.load(handovers_.at(result).partials, join({part}, place_of(row))));
    return partials;
  }

  void add_to_part(const Index& row, const Dim& part, const Dim& task, size_t pass) {
    bind_earlier_totals(row, pass);
    if (pass == passes_.size()) return run_pass(row, task, pass);
    std::deque<Totals> totals =
        start_totals(pass, plan_.row.lanes(), plan::steps_in_task(plan_.row));
    k_.guard({task - part * plan_.tasks_in_part - 1}, [&] {
      for (size_t i = 0; i < totals.size(); ++i)
        totals[i].merge(load_partials(*passes_[pass][i], part, row));
    });
    reduce(totals, row, task, pass);
    for (size_t i = 0; i < totals.size(); ++i) {
      const Values partials = partials_of(totals[i]);
      for (size_t j = 0; j < partials.size(); ++j) {
        k_.store(handovers_.at(passes_[pass][i]->results[j]).partials, join({part}, place_of(row)),
                 partials[j]);
      }
    }
  }

  void merge_parts(const Index& row, size_t pass) {
    bind_earlier_totals(row, pass);
    for (const Op* op : passes_[pass]) {
      Totals totals(k_, *op, k_.lanes(), plan_.parts());
      k_.loop(0, plan_.parts(),
              [&](const Dim& part) { totals.merge(load_partials(*op, part, row)); });
      const Values results = totals.finish(totals.per_lane());
      for (size_t i = 0; i < results.size(); ++i) {
        k_.bind(op->results[i], results[i]);
        k_.store(handovers_.at(op->results[i]).totals, place_of(row), results[i]);
      }
    }
    if (pass + 1 == passes_.size()) k_.store_results(row, row_results_);
  }

  Kernel& k_;
  const Axes& inner_;
  const AccessTracer reads_;
  plan::RowsPlan plan_;
  std::vector<size_t> row_results_, point_results_;
  std::vector<std::vector<const Op*>> passes_;
  std::unordered_map<graph::Value, size_t> ready_in_;  // the first pass that can use a value
  std::deque<Kept> kept_;                              // each after those that it is made from
  size_t pass_of_results_ = 0;                         // of those at each point
  std::map<graph::Value, Handover> handovers_;
};

}  // namespace

plan::Plan generate_rows(Kernel& k) {
  Rows rows(k);
  plan::RowsPlan plan = plan::plan_rows(rows.problem(), k.target);
  rows.generate(plan);
  return plan;
}

}  // namespace tenon::lower
