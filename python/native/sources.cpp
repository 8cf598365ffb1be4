#include "sources.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "embed/specializer.h"
#include "embed/weights.h"
#include "files.h"
#include "weights.h"

namespace tenon::python {
namespace {

template <typename Value>
std::map<std::string, Value> map_of(const ByName<Value>& items) {
  std::map<std::string, Value> map;
  for (const auto& [name, value] : items) map.emplace(view(name), value);
  return map;
}

template <typename Value>
ByName<Value> items_of(const std::map<std::string, Value>& map) {
  ByName<Value> items;
  for (const auto& [name, value] : map) items.emplace_back(to_bytes(name), value);
  return items;
}

void make_options(CompileOptions* self, const Weights& weights,
                  std::vector<CallTarget> call_targets, std::vector<std::string> targets,
                  bool strict, std::string max_isa, Quantization quantization,
                  uint64_t memory_limit, bool runs_here, bool debug_info, bool large_winograd,
                  const ByName<int64_t>& dims, bool allow_stubs, Precision precision) {
  CompileOptions options = {.targets = std::move(targets),
                            .weights = available_weights(weights.get()),
                            .strict = strict,
                            .max_isa = std::move(max_isa),
                            .quantization = quantization,
                            .memory_limit = memory_limit,
                            .call_targets = std::move(call_targets),
                            .debug_info = debug_info,
                            .large_winograd = large_winograd,
                            .dims = map_of(dims),
                            .allow_stubs = allow_stubs,
                            .precision = precision};
  if (runs_here) fit_to_this_machine(options, weights.get());
  new (self) CompileOptions(std::move(options));
}

// What a pickle holds as it is. The cache is each process's own.
auto plain_fields(auto& options) {
  return std::tie(options.targets, options.strict, options.max_isa, options.quantization,
                  options.memory_limit, options.weight_memory, options.debug_info,
                  options.large_winograd, options.allow_stubs, options.limits_typical_call,
                  options.precision);
}

using PickledOptions =
    std::tuple<std::tuple<std::vector<std::string>, bool, std::string, Quantization, uint64_t,
                          uint64_t, bool, bool, bool, bool, Precision>,
               ByName<std::pair<std::string, std::vector<int64_t>>>, std::vector<nb::bytes>,
               ByName<int64_t>>;

PickledOptions pickle_options(const CompileOptions& options) {
  PickledOptions state;
  auto& [fields, weights, callees, dims] = state;
  fields = plain_fields(options);
  for (const AvailableWeight& weight : options.weights)
    weights.push_back({to_bytes(weight.name), {weight.dtype, weight.shape}});
  // A program that calls a kernel then fails to compile, and names it.
  for (const CallTarget& callee : options.call_targets) {
    if (!callee.kernel) callees.push_back(to_bytes(callee.name));
  }
  dims = items_of(options.dims);
  return state;
}

void unpickle_options(CompileOptions& self, const PickledOptions& state) {
  const auto& [fields, weights, callees, dims] = state;
  CompileOptions options = {.dims = map_of(dims)};
  plain_fields(options) = fields;
  for (const auto& [name, type] : weights)
    options.weights.push_back({std::string(view(name)), type.first, type.second});
  for (const nb::bytes& name : callees) options.call_targets.push_back({std::string(view(name))});
  new (&self) CompileOptions(std::move(options));
}

}  // namespace

std::vector<ProgramSource> sources_of(const std::vector<Program>& programs) {
  std::vector<ProgramSource> sources;
  for (const auto& [file_name, contents, function_name, examples] : programs) {
    sources.push_back({std::string(view(file_name)), std::string(view(contents)), function_name});
    for (const auto& [shapes, sizes] : examples)
      sources.back().examples.push_back({map_of(shapes), map_of(sizes)});
  }
  return sources;
}

std::vector<Program> programs_of(const std::vector<ProgramSource>& sources) {
  std::vector<Program> programs;
  for (const auto& [file_name, contents, function_name, calls] : sources) {
    std::vector<Example> examples;
    for (const auto& [shapes, sizes] : calls)
      examples.emplace_back(items_of(shapes), items_of(sizes));
    programs.emplace_back(to_bytes(file_name), to_bytes(contents), function_name,
                          std::move(examples));
  }
  return programs;
}

bool can_specialize(const std::vector<Program>& programs) {
  return std::ranges::any_of(programs, [](const Program& program) {
    return tenon::can_specialize(view(std::get<1>(program)));
  });
}

void define_options(nb::module_& module) {
  using namespace nb::literals;
  module.def("can_specialize",
             [](const nb::bytes& start) { return tenon::can_specialize(view(start)); });
  nb::class_<CompileOptions>(module, "Options")
      .def("__init__", make_options, "weights"_a, nb::kw_only(), "call_targets"_a,
           "targets"_a = std::vector<std::string>(), "strict"_a = false, "max_isa"_a = "",
           "quantization"_a = Quantization::None, "memory_limit"_a = 0, "runs_here"_a = false,
           "debug_info"_a = false, "large_winograd"_a = false, "dims"_a = ByName<int64_t>(),
           "allow_stubs"_a = false, "precision"_a = Precision::F32)
      .def("__getstate__", pickle_options)
      .def("__setstate__", unpickle_options);
}

}  // namespace tenon::python
