// A model's inputs and outputs, as the ports of an entry.
#pragma once

#include "import/onnx/translator.h"
#include "tenon/compiler.h"

namespace tenon::onnx {

// The calls that one entry is for.
struct Calls {
  const std::map<std::string, int64_t>& dims;
  const std::vector<std::string>& overridden;  // inputs that are given, though they have a default
  const ExampleCall& example;                  // may be empty
  std::set<std::string_view> ignored;          // inputs whose sizes are tied to no others
};

// Those that the example overrides, in the model's order.
std::vector<std::string> overridden_inputs(const syntax::Graph& graph, const ExampleCall& example);

// See runtime/abi/overrides.h.
std::string name_with_overrides(std::string function, const std::vector<std::string>& overridden);

// Whether the example has the ranks and the fixed sizes of the inputs.
bool fits_declarations(const syntax::Graph& graph, const Calls& calls);

// Dimensions of one name share a symbol, unless they differ in the example. Tells the guide what
// each symbol is there.
graph::Entry declare_inputs(const syntax::Graph& graph, const Calls& calls,
                            const Location& location, graph::Module& module, Guide& guide);
// An input that declares no shape, and has none in the example.
const syntax::Declaration* input_of_unknown_rank(const syntax::Graph& graph, const Calls& calls);

std::vector<graph::Port> declare_results(const syntax::Graph& graph, const Exprs& results,
                                         const Translator& translator);
// For an entry that refuses every call.
Exprs placeholder_results(const syntax::Graph& graph, Builder& builder);

}  // namespace tenon::onnx
