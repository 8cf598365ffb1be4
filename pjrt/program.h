// A compiled JAX computation. Any number of threads may call it, and so may its own callbacks.
#pragma once

#include <span>
#include <string>

#include "embed/c_api.h"
#include "pjrt/buffer.h"

namespace tenon::pjrt {

class Program {
 public:
  explicit Program(std::string_view stablehlo);

  // Donates the arguments that the program asks for, apart from those at the positions `kept`.
  void call(std::span<Buffer* const> arguments, std::span<const int64_t> kept, Buffer** results);

  struct Result {
    TypeCode type;
    std::vector<int64_t> shape;
  };
  const std::string& name() const { return name_; }
  const std::vector<Result>& results() const { return results_; }
  const tenon_module_info& info() const { return *tenon_module_get_info(module_.get()); }

  struct Footprint {
    int64_t code, arguments, results, donated, temporary;
  };
  Footprint footprint();

 private:
  class Lease;

  std::string name_;
  // JAX passes and gets tokens, which a module's function leaves out.
  std::vector<bool> is_token_;
  std::vector<Result> results_;
  Owned<tenon_module> module_;
  ForkSafeMutex<Program> mutex_;
  std::vector<Owned<tenon_context>> idle_contexts_;
};

}  // namespace tenon::pjrt
