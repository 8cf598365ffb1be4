#include "tools/runner/programs.h"

#include <unistd.h>

#include "runtime/abi/file_kinds.h"
#include "tools/data/files.h"

namespace tenon::tools {
namespace {

// A flag takes one value, so the second file of `--params *.safetensors` becomes an operand.
void refuse_data(const std::string& name, format::FileKind kind) {
  if (!format::is_surely_no_program(kind)) return;
  const char* advice = kind.use == format::FileKind::Npy ? "; put --input before each one"
                       : kind.use == format::FileKind::Safetensors
                           ? "; put --params before each one"
                           : "";
  fail({}, "{}: expected a program or a module, found {}{}", name, kind.description, advice);
}

// "NAME=PATH" or "PATH". A file whose own name has a "=" in it wins.
std::pair<std::string, std::string> split_operand(const std::string& operand) {
  const size_t equals = operand.find('=');
  if (equals == 0 || equals >= operand.find('/') || access(operand.c_str(), F_OK) == 0) {
    return {"", operand};
  }
  return {operand.substr(0, equals), operand.substr(equals + 1)};
}

void add_to_its_program(const Options::Example& example, std::vector<ProgramSource>& sources) {
  const auto or_main = [](const std::string& name) { return name.empty() ? "main" : name; };
  for (ProgramSource& source : sources) {
    if (or_main(source.function_name) == or_main(example.function) ||
        (example.function.empty() && sources.size() == 1))
      return source.examples.push_back(example.call);
  }
  throw UsageError(
      fmt::format("--example is for the function {}, and no program has that name; "
                  "start it with 'FUNCTION:'",
                  or_main(example.function)));
}

}  // namespace

Programs read_operands(const Options& options, const ProgramReader& read) {
  const std::vector<std::string>& operands = options.programs;
  Programs programs;
  for (const std::string& operand : operands) {
    const auto [function_name, path] = split_operand(operand);
    InputFile file(path);
    std::string contents = file.read_text(format::kSniffedBytes);
    if (!tenon_is_module(contents.data(), contents.size())) {
      refuse_data(file.name(), format::kind_of_file(contents));
      std::optional<std::string> program =
          read && file.size() && path != "-" ? read(path, contents) : std::nullopt;
      if (!program) file.read_rest(program.emplace(std::move(contents)));
      programs.sources.push_back({file.name(), std::move(*program), function_name});
      continue;
    }
    if (operands.size() > 1 || !function_name.empty()) {
      throw Error(fmt::format(
          "{}: a compiled module cannot be renamed or joined with other programs", file.name()));
    }
    programs.module_name = file.name();
    if (!file.size()) file.read_rest(programs.module_bytes.emplace(std::move(contents)));
  }
  for (const Options::Example& example : options.examples) {
    if (!programs.is_module()) add_to_its_program(example, programs.sources);
  }
  return programs;
}

Owned<tenon_weights> open_weights(const std::vector<std::string>& paths) {
  tenon_weights* weights = nullptr;
  check(tenon_weights_create(&weights));
  Owned<tenon_weights> owner(weights);
  for (const std::string& path : paths) check(tenon_weights_add_file(weights, path.c_str()));
  note_inputs(*weights);
  if (!paths.empty() && tenon_weights_count(weights) == 0) {
    throw Error(fmt::format("{}: the file holds no tensors, expected weights", paths[0]));
  }
  return owner;
}

}  // namespace tenon::tools
