#include "driver/peak_memory.h"

#include <map>
#include <numeric>

#include "graph/indexing.h"

namespace tenon {

using optimize::PlannedBuffer;

PeakMemory estimate_peak(const graph::Module& module,
                         const std::vector<optimize::MemoryPlan>& plans, CallSize call) {
  const auto estimate = [&](const Dim& size) {
    return call == CallSize::Typical ? graph::estimate(size) : graph::estimate_at(size, 1);
  };
  std::map<uint32_t, double> weights;
  std::vector<PeakMemory> by_function(plans.size());
  for (size_t f = 0; f < plans.size(); ++f) {
    std::vector<double> slots(plans[f].slot_count);
    for (const PlannedBuffer& buffer : plans[f].buffers) {
      const double bytes = estimate(buffer.type.stored_bytes());
      if (buffer.kind == PlannedBuffer::Weight) {
        weights[buffer.index] = bytes;
      } else if (buffer.kind == PlannedBuffer::Arena) {
        slots[buffer.index] = std::max(slots[buffer.index], bytes);
      } else if (buffer.kind != PlannedBuffer::Stack) {
        by_function[f].ports += bytes;
      }
    }
    by_function[f].arena = std::reduce(slots.begin(), slots.end());
    graph::for_each_op(module.functions[f].body, [&](const graph::Op& op) {
      if (op.is<graph::Call>())
        by_function[f].arena +=
            by_function[static_cast<size_t>(op.as<graph::Call>()->callee)].arena;
    });
  }
  PeakMemory peak;
  for (const graph::Entry& entry : module.entries) {
    PeakMemory own = by_function[static_cast<size_t>(entry.function)];
    for (const graph::Port& input : entry.inputs) {
      if (input.donated_to)
        own.ports -= estimate(element_count(input.shape) * input.element.bytes());
    }
    if (own.ports + own.arena > peak.ports + peak.arena) peak = own;
  }
  for (const auto& [id, bytes] : weights) peak.weights += bytes;
  return peak;
}

double upper_bound_of_peak(const graph::Module& module) {
  double bytes = 0;
  for (const graph::Function& function : module.functions) {
    for (const graph::Type& type : function.types)
      bytes += graph::estimate_count(type.shape) * static_cast<double>(type.element.bytes());
  }
  return bytes;
}

}  // namespace tenon
