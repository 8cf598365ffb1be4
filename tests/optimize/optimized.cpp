#include "tests/optimize/optimized.h"

#include <algorithm>
#include <utility>

#include "graph/parser.h"
#include "graph/verifier.h"
#include "reference/evaluator.h"
#include "reference/positions.h"
#include "tests/programs/program.h"

namespace tenon::testing {
namespace {

constexpr int64_t kExampleSize = 7;

// A weight from the user's files is drawn by its name, so that it is the same after every pass.
Tensor contents_of(const graph::Module& module, const graph::WeightInfo& weight) {
  if (!weight.derivation) {
    Random random(std::hash<std::string>()(weight.name));
    return random.tensor(weight.type.element, *static_shape(weight.type.shape));
  }
  graph::Entry entry = {.results = {{"", weight.type.element, weight.type.shape}}};
  std::vector<Tensor> sources;
  for (const graph::WeightId id : weight.derivation->sources) {
    const graph::WeightInfo& source = module.weights[static_cast<size_t>(id)];
    entry.inputs.push_back({"", source.type.element, source.type.shape});
    sources.push_back(contents_of(module, source));
  }
  const graph::Module recipe = {.functions = {weight.derivation->function}};
  return reference::Evaluator(recipe).call(entry, std::move(sources))[0];
}

std::vector<Tensor> answer_of(const graph::Module& module, const std::vector<Tensor>& inputs) {
  const auto weights = [&](const graph::WeightInfo& weight) { return contents_of(module, weight); };
  return reference::Evaluator(module, weights).call(module.entries[0], inputs);
}

// Equal text would not show an attribute that the printer leaves out.
std::vector<graph::OpKind> attributes_of(const graph::Module& module) {
  std::vector<graph::OpKind> kinds;
  for (const graph::Function& function : module.functions)
    for_each_op(function.body, [&](const graph::Op& op) { kinds.push_back(op.kind); });
  return kinds;
}

std::optional<std::string> find_fault(const graph::Module& module, const std::string& text,
                                      const diff::Example& example) {
  const graph::Module parsed = graph::parse(text);
  if (to_string(parsed, kExactText) != text || attributes_of(parsed) != attributes_of(module))
    return "the text reads back as another module";
  if (example.expected.empty()) return std::nullopt;
  return diff::find_difference(answer_of(parsed, example.inputs), example.expected);
}

}  // namespace

Passes& Passes::through(std::string_view last) {
  for (const GraphPass& pass : graph_passes(options, tradeoffs)) {
    if (pass.is_enabled) names.emplace_back(pass.name);
    if (pass.is_enabled && pass.name == last) return *this;
  }
  if (last != "plan_memory") fail({}, "no pass {} runs with these options", last);
  names.emplace_back(last);
  return *this;
}

diff::Example example_of(graph::Module module) {
  const reference::Sizes sizes(std::vector(module.size_count, kExampleSize));
  Random random(0);
  std::vector<Tensor> inputs;
  for (const graph::Port& port : module.entries[0].inputs)
    inputs.push_back(random.tensor(port.element, sizes(port.shape)));
  for (const graph::SizeBinding& size : module.entries[0].sizes) {
    Tensor& input = inputs[size.input];
    if (!size.axis) input.set(0, Scalar::from_int(input.element(), kExampleSize));
  }
  // The reference has no host functions here, so such a case is judged by its text alone.
  const auto calls_host = [](const graph::OpKind& kind) {
    return std::holds_alternative<graph::CustomCall>(kind);
  };
  std::vector<Tensor> expected;
  if (std::ranges::none_of(attributes_of(module), calls_host)) expected = answer_of(module, inputs);
  return {std::move(module), std::move(inputs), std::move(expected)};
}

Optimized::Optimized(const diff::Example& example, const Passes& passes) : module_(example.module) {
  std::string text;
  for (const std::string& name : join({"import"}, passes.names)) {
    try {
      if (!text.empty()) run(name, passes);
      // Most passes find nothing to do in most programs, and the reference is slow.
      const std::string before = std::exchange(text, to_string(module_, kExactText));
      if (const auto fault = text == before ? std::nullopt : find_fault(module_, text, example)) {
        ADD_FAILURE() << "after " << name << ", " << *fault << "\n" << before << text;
        return;
      }
    } catch (const std::exception& bug) {
      ADD_FAILURE() << "in " << name << ": " << bug.what();
      return;
    }
  }
}

void Optimized::run(std::string_view name, const Passes& passes) {
  const std::vector<GraphPass> known = graph_passes(passes.options, passes.tradeoffs);
  const auto pass = std::ranges::find(known, name, &GraphPass::name);
  if (name == "plan_memory") {
    plans_ = optimize::plan_memory(module_);
  } else if (pass != known.end() && pass->is_enabled) {
    pass->run(module_);
  } else {
    fail({}, "no such pass runs with these options");
  }
  graph::verify(module_);
  for (size_t f = 0; f < plans_.size(); ++f) verify_memory_plan(module_.functions[f], plans_[f]);
}

const optimize::MemoryPlan& Optimized::plan() const {
  return plans_.at(static_cast<size_t>(module_.entries[0].function));
}

int Optimized::count(std::string_view name) const {
  int total = 0;
  for_each_op(main().body, [&](const graph::Op& op) { total += op.name() == name; });
  return total;
}

}  // namespace tenon::testing
