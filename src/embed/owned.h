// Handles that free the runtime's objects.
#pragma once

#include <memory>

#include "tenon/runtime.h"

namespace tenon {

struct Free {
  void operator()(tenon_status* status) const { tenon_status_free(status); }
  void operator()(tenon_weights* weights) const { tenon_weights_free(weights); }
  void operator()(tenon_module* module) const { tenon_module_free(module); }
  void operator()(tenon_context* context) const { tenon_context_free(context); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

}  // namespace tenon
