#include "import/common/control_flow.h"

#include "import/common/creation.h"

namespace tenon::importing {

Exprs iterate(Builder& builder, const Exprs& initial,
              const std::function<Expr(Expr counter, const Exprs& state)>& goes_on,
              const Step& step) {
  const Exprs start = join(initial, {full(builder, {}, 0, kI64)});
  const auto region = [&](const Step& body) {
    return builder.region(types_of(start), [&](const Values& parameters) {
      return values_of(body({builder, parameters.back()},
                            exprs_of(builder, {parameters.begin(), parameters.end() - 1})));
    });
  };
  std::vector<graph::Block> regions;
  regions.push_back(region([&](Expr i, const Exprs& state) { return Exprs{goes_on(i, state)}; }));
  regions.push_back(
      region([&](Expr i, const Exprs& state) { return join(step(i, state), {i + 1}); }));
  return exprs_of(builder, builder.append(graph::While{}, values_of(start), types_of(start),
                                          std::move(regions)));
}

Exprs repeat(Builder& builder, const Dim& count, const Exprs& initial, const Step& step) {
  if (count == 0) return initial;
  Exprs state =
      iterate(builder, initial, [&](Expr i, const Exprs&) { return i < number(i, count); }, step);
  state.pop_back();
  return state;
}

Exprs branch(Expr condition, const std::function<Exprs(bool holds)>& side) {
  Builder& builder = condition.builder();
  std::vector<graph::Block> regions;
  for (const bool holds : {false, true})
    regions.push_back(builder.region({}, [&](const Values&) { return values_of(side(holds)); }));
  const std::vector<graph::Type> types = types_of(exprs_of(builder, regions[0].results));
  return exprs_of(builder, builder.append(graph::Case{}, {condition.to(kI32).value()}, types,
                                          std::move(regions)));
}

}  // namespace tenon::importing
