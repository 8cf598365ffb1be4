// The PROGRAM operands and the --params files.
#pragma once

#include <optional>

#include <functional>
#include "embed/c_api.h"
#include "tools/cli/options.h"

namespace tenon::tools {

// Either a compiled module or sources, told apart by content.
struct Programs {
  std::vector<ProgramSource> sources;

  std::string module_name;                  // its path, unless it came from a stream
  std::optional<std::string> module_bytes;  // if it did

  bool is_module() const { return sources.empty(); }
};

// Given a file and its first bytes, may read it in a way of its own, and give the program.
using ProgramReader =
    std::function<std::optional<std::string>(const std::string& path, std::string_view start)>;

// Each source has its examples.
Programs read_operands(const Options& options, const ProgramReader& read = {});

Owned<tenon_weights> open_weights(const std::vector<std::string>& paths);

}  // namespace tenon::tools
