// What the user asked for. flags.cpp has the flag for each field.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/compiler.h"
#include "tenon/runtime.h"

namespace tenon::tools {

// The command line is wrong, whatever the files hold.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Unspecified is native code for a program, and the best variant of a module.
enum class Backend : uint8_t { Unspecified, Native, Portable, Reference };

struct Options {
  struct Example {
    std::string function;  // may be left out
    ExampleCall call;
  };

  std::vector<std::string> programs;
  std::vector<Example> examples;
  std::vector<std::string> params;
  std::vector<std::string> plugins;
  std::vector<std::string> imports;

  std::vector<std::string> targets;
  bool strict = false;
  Artifact emit = Artifact::Module;
  bool explain = false;
  std::string after;
  bool whole_constants = false;
  Quantization quantization = Quantization::None;
  Precision precision = Precision::F32;
  bool embed_params = false;
  bool emit_object = false;
  Sanitizer sanitizer = Sanitizer::None;
  bool debug_info = false;
  bool large_winograd = false;
  std::string output_file;

  std::vector<std::string> functions;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> expects;
  std::optional<double> relative_tolerance;
  std::optional<double> absolute_tolerance;
  std::string reduced_file;
  std::string trace_file;
  std::string html_file;

  Backend backend = Backend::Unspecified;
  int threads = 0;
  std::string cpus;
  std::string max_isa;
  tenon_loader loader = TENON_LOADER_EMBEDDED;
  bool guard = false;
  uint64_t memory_limit = 0;
  std::optional<uint64_t> seed;

  std::vector<std::pair<std::string, int64_t>> dims;
  double seconds = 1;
  bool json = false;
};

}  // namespace tenon::tools
