#include "lower/accesses.h"

#include <algorithm>

#include "graph/indexing.h"

namespace tenon::lower {

using namespace graph;

AccessTracer::AccessTracer(const Kernel& k, Shape domain, Axes inner)
    : k_(k), found_{std::move(domain), std::move(inner), k.facts(), k.target.vector_bytes} {}

void AccessTracer::read_results() {
  for (size_t i = 0; i < k_.members.results.size(); ++i)
    read(k_.members.results[i], k_.fusion.outputs[i]);
}

void AccessTracer::write(const Type& type, const Index& index) {
  found_.note_width(type.element);
  found_.positions.push_back({linearize(index, type.shape), true});
}

void AccessTracer::follow(graph::Value tensor, const Index& index, bool is_exact) {
  const Read read = {normalize(index, found_.domain, found_.facts), is_exact};
  std::vector<Read>& known = reads_[tensor];
  if (std::ranges::count(known, read) > 0) return;
  known.push_back(read);

  const Type& type = k_.type_of(tensor);
  if (!std::ranges::all_of(read.index, &Dim::is_constant)) found_.note_width(type.element);
  if (const Op* op = k_.definition(tensor)) return follow_operands(*op, read.index, is_exact);
  const Dim offset = linearize(type.stored_index(read.index), type.stored_shape());
  if (!offset.is_constant()) found_.positions.push_back({offset, false});
}

void AccessTracer::note_edges(const Dim& index, const Dim& size) {
  found_.edges.insert(found_.edges.end(), {index, size - 1 - index});
}

void AccessTracer::follow_operands(const Op& op, const Index& index, bool is_exact) {
  if (const auto* iota = op.as<Iota>()) found_.counters.push_back(apply_map(iota->value, index));
  found_.is_indirect |= op.is<Gather>();
  // What is the same at every point is made once, before the loops.
  if (op.is<Elementwise>() && !std::ranges::all_of(index, &Dim::is_constant)) {
    const int cost = info(op.as<Elementwise>()->op).cost;
    const auto is_narrow = [&](graph::Value x) { return k_.type_of(x).element.bits <= 32; };
    found_.arithmetic += cost;
    if (std::ranges::all_of(join(op.operands, op.results), is_narrow))
      found_.narrow_arithmetic += cost;
  }
  if (const auto* gather = op.as<Gather>())
    follow(op.operands[0], apply_map(gather->source, index), false);
  if (const auto* pad = op.as<Pad>()) {
    const Shape& inside = k_.type_of(op.operands[0]).shape;
    for (size_t a = 0; a < index.size(); ++a) {
      if (inside[a] == k_.type_of(op.results[0]).shape[a] && pad->low[a] == 0) continue;
      found_.counters.push_back(index[a]);
      if (pad->step[a] == 1) note_edges(index[a] - pad->low[a], inside[a]);
    }
    follow(op.operands[0], index, false);
  }
  if (const auto* joined = op.as<Concatenate>()) {
    found_.counters.push_back(index[joined->axis]);
    Index within = index;
    for (const graph::Value piece : op.operands) {
      follow(piece, within, false);
      const Dim& size = k_.type_of(piece).shape[joined->axis];
      if (2 * estimate(size) > estimate(k_.type_of(op.results[0]).shape[joined->axis]))
        note_edges(within[joined->axis], size);
      within[joined->axis] = within[joined->axis] - size;
    }
  }
  if (op.is<Reduce>()) {
    found_.arithmetic += static_cast<double>(op.regions[0].ops.size());
    const Index reduced =
        reduced_index(k_.source, op, index, pick(identity_map(found_.domain.size()), found_.inner));
    for (size_t i = 0; i < op.results.size(); ++i) follow(op.operands[i], reduced, is_exact);
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (const auto at = operand_index(k_.source, op, i, index))
      follow(op.operands[i], *at, is_exact);
  }
}

std::vector<Index> AccessTracer::indices_of(graph::Value tensor) const {
  std::vector<Index> indices;
  if (!reads_.contains(tensor)) return indices;
  for (const Read& read : reads_.at(tensor)) {
    if (read.is_exact) indices.push_back(read.index);
  }
  return indices;
}

plan::Accesses AccessTracer::accesses() const {
  plan::Accesses all = found_;
  for (const auto& [tensor, reads] : reads_) {
    const Op* op = k_.definition(tensor);
    if (reads.size() > 1 && (!op || op->is<Pad>())) all.stencils.push_back(indices_of(tensor));
  }
  return all;
}

}  // namespace tenon::lower
