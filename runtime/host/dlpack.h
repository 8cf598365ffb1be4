// Between our tensors and DLPack's.
#pragma once

#include "runtime/base/status.h"

namespace tenon::runtime {

Status to_dlpack(const tenon_tensor& tensor, tenon_dl_tensor& converted);

// Null if we have no such element type.
const char* dtype_of(const tenon_dl_tensor& tensor);

}  // namespace tenon::runtime
