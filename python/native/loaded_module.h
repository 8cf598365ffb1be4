// A module that the runtime has loaded, and calls into it from any number of Python threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "call_lock.h"
#include "embed/c_api.h"
#include "function.h"

namespace tenon::python {

class LoadedModule : public std::enable_shared_from_this<LoadedModule> {
 public:
  // These two need no GIL.
  static std::shared_ptr<LoadedModule> from_file(const char* path, const tenon_load_options&);
  static std::shared_ptr<LoadedModule> from_memory(std::string_view bytes,
                                                   const tenon_load_options&);

  explicit LoadedModule(tenon_module* module) : module_(module) {}

  const tenon_module* get() const { return module_.get(); }
  const tenon_module_info& info() const { return *tenon_module_get_info(module_.get()); }

  // Before the first call.
  void set_seed(std::optional<uint64_t> seed) { seed_ = seed; }

  // Each keeps the module alive.
  std::vector<std::unique_ptr<Function>> functions();

  // As the last call left them, for a copy of the module. It must be able to run.
  std::vector<nb::bytes> globals();
  void set_globals(const std::vector<nb::bytes>& contents);

 private:
  class Lease;
  class Entry;
  using Context = Owned<tenon_context>;

  Context new_context() const;
  void for_each_global(const std::function<void(size_t, std::span<std::byte>)>& visit);

  Owned<tenon_module> module_;
  std::optional<uint64_t> seed_;
  std::vector<Context> idle_contexts_;  // guarded by the GIL
  // Globals live in a context, so a module that has any keeps to one, and calls take turns.
  Context state_;
  CallLock call_lock_;
};

}  // namespace tenon::python
