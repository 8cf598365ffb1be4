#include <filesystem>
#include <fstream>

#include "codegen/identifier.h"
#include "driver/c_header.h"
#include "driver/listing.h"
#include "import/onnx/detach.h"
#include "tools/compiler/commands.h"
#include "tools/compiler/toolchain.h"
#include "tools/data/files.h"
#include "tools/runner/pack.h"

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

OutputFile file_of(const std::string& path, const std::string& contents) {
  return {.path = path, .body = std::as_bytes(std::span(contents))};
}

// The user named only the object, so a header of their own that lies beside it must survive.
std::string header_path(const std::string& object) {
  const std::string path = fs::path(object).replace_extension(".h");
  if (object == "-" || path == object) {
    throw UsageError("--emit object writes NAME.h beside the object, so -o must be like NAME.o");
  }
  std::string line;
  if (std::getline(std::ifstream(path), line) && !line.starts_with(kGeneratedHeaderMark)) {
    fail({}, "the object's header would replace {}, which tenon did not write", path);
  }
  return path;
}

void write_object(std::vector<ProgramSource> sources, const Options& options,
                  const tenon_weights& weights) {
  for (const ProgramSource& source : sources) {
    if (onnx::syntax::is_model(source.contents))
      std::ranges::for_each(onnx::external_files(source.contents, source.file_name), note_input);
  }
  const std::string header = header_path(options.output_file);
  std::string name = codegen::to_identifier(fs::path(header).stem());
  if (std::isdigit(name[0]) != 0) name.insert(0, "m");
  const LinkedModule linked =
      compile_object(std::move(sources), name, compile_options(options, &weights));
  write_files(
      std::array{file_of(options.output_file, linked.object), file_of(header, linked.header)});
}

Listing listing_of(const Options& options) try {
  Listing listing = {options.emit, options.after, options.whole_constants};
  validate(listing);
  return listing;
} catch (const Error& error) {
  throw UsageError(error.message());
}

ExitStatus compile(const Options& options) {
  const Listing listing = listing_of(options);
  const bool is_text = options.emit != Artifact::Module;
  const bool only_explains = options.explain && options.output_file.empty() && !is_text;
  if (options.output_file.empty() && !is_text && !only_explains)
    throw UsageError("-o FILE is required");
  if (options.embed_params && (is_text || options.emit_object || options.params.empty())) {
    throw UsageError(
        "--embed-params puts the weights of --params into a module, and into nothing else");
  }
  const std::string path = options.output_file.empty() ? "-" : options.output_file;

  const auto weights = open_weights(options.params);
  const size_t given = tenon_weights_count(weights.get());
  std::vector<ProgramSource> sources =
      read_sources(options, options.emit_object ? nullptr : weights.get());
  const bool carries_weights = tenon_weights_count(weights.get()) > given;
  refuse_to_overwrite_inputs(path);
  if (options.explain) {
    const std::string remarks =
        emit(sources, {Artifact::Remarks}, compile_options(options, weights.get()));
    fmt::print(path == "-" && !only_explains ? stderr : stdout, "{}", remarks);
    if (only_explains) return ExitStatus::Success;
  }
  if (options.emit_object) {
    write_object(std::move(sources), options, *weights);
    return ExitStatus::Success;
  }
  const std::string output =
      emit(std::move(sources), listing, compile_options(options, weights.get()));
  if (options.embed_params || (carries_weights && !is_text)) {
    Options embedding = options;
    embedding.embed_params = true;
    write_packed(*open_for_packing(options, *weights, &output), *weights, embedding);
  } else {
    write_files(std::array{file_of(path, output)});
  }
  return ExitStatus::Success;
}

}  // namespace

Command compile_command() {
  return {"compile",
          "Compile programs into one .tenon module, or into an object file",
          {"-o",           "--params",    "--target",          "--max-isa",      "--strict",
           "--quantize",   "--precision", "--embed-params",    "--memory-limit", "--emit",
           "--explain",    "--after",     "--whole-constants", "--sanitize",     "--large-winograd",
           "--debug-info", "--plugin",    "--import",          "--dim",          "--example"},
          compile};
}

}  // namespace tenon::tools
