#include "driver/compile_cache.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>
#include <map>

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

  auto secret() const { return hash_.digest(); }
  CacheSeal seal() const { return CacheSeal(secret()); }

 private:
  codegen::Blake3 hash_{"tenon cache 2 secret"};
};

// The memory limits are left out, since they follow what the machine has free at the moment.
Key key_of(const std::vector<ProgramSource>& programs, const CompileOptions& options) {
  static const std::string build = build_id();
  const auto& [targets, weights, strict, fold_constants, inline_calls, max_isa, sanitizer,
               quantization, memory_limit, limits_typical_call, weight_memory, call_targets,
               cache_folder, cache_bytes, debug_info, holds_infinity, large_winograd, dims,
               allow_stubs, precision] = options;
  Key key;
  key.add(TENON_VERSION, build, strict, fold_constants, inline_calls, debug_info, large_winograd,
          holds_infinity != nullptr, static_cast<int>(sanitizer), static_cast<int>(quantization),
          programs.size(), weights.size(), call_targets.size(), dims, allow_stubs,
          static_cast<int>(precision));
  for (const ProgramSource& program : programs) {
    key.add(program.file_name, program.function_name, program.examples.size());
    for (const ExampleCall& example : program.examples) key.add(example.shapes, example.sizes);
    key.add_text(program.contents);
  }
  for (const AvailableWeight& weight : weights) key.add(weight.name, weight.dtype, weight.shape);
  for (const CallTarget& callee : call_targets) key.add(callee.name);
  for (const Target& target : targets_of(options))
    key.add(target.name, target.triple, target.cpu, target.tune_cpu, target.features);
  return key;
}

// What a quantized module is depends on which tables hold infinities, and only compiling shows
// which weights are tables. So the program's own key leads to their names, and the module's has the
// answers.
class Tables {
 public:
  explicit Tables(const CompileOptions& options) : ask_(options.holds_infinity) {}

  bool holds_infinity(const std::string& name) {
    if (!answers_.contains(name)) answers_[name] = ask_(name);
    return answers_.at(name);
  }

  void ask_of(std::string_view names) {
    while (!names.empty()) {
      const std::string_view name = names.substr(0, names.find('\0'));
      holds_infinity(std::string(name));
      names.remove_prefix(std::min(names.size(), name.size() + 1));
    }
  }

  std::string names() const {
    std::string all;
    for (const auto& [name, answer] : answers_) all += name + '\0';
    return all;
  }

  CacheSeal seal_of_module(const Key& program) const {
    Key key;
    key.add(program.secret(), answers_);
    return key.seal();
  }

 private:
  std::function<bool(const std::string&)> ask_;
  std::map<std::string, bool> answers_;
};

}  // namespace

std::string compile_with_cache(std::vector<ProgramSource> programs, const CompileOptions& options) {
  const CacheFolder folder(options.cache_folder, options.cache_bytes);
  const Key key = key_of(programs, options);
  const CacheSeal names = key.seal();
  Tables tables(options);
  CompileOptions noting = options;
  if (options.holds_infinity && options.quantization != Quantization::None) {
    tables.ask_of(names.open(folder.find(names.name())).value_or(""));
    noting.holds_infinity = std::bind_front(&Tables::holds_infinity, &tables);
  }
  CacheSeal seal = tables.seal_of_module(key);
  // An entry is a module that was compiled with no trade-offs, and then the memory that it wants.
  MemoryDemand demand;
  if (std::optional<std::string> entry = seal.open(folder.find(seal.name()));
      entry && entry->size() > sizeof demand) {
    std::memcpy(&demand, entry->data() + entry->size() - sizeof demand, sizeof demand);
    entry->resize(entry->size() - sizeof demand);
    if (demand.fits(options)) return std::move(*entry);
  }
  graph::Module module = read_programs(std::move(programs), options);
  // Its contents are not in the key.
  const bool has_read_other_files =
      std::ranges::any_of(module.sources, &SourceFile::names_other_files);
  std::string image = compile_module(std::move(module), noting, Artifact::Module, &demand);
  if (has_read_other_files || !demand.fits(options)) return image;
  const std::string wants(reinterpret_cast<const char*>(&demand), sizeof demand);
  if (!tables.names().empty()) folder.store(names.name(), names.seal(tables.names()));
  seal = tables.seal_of_module(key);
  folder.store(seal.name(), seal.seal(image + wants));
  return image;
}

}  // namespace tenon
