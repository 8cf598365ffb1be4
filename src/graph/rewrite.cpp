#include "graph/rewrite.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "graph/dead_code.h"
#include "support/hash.h"

namespace tenon::graph {
namespace {

size_t hash_of(const Function& function, const Op& op) {
  size_t hash = op.kind.index();
  const auto add_dims = [&](const std::vector<Dim>& dims) {
    for (const Dim& dim : dims) hash = hash_combine(hash, dim.hash());
  };
  for (const Value operand : op.operands) hash = hash_combine(hash, static_cast<size_t>(operand));
  for (const Value result : op.results) add_dims(function.type(result).shape);
  if (const auto* constant = op.as<Constant>()) hash = hash_combine(hash, constant->tensor->hash());
  if (const auto* weight = op.as<Weight>()) add_dims({static_cast<uint32_t>(weight->id)});
  if (const auto* iota = op.as<Iota>()) add_dims({iota->value});
  if (const auto* view = op.as<View>()) add_dims(view->source);
  return hash;
}

// Of regions, only the plain combiners are compared.
bool are_equal(const Function& function, const Op& a, const Op& b) {
  const auto type = [&](Value value) -> const Type& { return function.type(value); };
  const auto same_region = [](const Block& x, const Block& y) {
    return sole_operation(x) && sole_operation(x) == sole_operation(y) &&
           (x.ops[0].operands == x.parameters) == (y.ops[0].operands == y.parameters);
  };
  return a.operands == b.operands && std::ranges::equal(a.results, b.results, {}, type, type) &&
         a.kind == b.kind && std::ranges::equal(a.regions, b.regions, same_region);
}

}  // namespace

std::optional<Value> Rewriter::splat_source(Value value) const {
  if (shape(value).empty()) return value;
  const Op* view = definition_as<View>(value);
  if (view && view->as<View>()->source.empty()) return view->operands[0];
  return std::nullopt;
}

std::optional<Scalar> Rewriter::splat_constant(Value value) const {
  const std::optional<Value> source = splat_source(value);
  const Op* constant = source ? definition_as<Constant>(*source) : nullptr;
  if (!constant) return std::nullopt;
  return constant->as<Constant>()->tensor->at(0);
}

void Rewriter::resolve(Values& values) const {
  for (Value& value : values) {
    while (const std::optional<Value> meaning = aliases_[value]) value = *meaning;
  }
}

const Op* Rewriter::find_equal(const Op& op, size_t hash) {
  for (const OpsByHash& scope : scopes_) {
    for (auto [entry, end] = scope.equal_range(hash); entry != end; ++entry) {
      if (are_equal(function(), *entry->second, op)) return entry->second;
    }
  }
  return nullptr;
}

void Rewriter::rewrite_regions(Op& op) {
  // A scalar region keeps its own constants, and so stays closed if it was.
  std::vector<OpsByHash> hidden;
  if (has_scalar_regions(op)) hidden.swap(scopes_);
  for (Block& region : op.regions) rewrite_block(region);
  if (has_scalar_regions(op)) hidden.swap(scopes_);
}

void Rewriter::rewrite_block(Block& block) {
  std::vector<Op> pending;  // the next op is last
  const auto schedule = [&](std::vector<Op>& ops) {
    std::ranges::move(std::views::reverse(ops), std::back_inserter(pending));
    ops.clear();
  };
  schedule(block.ops);
  std::deque<Op> kept;
  scopes_.emplace_back();
  while (!pending.empty()) {
    Op op = std::move(pending.back());
    pending.pop_back();
    resolve(op.operands);
    rewrite_regions(op);

    location = op.location;
    Replacement replacement = rule_(*this, op);
    if (replacement) schedule(built_.ops);
    built_.ops.clear();
    const size_t hash = replacement ? 0 : hash_of(function(), op);
    if (const Op* equal = replacement ? nullptr : find_equal(op, hash))
      replacement = equal->results;
    if (replacement) {
      for (size_t i = 0; i < op.results.size(); ++i) alias(op.results[i], replacement->at(i));
      continue;
    }
    kept.push_back(std::move(op));
    scopes_.back().emplace(hash, &kept.back());
    for (const Value result : kept.back().results) definitions_[result] = &kept.back();
  }
  scopes_.pop_back();
  resolve(block.results);
  for (Op& op : kept) {
    for (const Value result : op.results) definitions_[result] = nullptr;
    block.ops.push_back(std::move(op));
  }
}

void rewrite(Function& function, const Rule& rule) {
  Block built;
  Rewriter(function, rule, built).rewrite_block(function.body);
  remove_dead_code(function);
}

}  // namespace tenon::graph
