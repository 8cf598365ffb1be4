// The part of the C interface that is about host functions.
#include "runtime/api/require.h"
#include "runtime/host/dlpack.h"
#include "runtime/host/registry.h"
#include "runtime/os/file.h"

using namespace tenon::runtime;

tenon_status* tenon_register_function(const tenon_host_function* function) {
  REQUIRE(function != nullptr && function->name != nullptr && function->call != nullptr);
  return register_function(*function).release();
}

bool tenon_unregister_function(const char* name) {
  return name != nullptr && unregister_function(name);
}

void tenon_list_functions(void (*visit)(void*, const char*, uint64_t), void* user) {
  if (visit != nullptr) list_functions(visit, user);
}

tenon_status* tenon_call_function(const char* name, const tenon_value* arguments, size_t count,
                                  tenon_value* result) {
  REQUIRE(name != nullptr && (arguments != nullptr || count == 0) && result != nullptr);
  Callee* callee = nullptr;
  if (Status status = look_up(name, callee); status.failed()) return status.release();
  *result = {TENON_NOTHING};
  const int code = callee->function.call(callee->function.user, arguments, count, result);
  Status status = code == 0 ? Status() : callee_failure("", *callee, code, *result);
  release(callee);
  return status.release();
}

tenon_status* tenon_to_dlpack(const tenon_tensor* tensor, tenon_dl_tensor* converted) {
  REQUIRE(tensor != nullptr && tensor->dtype != nullptr && converted != nullptr);
  return to_dlpack(*tensor, *converted).release();
}

const char* tenon_dlpack_dtype(const tenon_dl_tensor* tensor) {
  return tensor != nullptr ? dtype_of(*tensor) : nullptr;
}

tenon_status* tenon_load_plugin(const char* path) {
  REQUIRE(path != nullptr);
  // Without a slash, the system's folders would be searched.
  const Text relative("./{}", path);
  if (const tenon::format::FileKind kind = kind_of_file_at(path);
      kind.use != kind.Unknown && kind.use != kind.Library) {
    return error(TENON_INVALID_FILE, "{}: expected a shared library, found {}", path,
                 kind.description)
        .release();
  }
  const tenon_host_function* function = nullptr;
  Status status = open_plugin(*path == '/' ? path : relative.c_str(), function).about(path);
  if (status.failed()) return status.release();
  for (; function != nullptr && function->name != nullptr; ++function) {
    if (tenon_status* failure = tenon_register_function(function)) {
      return Status::adopt(failure).about(path).release();
    }
  }
  return nullptr;
}
