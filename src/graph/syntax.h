// The text of each op's attributes, and of a module's declarations. The printer and the parser both
// follow these descriptions, which keeps them inverses. `text` is either of them:
//
//   keyword(K)       K
//   field(K, x)      K, which may be empty, and then x
//   optional(K, x)   the same, or nothing if x is empty; says which
//   repeated(K, xs)  a field for each
//   flag(K, x)       K if x is true
//
// An op that gains an attribute must list it here, or kernels that differ in it would be merged.
#pragma once

#include <array>
#include <concepts>
#include <type_traits>

#include "graph/graph.h"

namespace tenon::graph {

// By Layout::Kind, Scatter::OutOfRange, Fourier::Kind and LinearAlgebra::Routine.
inline constexpr std::array<std::string_view, 3> kLayoutNames = {"rows", "column_panels",
                                                                 "row_panels"};
inline constexpr std::array<std::string_view, 2> kOutOfRangeNames = {"clamp", "drop"};
inline constexpr std::array<std::string_view, 4> kFourierNames = {"forward", "inverse", "from_real",
                                                                  "to_real"};
inline constexpr std::array<std::string_view, 8> kRoutineNames = {
    "cholesky", "lu", "qr", "orthogonal", "solve", "tridiagonal", "eigenvalues", "singular_values"};

namespace syntax {

// The printer's is const, and the parser's is not.
template <typename T, typename... Kinds>
concept Is = (std::same_as<std::remove_const_t<T>, Kinds> || ...);

// Ops. These follow the operands.

template <typename Kind>
  requires std::is_empty_v<Kind> || Is<Kind, Elementwise>
void spell(auto&, Kind&) {}

void spell(auto& text, Is<Constant> auto& op) { text.field("", op.tensor); }
void spell(auto& text, Is<Weight> auto& op) { text.field("", op.id); }
void spell(auto& text, Is<Iota> auto& op) { text.field("", op.value); }
void spell(auto& text, Is<View> auto& op) { text.field("at", op.source); }
void spell(auto& text, Is<Concatenate, Sort> auto& op) { text.field("axis", op.axis); }
void spell(auto& text, Is<Reduce> auto& op) { text.field("axes", op.axes); }
void spell(auto& text, Is<Attention> auto& op) { text.flag("guarded", op.guards_nan); }
void spell(auto& text, Is<Fourier> auto& op) { text.field("", op.kind); }
void spell(auto& text, Is<Call> auto& op) { text.field("", op.callee); }
void spell(auto& text, Is<Assert> auto& op) { text.field("else", op.message); }
void spell(auto& text, Is<Case> auto& op) { text.optional("overwrites", op.overwrites); }

void spell(auto& text, Is<Pad> auto& op) {
  text.field("low", op.low);
  text.field("step", op.step);
}

void spell(auto& text, Is<Gather> auto& op) {
  text.field("at", op.source);
  text.repeated("start", op.starts);
}

void spell(auto& text, Is<Scatter> auto& op) {
  text.field("at", op.target);
  text.repeated("start", op.starts);
  text.field("", op.out_of_range);
}

void spell(auto& text, Is<Scan> auto& op) {
  text.field("axis", op.axis);
  text.flag("reverse", op.reverse);
}

void spell(auto& text, Is<Dot> auto& op) {
  if (text.optional("batch", op.lhs_batch)) text.field("x", op.rhs_batch);
  text.field("contracting", op.lhs_contracting);
  text.field("x", op.rhs_contracting);
  text.optional("lhs_bits", op.lhs_bits);
}

void spell(auto& text, Is<LinearAlgebra> auto& op) {
  text.field("", op.routine);
  text.flag("upper", op.is_upper);
  text.flag("unit", op.is_unit);
}

void spell(auto& text, Is<CustomCall> auto& op) {
  text.field("", op.target);
  text.optional("kernel", op.kernel);
  text.optional("sizes", op.sizes);
  text.optional("attributes", op.attributes);
  text.flag("effects", op.has_side_effects);
}

void spell(auto& text, Is<Fusion> auto& op) {
  text.field("domain", op.domain);
  text.optional("inner", op.inner);
  text.repeated("output", op.outputs);
  text.optional("overwrites", op.overwrites);
}

// Declarations. The first three follow a name and a type.

void spell(auto& text, Is<Global> auto& global) { text.optional("=", global.initial); }

void spell(auto& text, Is<WeightInfo> auto& weight) {
  text.flag("table", weight.is_table);
  text.optional("shards", weight.sharding);
  text.optional("=", weight.data);
  text.optional("from", weight.derivation);
}

void spell(auto& text, Is<Port> auto& port) {
  text.optional("key", port.weight_key);
  text.optional("donated_to", port.donated_to);
  text.optional("format", port.format);
  text.optional("shards", port.sharding);
}

void spell(auto& text, Is<SizeBinding> auto& size) {
  text.field("", size.symbol);
  text.field("", size.name);
  text.keyword("=");
  text.field("input", size.input);
  text.optional("axis", size.axis);
}

void spell(auto& text, Is<EntryCheck> auto& check) {
  text.field("", check.nonnegative);
  text.keyword(">=");
  text.keyword("0");
  text.optional("else", check.message);
  text.optional("with", check.details);
  text.flag("assumed", check.is_assumption);
}

void spell(auto& text, Is<Entry> auto& entry) {
  text.optional("reads", entry.reads);
  text.optional("writes", entry.writes);
  text.optional("next", entry.next);
  text.flag("assumes_shapes", entry.assumes_shapes);
}

}  // namespace syntax
}  // namespace tenon::graph
