#include "kernel/node.h"

#include <algorithm>
#include <atomic>
#include <unordered_set>

namespace tenon::kernel {
namespace {

// Emitters recurse, on a large stack.
constexpr int kMostDepth = 20'000;

// What is evaluated, in the same scope, whenever x is.
void gather_certain(const Expr& x, Exprs& certain, std::unordered_set<const Node*>& seen) {
  if (!seen.insert(x.get()).second || x->op == Op::Fold || x->op == Op::Text || x->op == Op::Whole)
    return;
  const bool has_inner_scope = x->op == Op::Let || (x->op == Op::Select && x->is_lazy);
  for (const Expr& operand : std::span(x->operands).first(has_inner_scope ? 1 : x->operands.size()))
    gather_certain(operand, certain, seen);
  certain.push_back(x);
}

}  // namespace

ArrayRef make_array(std::string name, Type type, Shape shape, std::weak_ptr<TensorState> handle,
                    uint64_t first_version) {
  static std::atomic<uint64_t> count = 0;
  return std::make_shared<const Array>(Array{++count, std::move(name), std::move(type),
                                             std::move(shape), std::move(handle), first_version});
}

// A long chain of nodes, and of the stages that they keep alive, must not unwind on the stack.
void Node::destroy(const Node* node) {
  thread_local std::vector<const Node*>* pending = nullptr;
  if (pending != nullptr) return pending->push_back(node);
  std::vector<const Node*> queue = {node};
  for (pending = &queue; !queue.empty();) {
    const Node* next = queue.back();
    queue.pop_back();
    delete next;
  }
  pending = nullptr;
}

Expr make_node(Node node) {
  if (!node.range.fits(node.type)) node.range = Range(node.type);
  node.free.clear();
  node.depth = 1;
  node.calls_host = node.op == Op::Call && node.text != kTraceFunction;
  node.is_risky =
      node.op == Op::Call || node.op == Op::Pick || (node.op == Op::Let && !node.text.empty());
  for (const Dim& dim : node.dims) node.free = join(std::move(node.free), dim.symbols());
  for (const Expr& operand : node.operands) {
    node.free = join(std::move(node.free), operand->free);
    node.depth = std::max(node.depth, operand->depth + 1);
    node.calls_host |= operand->calls_host;
    node.is_risky |= operand->is_risky;
    node.is_unproved |= operand->is_unproved && node.op != Op::Select;
  }
  std::ranges::sort(node.free);
  node.free.erase(std::unique(node.free.begin(), node.free.end()), node.free.end());
  for (const Symbol symbol : node.bound) std::erase(node.free, symbol);
  if (node.depth > kMostDepth) {
    fail({}, "an expression is nested more than {} deep; use a reduction, or more stages",
         kMostDepth);
  }
  return Expr(std::shared_ptr<const Node>(new Node(std::move(node)), Node::destroy));
}

Expr index_expr(const Dim& dim, const Type& type, const Range& range) {
  return make_node({.op = Op::Index,
                    .type = type,
                    .dims = {dim},
                    .range = dim.is_constant() ? Range(dim.offset(), dim.offset()) : range});
}

Expr symbol_expr(Symbol symbol) {
  const Interval values = facts_from(declared_ranges({symbol})).interval(symbol);
  return index_expr(symbol, info(symbol).type, {values.low, std::max(values.low, values.high)});
}

Axis axis_of(Symbol symbol) { return {symbol_expr(symbol), symbol.index}; }

Expr holds(const Dim& condition) {
  return make_node({.op = Op::Holds, .type = Bool(), .dims = {condition}});
}

Expr load(ArrayRef array, Index index, std::shared_ptr<const Definition> source) {
  return make_node({.op = Op::Load,
                    .type = array->type,
                    .dims = std::move(index),
                    .array = std::move(array),
                    .source = std::move(source)});
}

const Node& innermost(const Expr& place) {
  return place->op == Op::Let ? innermost(place->operands[1]) : *place.get();
}

Exprs in_order(const Exprs& roots) {
  Exprs order;
  std::unordered_set<const Node*> seen;
  std::vector<std::pair<const Expr*, size_t>> path;
  const auto enter = [&](const Expr& x) {
    if (seen.insert(x.get()).second) path.emplace_back(&x, 0);
  };
  for (const Expr& root : roots) {
    for (enter(root); !path.empty();) {
      const Expr& x = *path.back().first;
      if (const size_t next = path.back().second++; next < x->operands.size()) {
        enter(x->operands[next]);
      } else {
        order.push_back(x);
        path.pop_back();
      }
    }
  }
  return order;
}

Exprs rewrite(const Exprs& roots, const Rule& rule) {
  std::unordered_map<const Node*, Expr> images;
  for (const Expr& old : in_order(roots)) {
    Node node = *old.get();
    bool is_changed = false;
    for (Expr& operand : node.operands) {
      const Expr& image = images.at(operand.get());
      is_changed |= image.get() != operand.get();
      operand = image;
    }
    const std::optional<Expr> replacement = rule(old, node);
    images.emplace(old.get(), replacement  ? *replacement
                              : is_changed ? make_node(std::move(node))
                                           : old);
  }
  Exprs results;
  for (const Expr& root : roots) results.push_back(images.at(root.get()));
  return results;
}

Exprs substitute(const Exprs& roots, const Substitution& values) {
  return rewrite(roots, [&](const Expr&, const Node& node) -> std::optional<Expr> {
    if (node.dims.empty()) return std::nullopt;
    Node changed = node;
    changed.dims = substitute(node.dims, values);
    for (Symbol& symbol : changed.bound) symbol = substitute(symbol, values).symbol().value();
    return make_node(std::move(changed));
  });
}

Exprs certain_in_both(const Expr& a, const Expr& b) {
  Exprs in_a, in_b;
  std::unordered_set<const Node*> seen_in_a, seen_in_b;
  gather_certain(a, in_a, seen_in_a);
  gather_certain(b, in_b, seen_in_b);
  std::erase_if(in_a, [&](const Expr& x) { return !seen_in_b.contains(x.get()); });
  return in_a;
}

Exprs accesses_of(const Exprs& roots, uint64_t array) {
  Exprs found = in_order(roots);
  std::erase_if(found, [&](const Expr& x) { return !x->array || x->array->id != array; });
  return found;
}

}  // namespace tenon::kernel
