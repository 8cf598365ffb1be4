// A loaded module. Any number of threads may call it, and so may its own callbacks.
#pragma once

#include <string_view>
#include <vector>

#include "embed/c_api.h"
#include "support/fork_safe_mutex.h"

namespace tenon::pjrt {

class LoadedCode {
 public:
  // It is to run on this many ranks at once, which share the cores out.
  LoadedCode(std::string_view image, int ranks);

  const tenon_module_info& info() const { return *tenon_module_get_info(module_.get()); }
  bool has_collectives() const { return has_collectives_; }

  // The use of a context, for one call.
  class Lease {
   public:
    explicit Lease(LoadedCode& owner);
    Lease(const Lease&) = delete;
    ~Lease();

    tenon_context* context = nullptr;

   private:
    LoadedCode& owner_;
  };

 private:
  Owned<tenon_module> module_;
  bool has_collectives_;
  ForkSafeMutex<LoadedCode> mutex_;
  std::vector<Owned<tenon_context>> idle_contexts_;
};

}  // namespace tenon::pjrt
