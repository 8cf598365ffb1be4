#include "runtime/host/registry.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <new>

#include "runtime/abi/abi.h"
#include "runtime/os/library.h"
#include "runtime/os/process.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

constinit Mutex mutex;
[[maybe_unused]] const bool kSurvivesForks = hold_across_forks<mutex>();
constinit Callee* first = nullptr;

// Prints a line of its arguments.
int trace(void*, const tenon_value* arguments, size_t count, tenon_value*) {
  flockfile(stdout);
  for (const tenon_value& value : std::span(arguments, count)) {
    if (&value != arguments) std::putchar(' ');
    if (value.kind == TENON_INTEGER) std::printf("%" PRId64, value.integer);
    if (value.kind == TENON_UNSIGNED) std::printf("%" PRIu64, value.unsigned_integer);
    if (value.kind == TENON_REAL) std::printf("%.9g", value.real);
    if (value.kind == TENON_STRING) std::fputs(value.string, stdout);
  }
  std::putchar('\n');
  funlockfile(stdout);
  return 0;
}

constinit Callee own_trace = {{"tenon.trace", trace}};

// The link that points to the function, or else the null one at the end. Needs the lock.
Callee*& find(std::string_view name) {
  Callee** link = &first;
  while (*link != nullptr && name != (*link)->function.name) link = &(*link)->next;
  return *link;
}

// Returns whether there was one before. That is released last, since it may use the registry.
bool replace(std::string_view name, Callee* replacement) {
  mutex.lock();
  Callee*& link = find(name);
  Callee* const old = link;
  if (old != nullptr) link = old->next;
  if (replacement != nullptr) replacement->next = std::exchange(link, replacement);
  mutex.unlock();
  release(old);
  return old != nullptr;
}

Callee* retain(std::string_view name) {
  mutex.lock();
  Callee* callee = find(name);
  if (callee == nullptr && name == own_trace.function.name) callee = &own_trace;
  if (callee != nullptr) {
    ++callee->references;
    ++callee->lookups;
  }
  mutex.unlock();
  return callee;
}

struct OptionalLibrary {
  const char* prefix;
  const char* file;
};
constexpr OptionalLibrary kOptionalLibraries[] = {{abi::kLapackPrefix, "libtenon_lapack.so"},
                                                  {abi::kCollectivePrefix, "libtenon_mpi.so"}};

// Registers only that function, so that the user's own stay.
Status register_from_library(std::string_view name) {
  for (const auto& [prefix, file] : kOptionalLibraries) {
    if (!name.starts_with(prefix)) continue;
    const tenon_host_function* function = nullptr;
    TENON_TRY(open_plugin(file, function).about(Text("'{}' needs {}", name, file).view()));
    for (; function != nullptr && function->name != nullptr; ++function) {
      if (name == function->name) return register_function(*function);
    }
  }
  return {};
}

}  // namespace

Status open_plugin(const char* path, const tenon_host_function*& functions) {
  void* address = nullptr;
  TENON_TRY(find_in_library(path, "tenon_plugin_v1", address));
  functions = reinterpret_cast<decltype(&tenon_plugin_v1)>(address)();
  return {};
}

Status register_function(const tenon_host_function& function) {
  const std::string_view name = function.name;
  void* memory = std::malloc(sizeof(Callee) + name.size() + 1);
  if (memory == nullptr) return Status::out_of_memory();
  char* copy = static_cast<char*>(memory) + sizeof(Callee);
  *std::ranges::copy(name, copy).out = '\0';
  replace(name, new (memory) Callee{{copy, function.call, function.user, function.release}});
  return {};
}

bool unregister_function(std::string_view name) { return replace(name, nullptr); }

void list_functions(void (*visit)(void*, const char*, uint64_t), void* user) {
  mutex.lock();
  for (const Callee* each = first; each != nullptr; each = each->next) {
    visit(user, each->function.name, each->lookups);
  }
  mutex.unlock();
}

Status look_up(std::string_view name, Callee*& callee) {
  callee = retain(name);
  if (callee == nullptr) {
    TENON_TRY(register_from_library(name));
    callee = retain(name);
  }
  if (callee != nullptr) return {};
  return error(TENON_UNSUPPORTED,
               "the host function '{}' is not registered; register it, or load its plugin, first",
               name);
}

void release(Callee* callee) {
  if (callee == nullptr || --callee->references > 0) return;
  if (callee->function.release != nullptr) callee->function.release(callee->function.user);
  std::free(callee);
}

Status callee_failure(std::string_view place, const Callee& callee, int code,
                      const tenon_value& result) {
  tenon_failure* failure = result.kind == TENON_FAILURE ? result.failure : nullptr;
  const char* message = failure != nullptr            ? failure->message
                        : result.kind == TENON_STRING ? result.string
                                                      : nullptr;
  Text prefix("{}{}the host function '{}' failed", place, place.empty() ? "" : ": ",
              callee.function.name);
  if (message == nullptr) prefix << " with status " << code;
  if (message != nullptr) prefix << ": ";
  return Status::from_callee(prefix.view(), message != nullptr ? message : "", failure);
}

}  // namespace tenon::runtime
