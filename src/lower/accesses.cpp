#include "lower/accesses.h"

#include <algorithm>

#include "graph/indexing.h"

namespace tenon::lower {

using namespace graph;

Accesses::Accesses(const Kernel& k, Shape domain, Axes inner)
    : k_(k), domain_(std::move(domain)), inner_(std::move(inner)), facts_(k.facts()) {}

void Accesses::note_width(ElementType element) {
  widest_bytes_ = std::max(widest_bytes_, static_cast<int>(accumulator_type(element).bytes()));
}

void Accesses::write(const Type& type, const Index& index) {
  note_width(type.element);
  positions_.push_back({linearize(index, type.shape), true});
}

void Accesses::follow(graph::Value tensor, const Index& index, bool is_exact) {
  const Read read = {normalize(index, domain_, facts_), is_exact};
  std::vector<Read>& known = reads_[tensor];
  if (std::ranges::count(known, read) > 0) return;
  known.push_back(read);

  const Type& type = k_.type_of(tensor);
  if (!std::ranges::all_of(read.index, &Dim::is_constant)) note_width(type.element);
  if (const Op* op = k_.definition(tensor)) return follow_operands(*op, read.index, is_exact);
  const Dim offset = linearize(type.stored_index(read.index), type.stored_shape());
  if (!offset.is_constant()) positions_.push_back({offset, false});
}

void Accesses::follow_operands(const Op& op, const Index& index, bool is_exact) {
  if (const auto* iota = op.as<Iota>()) counters_.push_back(apply_map(iota->value, index));
  if (const auto* elementwise = op.as<Elementwise>()) arithmetic_ += info(elementwise->op).cost;
  if (const auto* gather = op.as<Gather>())
    follow(op.operands[0], apply_map(gather->source, index), false);
  if (const auto* pad = op.as<Pad>()) {
    const Shape& inside = k_.type_of(op.operands[0]).shape;
    for (size_t a = 0; a < index.size(); ++a) {
      if (inside[a] != k_.type_of(op.results[0]).shape[a] || pad->low[a] != 0)
        counters_.push_back(index[a]);
    }
    follow(op.operands[0], index, false);
  }
  if (op.is<Reduce>()) {
    arithmetic_ += static_cast<double>(op.regions[0].ops.size());
    const Index reduced =
        reduced_index(k_.source, op, index, pick(identity_map(domain_.size()), inner_));
    for (size_t i = 0; i < op.results.size(); ++i) follow(op.operands[i], reduced, is_exact);
  }
  for (size_t i = 0; i < op.operands.size(); ++i) {
    if (const auto at = operand_index(k_.source, op, i, index))
      follow(op.operands[i], *at, is_exact);
  }
}

std::vector<Index> Accesses::indices_of(graph::Value tensor) const {
  std::vector<Index> indices;
  if (!reads_.contains(tensor)) return indices;
  for (const Read& read : reads_.at(tensor)) {
    if (read.is_exact) indices.push_back(read.index);
  }
  return indices;
}

double Accesses::vector_work(int along, double filled) const {
  Facts facts = facts_;
  facts.assume_in_range(kLane, 0, lanes());
  double work = arithmetic_;
  for (const auto& [offset, is_write] : positions_) {
    const Dim in_vector = offset.substitute(axis(along), Dim(axis(along)) * lanes() + kLane);
    const std::optional<Dim> stride = facts.simplify(in_vector).stride(kLane);
    const bool is_dense = stride == 0 || stride == 1 || stride == -1;
    const bool is_per_row = !inner_.empty() && !depends_on_any({offset}, inner_);
    const double cost = is_dense ? 1 : filled * (is_write ? 1.5 : 1) + 1;
    work += is_per_row ? cost / estimate_count(pick(domain_, inner_)) : cost;
  }
  return work / filled;
}

bool Accesses::is_transposed(int dense, int leaping) const {
  return std::ranges::any_of(positions_, [&](const Position& at) {
    const std::optional<Dim> leap = at.offset.stride(axis(leaping));
    return at.offset.stride(axis(dense)) == 1 && leap && std::abs(estimate(*leap)) >= kPanelWidth;
  });
}

int64_t Accesses::shared_reads(int along) const {
  int64_t shared = 0;
  for (const auto& [tensor, reads] : reads_) {
    const Op* op = k_.definition(tensor);
    if (op && !op->is<Pad>()) continue;
    for (const Read& read : reads) {
      if (!read.is_exact || !depends_on_any(read.index, {along})) continue;
      Read next = read;
      for (Dim& at : next.index) at = at.substitute(axis(along), Dim(axis(along)) + 1);
      shared += std::ranges::count(reads, next);
    }
  }
  return shared;
}

bool Accesses::continues(int outer, int inner, const Dim& size) const {
  const auto is_seamless = [&](const Dim& dim) {
    const std::optional<Dim> stride = dim.stride(axis(inner));
    return stride && dim.stride(axis(outer)) == *stride * size;
  };
  return std::ranges::all_of(positions_, is_seamless, &Position::offset) &&
         std::ranges::all_of(counters_, is_seamless);
}

}  // namespace tenon::lower
