#include "driver/take_shards.h"

#include <algorithm>
#include <utility>

#include "graph/ranks.h"

namespace tenon {

void take_shards(graph::Module& module) {
  using namespace graph;
  for (Entry& entry : module.entries) {
    if (std::ranges::none_of(entry.inputs, [](auto& port) { return port.sharding.has_value(); }))
      continue;
    const Function& inner = module.function(entry.function);
    Function outer = {.name = entry.name};
    Builder b(outer, outer.body);
    Values arguments;
    for (size_t i = 0; i < inner.body.parameters.size(); ++i) {
      Type type = inner.type(inner.body.parameters[i]);
      std::optional<Sharding> sharding;
      if (i < entry.inputs.size() && entry.inputs[i].sharding) {
        sharding = std::exchange(entry.inputs[i].sharding, {});
        std::ranges::copy(entry.inputs[i].shape, type.shape.begin());
        b.location = entry.inputs[i].location;
      }
      const Value whole = outer.body.parameters.emplace_back(outer.new_value(type));
      arguments.push_back(sharding ? take_own_shard(b, whole, *sharding) : whole);
    }
    std::vector<Type> results;
    for (const Value result : inner.body.results) results.push_back(inner.type(result));
    outer.body.results = b.append(Call{entry.function}, arguments, results);
    entry.function = static_cast<FunctionId>(module.functions.size());
    module.functions.push_back(std::move(outer));
  }
}

}  // namespace tenon
