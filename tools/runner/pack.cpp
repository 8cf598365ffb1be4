#include "tools/runner/pack.h"

#include <filesystem>

#include "tools/data/files.h"
#include "tools/runner/commands.h"
#include "tools/runner/open.h"
#include "tools/runner/progress.h"

namespace tenon::tools {
namespace {

ExitStatus pack(const Options& options) {
  if (options.output_file.empty()) throw UsageError("-o FILE is required");
  const Owned<tenon_weights> weights = open_weights(options.params);
  const Owned<tenon_module> module = open_for_packing(options, *weights);
  if (tenon_module_get_info(module.get())->weight_count == 0) {
    throw Error("the module takes no weights, because it was compiled without --params");
  }
  write_packed(*module, *weights, options);
  fmt::print("wrote {}: {}\n", options.output_file,
             format_bytes(std::filesystem::file_size(options.output_file)));
  return ExitStatus::Success;
}

}  // namespace

void write_packed(const tenon_module& module, const tenon_weights& weights,
                  const Options& options) {
  if (options.output_file == "-")
    throw UsageError("packed weights are mapped from a file, so -o cannot be -");
  refuse_to_overwrite_inputs(options.output_file);
  Progress progress("packing", Progress::TerminalOrLog);
  const tenon_pack_options how = {options.embed_params, progress.callback()};
  check(tenon_module_pack(&module, &weights, options.output_file.c_str(), &how));
}

Command pack_command() {
  return {"pack",
          "Write a module's weights as its code reads them, to be mapped and used in place",
          {"-o", "--params", "--embed-params", "--threads", "--cpus"},
          pack,
          "MODULE",
          "A .tenon file, for this machine or any other"};
}

}  // namespace tenon::tools
