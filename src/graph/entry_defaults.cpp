#include "graph/entry_defaults.h"

#include <set>

#include "graph/sizes.h"

namespace tenon::graph {
namespace {

// The globals come last.
std::vector<Port> ports_of(const Function& function, const Values& values, size_t globals) {
  std::vector<Port> ports;
  for (size_t k = 0; k + globals < values.size(); ++k)
    ports.push_back({"", function.type(values[k]).element, function.type(values[k]).shape});
  return ports;
}

std::set<Symbol> sizes_to_bind(const Entry& entry, const Function& function) {
  std::set<Symbol> sizes;
  for (const Op& op : function.body.ops) sizes.merge(sizes_in(function, op));
  for (const Port& input : entry.inputs) {
    for (const Dim& size : input.shape) {
      for (const Symbol symbol : size.symbols()) sizes.insert(symbol);
    }
  }
  return sizes;
}

void bind_sizes_to_axes(Entry& entry, const Function& function, const Location& location) {
  std::set<Symbol> unbound = sizes_to_bind(entry, function);
  for (int input = 0; input < entry.inputs.size(); ++input) {
    const Shape& shape = entry.inputs[input].shape;
    for (int a = 0; a < shape.size(); ++a) {
      const std::optional<Symbol> symbol = shape[a].symbol();
      if (symbol && unbound.erase(*symbol) > 0)
        entry.sizes.push_back({*symbol, to_string(*symbol), input, a});
    }
  }
  if (unbound.empty()) return;
  fail(location, "{} is no input's dimension, so an entry must say where it comes from",
       to_string(*unbound.begin()));
}

}  // namespace

void complete_entry(Entry& entry, const Function& function, const Location& location) {
  const size_t globals = entry.globals.size();
  if (entry.inputs.empty()) entry.inputs = ports_of(function, function.body.parameters, globals);
  if (entry.results.empty()) entry.results = ports_of(function, function.body.results, globals);
  if (entry.sizes.empty()) bind_sizes_to_axes(entry, function, location);
}

}  // namespace tenon::graph
