// The runtime's C API, for callers that hold Tensors and expect exceptions.
#pragma once

#include <string_view>
#include <vector>

#include "embed/c_api.h"
#include "support/tensor.h"

namespace tenon::testing {

// Each function throws Error with the runtime's message.
class LoadedModule {
 public:
  LoadedModule(std::string_view bytes, const tenon_load_options& options);

  // Donates each input that the function can update in place.
  std::vector<Tensor> call(const std::string& function, std::vector<Tensor> inputs);

  const tenon_module_info& info() const { return *tenon_module_get_info(module_.get()); }
  tenon_context* context() const { return context_.get(); }

 private:
  Owned<tenon_module> module_;
  Owned<tenon_context> context_;
};

}  // namespace tenon::testing
