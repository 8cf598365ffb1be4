// The runtime's C API with destructors and exceptions.
#pragma once

#include <memory>

#include "support/diagnostics.h"
#include "tenon/host_function.h"

namespace tenon {

struct Free {
  void operator()(tenon_status* status) const { tenon_status_free(status); }
  void operator()(tenon_weights* weights) const { tenon_weights_free(weights); }
  void operator()(tenon_module* module) const { tenon_module_free(module); }
  void operator()(tenon_context* context) const { tenon_context_free(context); }
};

template <typename T>
using Owned = std::unique_ptr<T, Free>;

inline void check(tenon_status* status) {
  const Owned<tenon_status> owner(status);
  rethrow_callee_exception(status);
  if (status != nullptr) throw Error(tenon_status_message(status));
}

}  // namespace tenon
