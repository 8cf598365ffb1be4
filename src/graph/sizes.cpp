#include "graph/sizes.h"

namespace tenon::graph {
namespace {

// `Kind` is OpKind, const or not.
template <typename Kind>
void for_each_dim(Kind& kind, const auto& visit) {
  std::visit(
      [&](auto& op) {
        const auto each = [&](auto& dims) {
          for (auto& dim : dims) visit(dim);
        };
        if constexpr (requires { op.value; }) visit(op.value);
        if constexpr (requires { op.source; }) each(op.source);
        if constexpr (requires { op.low; }) each(op.low), each(op.step);
        if constexpr (requires { op.sizes; }) each(op.sizes);
        if constexpr (requires { op.out_of_range; }) each(op.target);
        if constexpr (requires { op.starts; }) {
          for (auto& start : op.starts) visit(start.limit);
        }
      },
      kind);
}

void change_dims(Block& block, const std::function<Dim(const Dim&)>& change) {
  for (Op& op : block.ops) {
    for_each_dim(op.kind, [&](Dim& dim) { dim = change(dim); });
    for (Block& region : op.regions) change_dims(region, change);
  }
}

}  // namespace

std::set<Symbol> sizes_in(const Function& function, const Op& op) {
  std::set<Symbol> sizes;
  const auto note = [&](const Dim& dim) {
    for (const Symbol symbol : dim.symbols()) {
      if (symbol.kind == Symbol::Size) sizes.insert(symbol);
    }
  };
  const auto note_op = [&](const Op& each) {
    for_each_dim(each.kind, note);
    for (const Value result : each.results) {
      for (const Dim& size : function.type(result).shape) note(size);
    }
  };
  note_op(op);
  for (const Block& region : op.regions) for_each_op(region, note_op);
  return sizes;
}

void change_dims(Function& function, const std::function<Dim(const Dim&)>& change) {
  for (Type& type : function.types) {
    for (Dim& size : type.shape) size = change(size);
  }
  change_dims(function.body, change);
}

}  // namespace tenon::graph
