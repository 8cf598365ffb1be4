#include "profile/work.h"

#include <algorithm>
#include <cmath>

#include "graph/indexing.h"
#include "graph/linear_algebra.h"

namespace tenon::profile {
namespace {

using namespace graph;

class Counter {
 public:
  Counter(const Function& function, const Measure& measure)
      : function_(function), measure_(measure) {}

  double bytes(Value tensor) const { return measure_(function_.type(tensor).stored_bytes()); }

  double flops(const Op& op) const {
    if (op.is<Dot>()) return 2 * elements(op.results[0]) * count(DotGeometry(function_, op).depth);
    if (op.is<Attention>()) {
      const Shape& values = function_.type(op.operands[2]).shape;
      return 2 * (elements(op.operands[0]) + elements(op.results[0])) *
             measure_(values[values.size() - 2]);
    }
    if (op.is<AttentionGradient>()) {
      return 2 * (3 * elements(op.operands[0]) + 2 * elements(op.operands[3])) *
             measure_(function_.type(op.operands[1]).shape[1]);
    }
    if (op.is<Winograd>()) {
      const Shape& u = function_.type(op.operands[1]).shape;
      const double growth = u[0] == 3 ? 2 : measure_(u[0]) / measure_(u[0] - 2);
      return 2 * elements(op.results[0]) * measure_(u[2]) * growth * growth;
    }
    if (op.is<WinogradGradient>())
      return 8 * elements(op.operands[1]) * measure_(function_.type(op.operands[0]).shape[3]);
    if (op.is<Fourier>())
      return 2.5 * elements(op.results[0]) * std::log2(elements(op.operands.back()));
    if (op.is<LinearAlgebra>()) return routine_flops(op);
    if (op.is<Reduce, Scan>()) return elements(op.operands[0]);
    const bool is_arithmetic =
        op.is<Elementwise>() && !op.is(ScalarOp::Convert) && !op.is(ScalarOp::Bitcast);
    return is_arithmetic ? elements(op.results[0]) * (op.is(ScalarOp::MultiplyAdd) ? 2 : 1) : 0;
  }

  // To leading order, and of square matrices.
  double routine_flops(const Op& op) const {
    const LinearAlgebra::Routine routine = op.as<LinearAlgebra>()->routine;
    const double side = measure_(function_.type(op.operands[0]).shape.back());
    return flops_per_cube(routine) * side * elements(op.operands[routine == LinearAlgebra::Solve]);
  }

  // Slices, lookups and updates in place touch only a part of a tensor.
  double share_read(const Block& members, Value parameter) const {
    double touched = std::ranges::count(members.results, parameter) > 0 ? elements(parameter) : 0;
    for (const Op& op : members.ops) {
      if (std::ranges::count(op.operands, parameter) == 0) continue;
      const bool selects = op.is<View, Gather>() && op.operands[0] == parameter;
      const bool updates = op.is<Scatter>() && op.operands[0] == parameter;
      touched += updates ? 0 : elements(selects ? op.results[0] : parameter);
    }
    return touched < elements(parameter) ? touched / elements(parameter) : 1;
  }

  double bytes_written(const Block& members, Value result) const {
    for (const Op& op : members.ops) {
      const auto found = std::ranges::find(op.results, result);
      if (op.is<Scatter>() && found != op.results.end())
        return bytes(op.operands[op.results.size() + (found - op.results.begin())]);
    }
    return bytes(result);
  }

 private:
  double count(const Shape& shape) const { return measure_(element_count(shape)); }
  double elements(Value tensor) const { return count(function_.type(tensor).shape); }

  const Function& function_;
  const Measure& measure_;
};

}  // namespace

void Work::add(const Work& more, size_t times) {
  flops += more.flops * static_cast<double>(times);
  weight_bytes += more.weight_bytes * static_cast<double>(times);
  other_bytes += more.other_bytes * static_cast<double>(times);
  for (const auto& [name, part] : more.narrow)
    narrow[name] = {part.factors, narrow[name].flops + part.flops * static_cast<double>(times)};
}

double count_flops(const Function& function, const Op& op, const Measure& measure) {
  return Counter(function, measure).flops(op);
}

Work count_work(const Function& function, const optimize::MemoryPlan& plan, const Op& op,
                const Measure& measure) {
  if (!op.is<Fusion, Copy>()) return {NAN, NAN, NAN};
  const Counter counter(function, measure);
  const Block copy = {op.operands, {}, op.operands};
  const Block& members = op.is<Copy>() ? copy : op.regions[0];
  Work work;
  for (const Op& member : members.ops) work.flops += counter.flops(member);
  for (const Value result : members.results)
    work.other_bytes += counter.bytes_written(members, result);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const Value operand = op.operands[i];
    const bool is_weight =
        plan.buffers[*plan.buffer_of[operand]].kind == optimize::PlannedBuffer::Weight;
    (is_weight ? work.weight_bytes : work.other_bytes) +=
        counter.bytes(operand) * counter.share_read(members, members.parameters[i]);
  }
  return work;
}

}  // namespace tenon::profile
