#include "optimize/memory/read_from_results.h"

#include <map>
#include <utility>

#include "graph/analysis.h"
#include "graph/builder.h"
#include "graph/dead_code.h"
#include "graph/indexing.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// For each tensor that only one product and one reshaped result read: that result's number.
std::map<Value, size_t> find_returned_factors(const Function& function) {
  const ValueMap<const Op*> definitions = find_definitions(function.body);
  const ValueMap<int> uses = count_uses(function.body);
  ValueMap<bool> is_factor;
  for (const Op& op : function.body.ops) {
    if (op.is<Dot>()) is_factor[op.operands[0]] = true;
  }
  std::map<Value, size_t> found;
  for (size_t number = 0; number < function.body.results.size(); ++number) {
    const Value result = function.body.results[number];
    const Op* view = definitions[result];
    if (!view || !view->is<View>() || uses[result] != 1) continue;
    const Value x = view->operands[0];
    const Shape &from = function.type(x).shape, &to = function.type(result).shape;
    if (is_factor[x] && uses[x] == 2 && definitions[x] && definitions[x]->is<Elementwise>() &&
        element_count(from) == element_count(to) &&
        linearize(view->as<View>()->source, from) == linearize(own_index(to), to))
      found.emplace(x, number);
  }
  return found;
}

}  // namespace

void read_from_results(Module& module) {
  for (Function& function : module.functions) {
    const std::map<Value, size_t> returned = find_returned_factors(function);
    if (returned.empty()) continue;
    Builder b(function, function.body);
    for (Op& op : std::exchange(function.body.ops, {})) {
      const auto factor = op.is<Dot>() ? returned.find(op.operands[0]) : returned.end();
      if (factor != returned.end()) {
        Value& result = function.body.results[factor->second];
        b.location = op.location;
        result = b.append_one(Copy{}, {b.reshape(factor->first, b.shape(result))}, b.type(result));
        op.operands[0] = b.reshape(result, b.shape(factor->first));
      }
      function.body.ops.push_back(std::move(op));
    }
    remove_dead_code(function);
  }
}

}  // namespace tenon::optimize
