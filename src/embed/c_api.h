// The runtime's C API with destructors and exceptions.
#pragma once

#include "embed/owned.h"
#include "support/diagnostics.h"
#include "tenon/host_function.h"

namespace tenon {

inline void check(tenon_status* status) {
  const Owned<tenon_status> owner(status);
  rethrow_callee_exception(status);
  if (status != nullptr) throw Error(tenon_status_message(status));
}

}  // namespace tenon
