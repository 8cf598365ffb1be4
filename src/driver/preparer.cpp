#include "driver/preparer.h"

#include "codegen/portable/portable_backend.h"
#include "driver/pipeline.h"
#include "graph/builder.h"

namespace tenon {
namespace {

using namespace graph;

// How many of the weight's axes count its matrix's rows.
int row_axes(const Type& type) {
  const bool has_panels = type.layout.kind != Layout::RowMajor;
  return has_panels ? type.layout.batch_rank + type.layout.row_rank : std::max(0, type.rank() - 1);
}

}  // namespace

uint32_t Preparer::add(const WeightInfo& weight) {
  const int split = row_axes(weight.type);
  const auto [known, is_new] =
      numbers_.try_emplace({weight.derivation->fingerprint, split}, numbers_.size());
  if (!is_new) return known->second;

  Function function = weight.derivation->function;
  Entry entry = {function.name = fmt::format("prepare_{}", known->second),
                 static_cast<FunctionId>(module_.functions.size())};
  Values parameters;
  const auto add_number = [&](const char* name) -> Dim {
    entry.sizes.push_back({module_.new_size(), name, static_cast<int>(entry.inputs.size())});
    entry.inputs.push_back({name, kI64});
    parameters.push_back(function.new_value({kI64}));
    return entry.sizes.back().symbol;
  };
  const Index first = {add_number("row"), add_number("column")};
  const Shape block = {add_number("rows"), add_number("columns")};
  for (const Value source : function.body.parameters) {
    entry.inputs.push_back({"source", function.type(source).element, function.type(source).shape});
  }
  function.body.parameters = join(parameters, function.body.parameters);

  const Shape& shape = weight.type.shape;
  const std::array<Shape, 2> groups = {
      {{shape.begin(), shape.begin() + split}, {shape.begin() + split, shape.end()}}};
  IndexMap element;
  for (int a = 0; a < 2; ++a) {
    element = join(element, delinearize(first[a] + axis(a), groups[a]));
    for (const Dim& bound : {first[a], block[a], element_count(groups[a]) - first[a] - block[a]}) {
      entry.checks.push_back({bound, "the block is outside the weight"});
    }
  }
  function.body.results = {
      Builder(function, function.body).view(function.body.results[0], block, element)};
  entry.results = {{"block", weight.type.element, block}};
  module_.functions.push_back(std::move(function));
  module_.entries.push_back(std::move(entry));
  return known->second;
}

// A stored intermediate would be as large as a source, and be made again for each block.
std::string compile_preparation(Module module) {
  const CompileOptions options = {.targets = {"portable"}, .strict = true};
  const std::vector<optimize::MemoryPlan> plans = run_passes(module, options, {.recomputes = true});
  CompiledVariant variant = lower_and_prove(module, plans, targets_of(options)[0]);
  variant.image = codegen::compile_portable(variant.lowered.program);
  return write_module(module, {variant});
}

}  // namespace tenon
