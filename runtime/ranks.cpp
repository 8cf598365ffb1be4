#include "runtime/ranks.h"

#include "runtime/abi.h"
#include "runtime/dlpack.h"

namespace tenon::runtime {

Status find_own_rank(uint32_t count, int& rank) {
  uint32_t found = 0;
  tenon_dl_tensor scalar;
  TENON_TRY(to_dlpack({.dtype = "ui32", .data = &found}, scalar));
  const tenon_value arguments[] = {{.kind = TENON_RESULT_TENSOR, .tensor = &scalar},
                                   {.kind = TENON_INTEGER, .integer = count}};
  tenon_value ignored;
  TENON_TRY(Status::adopt(tenon_call_function(abi::kRankFunction, arguments, 2, &ignored)));
  rank = static_cast<int>(found);
  return found < count ? Status() : error(TENON_CALLEE_FAILED, "there is no rank {}", found);
}

}  // namespace tenon::runtime
