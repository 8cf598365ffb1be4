#include "driver/compile_cache.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "driver/cache_folder.h"
#include "driver/cache_seal.h"
#include "driver/pipeline.h"
#include "support/own_image.h"

namespace tenon {
namespace {

// What the linker has hashed this copy of the compiler to. Builds of one version differ in it.
std::string build_id() {
  std::string id;
  for (const Segment& segment : own_segments()) {
    if (segment.kind == Segment::Notes) id += segment.bytes;
  }
  return id;
}

class Key {
 public:
  // Each part comes with its length, so that no two lists of parts give the same bytes.
  void add_text(std::string_view text) { hash_.add(fmt::format("{}:", text.size())).add(text); }
  void add(const auto&... parts) { (add_text(fmt::format("{}", parts)), ...); }

  CacheSeal seal() const { return CacheSeal(hash_.digest()); }

 private:
  codegen::Blake3 hash_{"tenon cache 2 secret"};
};

// The memory limits are left out, since they follow what the machine has free at the moment.
CacheSeal seal_for(const std::vector<ProgramSource>& programs, const CompileOptions& options) {
  static const std::string build = build_id();
  const auto& [targets, weights, strict, fold_constants, inline_calls, max_isa, sanitizer,
               quantization, memory_limit, weight_memory, call_targets, cache_folder, cache_bytes,
               debug_info] = options;
  Key key;
  key.add(TENON_VERSION, build, strict, fold_constants, inline_calls, debug_info,
          static_cast<int>(sanitizer), static_cast<int>(quantization), programs.size(),
          weights.size(), call_targets.size());
  for (const ProgramSource& program : programs) {
    key.add(program.file_name, program.function_name);
    key.add_text(program.contents);
  }
  for (const AvailableWeight& weight : weights) key.add(weight.name, weight.dtype, weight.shape);
  for (const CallTarget& callee : call_targets) key.add(callee.name);
  for (const Target& target : targets_of(options))
    key.add(target.name, target.triple, target.cpu, target.tune_cpu, target.features);
  return key.seal();
}

}  // namespace

std::string compile_with_cache(std::vector<ProgramSource> programs, const CompileOptions& options) {
  const CacheFolder folder(options.cache_folder, options.cache_bytes);
  const CacheSeal seal = seal_for(programs, options);
  // An entry is a module that was compiled without thrift, and then the memory that it wants.
  Appetite appetite;
  if (std::optional<std::string> entry = seal.open(folder.find(seal.name()));
      entry && entry->size() > sizeof appetite) {
    std::memcpy(&appetite, entry->data() + entry->size() - sizeof appetite, sizeof appetite);
    entry->resize(entry->size() - sizeof appetite);
    if (appetite.fits(options)) return std::move(*entry);
  }
  graph::Module module = read_programs(std::move(programs), options);
  // Its contents are not in the key.
  const bool has_read_other_files =
      std::ranges::any_of(module.sources, &SourceFile::names_other_files);
  std::string image = compile_module(std::move(module), options, Artifact::Module, &appetite);
  if (has_read_other_files || !appetite.fits(options)) return image;
  const std::string wants(reinterpret_cast<const char*>(&appetite), sizeof appetite);
  folder.store(seal.name(), seal.seal(image + wants));
  return image;
}

}  // namespace tenon
