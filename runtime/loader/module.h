// A loaded module: what its contexts share. Nothing but the reference count changes after a load.
#pragma once

#include <atomic>

#include "runtime/host/ranks.h"
#include "runtime/loader/code.h"
#include "runtime/loader/module_file.h"
#include "runtime/loader/module_info.h"
#include "runtime/weights/packed_file.h"
#include "runtime/weights/resident_weights.h"

namespace tenon::runtime {

class Module {
 public:
  explicit Module(const tenon_load_options& options)
      : fence_(options.guard ? Fence::Page : Fence::None),
        is_runnable_(!options.inspect_only),
        memory_limit_(options.memory_limit) {}

  Status load(const char* path, const tenon_load_options& options);
  Status load(std::span<const std::byte> bytes, const tenon_load_options& options);
  Status load(const tenon_linked_module& linked, const tenon_load_options& options);

  void retain() const { ++references_; }
  // Whether that was the last reference.
  bool release() const { return --references_ == 0; }

  const tenon_module_info& info() const { return info_; }
  const Functions& functions() const { return functions_; }
  const ModuleFile& file() const { return file_; }
  const schema::Variant& variant() const { return *variant_; }
  const Code& code() const { return code_; }
  const ResidentWeights& weights() const { return weights_; }
  const Team& team() const { return team_; }
  const RankIdentity& rank_identity() const { return rank_identity_; }
  Fence fence() const { return fence_; }
  uint64_t memory_limit() const { return memory_limit_; }
  bool is_runnable() const { return is_runnable_; }

  Status find_function(std::string_view name, size_t& function) const;

  // Fails if weights that lie in a file have been lost. Results count only if it passes afterwards.
  Status check_files() const;

  // Without a set, these write the weights that the module has.
  Status pack(const WeightSet* offered, const char* path, const tenon_pack_options& options) const;
  Status pack(const WeightSet* offered, const PackedOutput& output,
              const tenon_pack_options& options) const;

 private:
  Status read_options(const tenon_load_options& options, CodeOptions& how);
  Status load_code(const char* variant, const CodeOptions& how);
  Status load_weights(const tenon_load_options& options);
  Status select_variant(const char* name);

  mutable std::atomic<size_t> references_ = 1;
  Fence fence_;
  bool is_runnable_;
  uint64_t memory_limit_;
  Team team_;
  const char* name_ = "MODULE";  // its path, for commands that messages suggest
  InputFiles inputs_;
  ModuleFile file_;
  WeightSet own_weights_;
  Heap heap_;
  tenon_module_info info_{};
  Functions functions_{};
  const schema::Variant* variant_ = nullptr;
  Code code_;
  RankIdentity rank_identity_;
  ResidentWeights weights_;
};

}  // namespace tenon::runtime

struct tenon_module : tenon::runtime::Module {
  using Module::Module;
};
