#include "runtime/os/library.h"

#ifdef __linux__

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#ifdef __GLIBC__
#include <gnu/libc-version.h>
#endif

#include "runtime/os/code_file.h"
#include "runtime/os/fork_barrier.h"

// Some C libraries keep these in libdl, which a program that never comes here should not need.
#pragma weak dlsym
#pragma weak dlerror
#pragma weak dlclose

namespace tenon::runtime {
namespace {

// Null in a static program, whose linker would warn if this file so much as named dlopen.
auto find_dlopen() {
  void* address = &dlsym != nullptr ? dlsym(RTLD_DEFAULT, "dlopen") : nullptr;
  return reinterpret_cast<void* (*)(const char*, int)>(address);
}

// Older ones write to an image's dynamic section whether or not they may, and crash.
bool takes_read_only_images() {
#ifdef __GLIBC__
  return strverscmp(gnu_get_libc_version(), "2.35") >= 0;
#else
  return true;
#endif
}

// Android has no dlinfo.
std::byte* find_base(const char* path) {
  struct Search {
    const char* path;
    uintptr_t base;
  } search = {path, 0};
  const auto visit = [](dl_phdr_info* library, size_t, void* state) {
    Search& wanted = *static_cast<Search*>(state);
    if (library->dlpi_name == nullptr || std::strcmp(library->dlpi_name, wanted.path) != 0)
      return 0;
    wanted.base = library->dlpi_addr;
    return 1;
  };
  dl_iterate_phdr(visit, &search);
  return reinterpret_cast<std::byte*>(search.base);
}

}  // namespace

// A fork in the middle of the system loader's work leaves glibc's list of libraries locked in the
// child, or half changed. Hence the barriers here and below.
Library::~Library() {
  if (handle_ == nullptr) return;
  const ForkBarrier barrier;
  dlclose(handle_);
}

Status find_in_library(const char* path, const char* symbol, void*& address) {
  const auto load = find_dlopen();
  if (load == nullptr) return error(TENON_UNSUPPORTED, "a static program cannot load a library");
  void* handle = load(path, RTLD_NOW);
  if (handle == nullptr) return error(TENON_INVALID_FILE, "cannot load it: {}", dlerror());
  address = dlsym(handle, symbol);
  if (address != nullptr) return {};
  return error(TENON_INVALID_FILE, "the library does not define {}", symbol);
}

Status Library::open(std::span<const std::byte> image, uint64_t hash, bool has_writable_data) {
  const auto load = find_dlopen();
  if (load == nullptr) {
    return error(TENON_UNSUPPORTED,
                 "the system loader needs dlopen, and this program is static or lacks libdl");
  }
  if (!has_writable_data && !takes_read_only_images()) {
    return error(TENON_UNSUPPORTED, "the system loader needs glibc 2.35 or later");
  }
  Text path;
  TENON_TRY(store_code_file(image, hash, path).about("the system loader needs a file in TMPDIR"));
  TENON_TRY(ForkBarrier::prepare());
  {
    const ForkBarrier barrier;
    handle_ = load(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) base_ = find_base(path.c_str());
  }
  if (handle_ == nullptr) {
    const char* reason = dlerror();
    return error(TENON_SYSTEM_ERROR, "the system loader refused {}, a file in TMPDIR: {}", path,
                 reason != nullptr ? reason : "it gave no reason");
  }
  if (base_ != nullptr) return {};
  return error(TENON_SYSTEM_ERROR, "the system loader has {} under another name", path);
}

}  // namespace tenon::runtime

#else

namespace tenon::runtime {

Library::~Library() { static_cast<void>(handle_); }

Status Library::open(std::span<const std::byte>, uint64_t, bool) {
  return error(TENON_UNSUPPORTED,
               "this system's loader does not take ELF code; to debug here, link the output of "
               "`tenon compile --emit object`");
}

}  // namespace tenon::runtime

#endif
