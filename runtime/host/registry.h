// The process's host functions, by name.
#pragma once

#include <atomic>

#include "runtime/base/status.h"

namespace tenon::runtime {

// Shared by the registry and by the modules that call it.
struct Callee {
  tenon_host_function function;
  std::atomic<uint64_t> references = 1;
  uint64_t lookups = 0;
  Callee* next = nullptr;
};

Status register_function(const tenon_host_function& function);
bool unregister_function(std::string_view name);
void list_functions(void (*visit)(void*, const char*, uint64_t), void* user);

// Gives a plugin's functions. A name with no slash is searched for as shared libraries are.
Status open_plugin(const char* path, const tenon_host_function*& functions);

// Gives a reference, to be released. The runtime's own functions need not be registered, and nor
// need those of the optional libraries, which this loads.
Status look_up(std::string_view name, Callee*& callee);
void release(Callee* callee);

// What a callee reported by returning `code` and `result`. `place` may be empty.
Status callee_failure(std::string_view place, const Callee& callee, int code,
                      const tenon_value& result);

}  // namespace tenon::runtime
