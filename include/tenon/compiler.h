// The compiler: programs in, a module out. runtime.h loads and runs what it makes.
//
// A fault in the program throws std::runtime_error, whose what() is a complete report. A bug in
// Tenon throws std::logic_error. Any number of threads may compile at once.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#define TENON_COMPILER_API __attribute__((visibility("default")))

namespace tenon {

// A call that an ONNX model allows, and for which the general code is not made: one in which a
// symbolic size is a broadcast 1, say. The module gets a specialization for all calls like it.
struct ExampleCall {
  // By input. One that has a default is listed only if the call overrides that.
  std::map<std::string, std::vector<int64_t>> shapes;
  // Those that depend on data, by the names that a refusal gives them.
  std::map<std::string, int64_t> sizes;

  bool operator==(const ExampleCall&) const = default;
};

struct ProgramSource {
  std::string file_name;  // for messages, and to find an ONNX model's external data
  std::string contents;
  // What to call the program's main function. If empty, its public functions keep their names.
  std::string function_name;
  std::vector<ExampleCall> examples;
};

// A tensor that the user's weight files offer.
struct AvailableWeight {
  std::string name;
  std::string dtype;  // as MLIR spells it
  std::vector<int64_t> shape;
  std::string file_name;
};

enum class Sanitizer : uint8_t { None, Address };

// How the matrices among the weights are stored. What they are multiplied with becomes 8-bit too.
enum class Quantization : uint8_t { None, Int8, Int4 };

// With BF16, f32 products may round their operands to bf16, where that is faster.
enum class Precision : uint8_t { F32, BF16 };

namespace graph {
struct CustomKernel;
}

// What a program's custom calls may name: a host function, which is found when the module is
// loaded, or a kernel from kernel.h, which is compiled into it.
struct CallTarget {
  std::string name;
  std::shared_ptr<const graph::CustomKernel> kernel;
};

struct CompileOptions {
  std::vector<std::string> targets;  // empty means "host"
  std::vector<AvailableWeight> weights;
  bool strict = false;         // no rewrite that changes more than the order of a sum
  bool fold_constants = true;  // off, the generated code does all of the arithmetic
  bool inline_calls = true;    // off, each function is compiled on its own
  std::string max_isa;         // caps "host"; empty means TENON_MAX_ISA, if that is set
  Sanitizer sanitizer = Sanitizer::None;
  Quantization quantization = Quantization::None;
  // If a call would take more bytes, large intermediates are computed in slices. 0 means no limit.
  uint64_t memory_limit = 0;
  // Whether that call has its symbolic sizes at a typical value, or else at 1.
  bool limits_typical_call = true;
  // If the weights take more bytes, and are not quantized, code reads them as they lie in their
  // files. That is slower, and needs no copy. 0 means no limit.
  uint64_t weight_memory = 0;
  std::vector<CallTarget> call_targets;
  // If set, modules are kept in this folder, and found there again by any process.
  std::string cache_folder;
  uint64_t cache_bytes = uint64_t{1} << 30;  // the most that it holds
  // Line tables keep the whole paths of sources. Otherwise a module holds no absolute path.
  bool debug_info = false;
  // Is asked of each table among the weights before it is quantized. One that holds an infinity or
  // a NaN, as a mask does, stays as it is. Without this, loading such a table fails.
  std::function<bool(const std::string& weight)> holds_infinity;
  // Allows Winograd's tiles of 4x4, which multiply less. A result then depends on inputs near its
  // window too, so an outlier or a NaN spreads, and an exact zero need not stay one.
  bool large_winograd = false;
  std::map<std::string, int64_t> dims;  // symbolic sizes to fix, by name
  // Accepts a function that refuses every call because it needs an example. Its refusals then tell
  // the sizes that the example must have.
  bool allow_stubs = false;
  Precision precision = Precision::F32;  // BF16 is refused together with `strict`
};

// Plan is how each kernel is tiled. Remarks are the fast paths that were not taken, and why.
enum class Artifact : uint8_t { Module, Graph, Loops, Llvm, Assembly, Plan, Remarks };

// Returns the bytes of a .tenon file, or the text of an earlier stage.
TENON_COMPILER_API std::string compile(std::vector<ProgramSource> programs,
                                       const CompileOptions& options = {},
                                       Artifact artifact = Artifact::Module);

// The text of a stage, perhaps from part of the way through it.
struct Listing {
  Artifact stage = Artifact::Graph;
  // For Graph and Loops: the pass after which to print, or "all". Empty means the last.
  std::string after;
  bool whole_constants = false;  // for Graph, which otherwise shows their first 16 elements
};

// As compile, which is this with only the stage set.
TENON_COMPILER_API std::string emit(std::vector<ProgramSource> programs, const Listing& listing,
                                    const CompileOptions& options = {});

// A module to link into a program, together with the runtime.
struct LinkedModule {
  std::string object;  // an ELF or Mach-O object file
  std::string header;  // C that declares `const tenon_linked_module NAME_module`
};

// `name` is a C identifier. The native targets must all be for one platform.
TENON_COMPILER_API LinkedModule compile_object(std::vector<ProgramSource> programs,
                                               const std::string& name,
                                               const CompileOptions& options = {});

}  // namespace tenon
