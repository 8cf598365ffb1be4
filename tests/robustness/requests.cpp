#include "tests/robustness/requests.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>

#include "tests/robustness/process.h"

namespace tenon::runtime {
namespace {

std::atomic<const Gate*> current_gate = nullptr;
std::atomic<int64_t> live_blocks = 0;
std::atomic<int64_t> live_mapped_bytes = 0;

bool is_granted(std::string_view function) {
  const Gate* gate = current_gate;
  if (gate == nullptr || (*gate)(function)) return true;
  errno = ENOMEM;
  return false;
}

void* count_block(void* block) {
  if (block != nullptr) ++live_blocks;
  return block;
}

}  // namespace

ScopedGate::ScopedGate(Gate gate) : gate_(std::move(gate)) { current_gate = &gate_; }

ScopedGate::~ScopedGate() { current_gate = nullptr; }

Holdings Holdings::now() {
  return {live_blocks, live_mapped_bytes, descriptor_count(), shared_library_count()};
}

void PrintTo(const Holdings& holdings, std::ostream* out) {
  *out << holdings.heap_blocks << " heap blocks, " << holdings.mapped_bytes << " mapped bytes, "
       << holdings.descriptors << " descriptors, " << holdings.shared_libraries << " libraries";
}

// Begins the definition of what the linker puts in the place of `name`, which is then real_`name`.
// CMakeLists.txt finds the functions to wrap by these lines.
#define WRAP(Result, name, ...)                         \
  Result real_##name(__VA_ARGS__) asm("__real_" #name); \
  Result wrap_##name(__VA_ARGS__) asm("__wrap_" #name); \
  Result wrap_##name(__VA_ARGS__)

WRAP(void*, malloc, size_t bytes) {
  return is_granted("malloc") ? count_block(real_malloc(bytes)) : nullptr;
}

WRAP(void*, calloc, size_t count, size_t bytes) {
  return is_granted("calloc") ? count_block(real_calloc(count, bytes)) : nullptr;
}

WRAP(void*, realloc, void* block, size_t bytes) {
  if (!is_granted("realloc")) return nullptr;
  return block == nullptr ? count_block(real_realloc(block, bytes)) : real_realloc(block, bytes);
}

// GoogleTest frees what this returns.
WRAP(void*, strdup, const char* text) { return count_block(real_strdup(text)); }

WRAP(void, free, void* block) {
  if (block != nullptr) --live_blocks;
  real_free(block);
}

WRAP(void*, mmap, void* hint, size_t bytes, int access, int flags, int descriptor, off_t offset) {
  if (!is_granted("mmap")) return MAP_FAILED;
  void* address = real_mmap(hint, bytes, access, flags, descriptor, offset);
  if (address != MAP_FAILED) live_mapped_bytes += bytes;
  return address;
}

WRAP(int, munmap, void* address, size_t bytes) {
  const int result = real_munmap(address, bytes);
  if (result == 0) live_mapped_bytes -= bytes;
  return result;
}

WRAP(int, mprotect, void* address, size_t bytes, int access) {
  return is_granted("mprotect") ? real_mprotect(address, bytes, access) : -1;
}

WRAP(int, pthread_create, pthread_t* thread, const pthread_attr_t* attributes,
     void* (*start)(void*), void* argument) {
  if (!is_granted("pthread_create")) return EAGAIN;
  return real_pthread_create(thread, attributes, start, argument);
}

WRAP(int, pthread_atfork, void (*before)(), void (*parent)(), void (*child)()) {
  return is_granted("pthread_atfork") ? real_pthread_atfork(before, parent, child) : ENOMEM;
}

WRAP(int, open, const char* path, int flags, mode_t mode) {
  return is_granted("open") ? real_open(path, flags, mode) : -1;
}

WRAP(int, mkdir, const char* path, mode_t mode) {
  return is_granted("mkdir") ? real_mkdir(path, mode) : -1;
}

WRAP(int, linkat, int from_folder, const char* from, int to_folder, const char* to, int flags) {
  return is_granted("linkat") ? real_linkat(from_folder, from, to_folder, to, flags) : -1;
}

WRAP(ssize_t, write, int descriptor, const void* from, size_t bytes) {
  return is_granted("write") ? real_write(descriptor, from, bytes) : -1;
}

WRAP(ssize_t, pread, int descriptor, void* into, size_t bytes, off_t offset) {
  return is_granted("pread") ? real_pread(descriptor, into, bytes, offset) : -1;
}

}  // namespace tenon::runtime
