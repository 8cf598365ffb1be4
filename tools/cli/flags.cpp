#include "tools/cli/flags.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/loader/isa_cap.h"
#include "runtime/threads/team.h"
#include "support/diagnostics.h"
#include "tools/cli/example.h"
#include "tools/data/number.h"

namespace tenon::tools {
namespace {

template <typename T>
using Choices = std::initializer_list<std::pair<std::string_view, T>>;

template <typename T>
T choose(const std::string& value, Choices<T> choices) {
  std::string names;
  for (const auto& [name, choice] : choices) {
    if (name == value) return choice;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", name);
  }
  throw UsageError("one of " + names);
}

double nonnegative(std::string_view value) {
  const std::optional<double> number = parse_number<double>(value);
  if (!number || !std::isfinite(*number) || *number < 0) throw UsageError("a number of 0 or more");
  return *number;
}

void set_backend(Options& options, const std::string& value) {
  options.backend = choose<Backend>(value, {{"native", Backend::Native},
                                            {"portable", Backend::Portable},
                                            {"reference", Backend::Reference}});
}

void set_emit(Options& options, const std::string& value) {
  options.emit_object = value == "object";
  options.emit = choose<Artifact>(value, {{"module", Artifact::Module},
                                          {"object", Artifact::Module},
                                          {"graph", Artifact::Graph},
                                          {"plan", Artifact::Plan},
                                          {"loops", Artifact::Loops},
                                          {"llvm", Artifact::Llvm},
                                          {"asm", Artifact::Assembly}});
}

void set_quantization(Options& options, const std::string& value) {
  options.quantization =
      choose<Quantization>(value, {{"int8", Quantization::Int8}, {"int4", Quantization::Int4}});
}

void set_precision(Options& options, const std::string& value) {
  options.precision =
      choose<Precision>(value, {{"f32", Precision::F32}, {"bf16", Precision::BF16}});
}

void set_sanitizer(Options& options, const std::string& value) {
  options.sanitizer = choose<Sanitizer>(value, {{"address", Sanitizer::Address}});
}

void set_seed(Options& options, const std::string& value) {
  options.seed = parse_number<uint64_t>(value);
  if (!options.seed) throw UsageError("a whole number from 0 to 2^64 - 1");
}

void set_threads(Options& options, const std::string& value) {
  options.threads = parse_number<int>(value).value_or(0);
  if (options.threads >= 1 && options.threads <= runtime::kMaxThreads) return;
  throw UsageError(fmt::format("a whole number from 1 to {}", runtime::kMaxThreads));
}

void set_cpus(Options& options, const std::string& value) {
  options.cpus = value;
  if (!runtime::CpuSet().add_list(value).failed()) return;
  throw UsageError(fmt::format("a list of CPUs from 0 to {}, such as 4-7 or 0,2",
                               runtime::CpuSet::kCapacity - 1));
}

void set_max_isa(Options& options, const std::string& value) {
  using runtime::IsaCap;
  options.max_isa = value;
  if (!value.empty() && !IsaCap().read(value.c_str()).failed()) return;
  std::string expected = fmt::format("one of {}", IsaCap::level_names().view());
  if (value.find('+') != std::string::npos) {
    expected += fmt::format("; after a +, one of {}", IsaCap::feature_names().view());
  }
  throw UsageError(expected);
}

void set_loader(Options& options, const std::string& value) {
  options.loader = choose<tenon_loader>(
      value, {{"embedded", TENON_LOADER_EMBEDDED}, {"system", TENON_LOADER_SYSTEM}});
}

// "6G", "1.5GiB", "512mb", "4096"
void set_memory_limit(Options& options, const std::string& value) {
  std::string text = value;
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::toupper(c); });
  if (text.ends_with('B')) text.resize(text.size() - (text.ends_with("IB") ? 2 : 1));
  const size_t power = text.empty() ? 0 : std::string_view("KMGT").find(text.back()) + 1;
  if (power > 0) text.pop_back();
  const double bytes = parse_number<double>(text).value_or(0) * std::pow(1024, power);
  if (!(bytes >= 1 && bytes < 0x1p63)) throw UsageError("a size such as 512M or 6G");
  options.memory_limit = static_cast<uint64_t>(bytes);
}

void add_dim(Options& options, const std::string& value) {
  const size_t equals = value.rfind('=');
  const std::optional<int64_t> size = parse_number<int64_t>(value.substr(equals + 1));
  if (equals == std::string::npos || !size) throw UsageError("NAME=SIZE, such as batch=8");
  options.dims.emplace_back(value.substr(0, equals), *size);
}

void add_example(Options& options, const std::string& value) {
  options.examples.push_back(parse_example(value));
}

template <auto kField>
void append(Options& options, const std::string& value) {
  (options.*kField).push_back(value);
}
template <auto kField>
void set_text(Options& options, const std::string& value) {
  options.*kField = value;
}
template <auto kField>
void set_number(Options& options, const std::string& value) {
  options.*kField = nonnegative(value);
}
template <auto kField>
void enable(Options& options, const std::string&) {
  options.*kField = true;
}

constexpr auto kFlags = std::to_array<Flag>({
    {"-o", "FILE", Flag::Once, "Where to write; - is standard output",
     set_text<&Options::output_file>},
    {"--params", "FILE", Flag::Repeated,
     "Weights: a safetensors file, an index or a model's folder", append<&Options::params>},
    {"--plugin", "LIBRARY", Flag::Repeated, "Host functions: a shared library, or a .tenon module",
     append<&Options::plugins>},
    {"--import", "NAME", Flag::Repeated,
     "A host function that will be there when the module is loaded", append<&Options::imports>},
    {"--target", "NAME", Flag::Repeated, "A machine to compile for (default: host)",
     append<&Options::targets>},
    {"--strict", nullptr, Flag::Once, "Change no arithmetic but the order of sums",
     enable<&Options::strict>},
    {"--quantize", "TYPE", Flag::Once, "Store the matrices among the weights as int8 or int4",
     set_quantization},
    {"--precision", "TYPE", Flag::Once, "f32 (default), or bf16: products may round their operands",
     set_precision},
    {"--embed-params", nullptr, Flag::Once, "Write one module that has its weights packed into it",
     enable<&Options::embed_params>},
    {"--emit", "STAGE", Flag::Once, "module (default), object, graph, plan, loops, llvm or asm",
     set_emit},
    {"--explain", nullptr, Flag::Once, "Print each fast path that was not taken, and why",
     enable<&Options::explain>},
    {"--after", "PASS", Flag::Once, "Emit the graph or the loops after this pass, import or all",
     set_text<&Options::after>},
    {"--whole-constants", nullptr, Flag::Once, "Emit every element of the graph's constants",
     enable<&Options::whole_constants>},
    {"--sanitize", "KIND", Flag::Once, "address: instrument the code for AddressSanitizer",
     set_sanitizer},
    {"--large-winograd", nullptr, Flag::Once,
     "Faster 3x3 convolutions, in which outliers and NaNs spread",
     enable<&Options::large_winograd>},
    {"--debug-info", nullptr, Flag::Once, "Keep the whole paths of sources, for gdb and perf",
     enable<&Options::debug_info>},
    {"--function", "NAME", Flag::Repeated, "What to call (default: main); several run in turn",
     append<&Options::functions>},
    {"--input", "VALUE", Flag::Repeated, "The next input: a.npy, 2x2xf32=1,2,3,4 or i32=7",
     append<&Options::inputs>},
    {"--output", "FILE.npy", Flag::Repeated, "Where to save the next result",
     append<&Options::outputs>},
    {"--expect", "VALUE", Flag::Repeated, "What the next result must be",
     append<&Options::expects>},
    {"--rtol", "NUMBER", Flag::Once, "The relative tolerance for floats",
     set_number<&Options::relative_tolerance>},
    {"--atol", "NUMBER", Flag::Once, "The absolute tolerance for floats",
     set_number<&Options::absolute_tolerance>},
    {"--reduce", "FILE.mlir", Flag::Once, "Where to write a minimal program that shows the fault",
     set_text<&Options::reduced_file>},
    {"--trace", "FILE.json", Flag::Once, "Where to write a trace for Perfetto",
     set_text<&Options::trace_file>},
    {"--html", "FILE", Flag::Once, "Where to write a page with charts",
     set_text<&Options::html_file>},
    {"--backend", "NAME", Flag::Once, "native, portable or reference", set_backend},
    {"--threads", "N", Flag::Once, "How many (default: one for each big core allowed)",
     set_threads},
    {"--cpus", "LIST", Flag::Once, "Where the threads run, such as 4-7 or 0,2", set_cpus},
    {"--max-isa", "NAME", Flag::Once, "Treat this machine as no more than, say, x86-64-v3",
     set_max_isa},
    {"--loader", "NAME", Flag::Once, "embedded (default), or system for gdb and perf", set_loader},
    {"--guard", nullptr, Flag::Once, "Put each buffer against an unmapped page",
     enable<&Options::guard>},
    {"--memory-limit", "SIZE", Flag::Once,
     "The most that a call may take, weights included, such as 6G", set_memory_limit},
    {"--seed", "N", Flag::Once, "Make what rng draws repeatable", set_seed},
    {"--dim", "NAME=SIZE", Flag::Repeated, "The value of a symbolic size", add_dim},
    {"--example", "CALL", Flag::Repeated,
     "A call of an ONNX model to specialize for: 'x=[2,3] n=1'", add_example},
    {"--seconds", "NUMBER", Flag::Once, "How long to measure (default: 1)",
     set_number<&Options::seconds>},
    {"--json", nullptr, Flag::Once, "Print JSON", enable<&Options::json>},
});

}  // namespace

const Flag& find_flag(std::string_view name) {
  const auto* flag = std::ranges::find(kFlags, name, &Flag::name);
  TENON_ASSERT(flag != kFlags.end());
  return *flag;
}

}  // namespace tenon::tools
