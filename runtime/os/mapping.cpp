#include "runtime/os/mapping.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>

#ifdef __APPLE__
#include <TargetConditionals.h>
#include <libkern/OSCacheControl.h>
#include <pthread.h>
#endif

#include "runtime/base/byte_count.h"
#include "runtime/os/machine.h"

namespace tenon::runtime {
namespace {

// On x86-64, and on AArch64 with 4 KiB pages.
constexpr uint64_t kHugePage = 2 << 20;

constexpr int kReadWrite = PROT_READ | PROT_WRITE;

int protection_of(Access access) {
  constexpr std::array kFlags = {PROT_NONE, PROT_READ, kReadWrite, PROT_READ | PROT_EXEC};
  return kFlags[static_cast<size_t>(access)];
}

}  // namespace

size_t page_size() { return sysconf(_SC_PAGESIZE); }

void prefer_huge_pages([[maybe_unused]] std::span<std::byte> bytes) {
#ifdef MADV_HUGEPAGE
  const uint64_t margin = -reinterpret_cast<uintptr_t>(bytes.data()) % kHugePage;
  if (bytes.size() >= margin + kHugePage)
    madvise(bytes.data() + margin, bytes.size() - margin, MADV_HUGEPAGE);
#endif
}

Status Mapping::allocate(uint64_t bytes) {
  release();
  TENON_TRY(check_available(bytes));
  if (bytes < kHugePage) return map(bytes, kReadWrite, MAP_ANON);

  // Streaming through small pages costs a TLB miss for each, and stops the prefetcher there too.
  TENON_TRY(map(add_bytes(bytes, kHugePage), kReadWrite, MAP_ANON));
  data_ += -reinterpret_cast<uintptr_t>(data_) % kHugePage;
  size_ = bytes;
  prefer_huge_pages(this->bytes());
  return {};
}

Status Mapping::reserve(uint64_t bytes) { return map(bytes, PROT_NONE, MAP_ANON); }

Status Mapping::map_file(const File& file, uint64_t offset, uint64_t bytes) {
  const uint64_t margin = offset % page_size();
  TENON_TRY(map(margin + bytes, PROT_READ, 0, file.descriptor, offset - margin));
  data_ += margin;
  size_ = bytes;
  return {};
}

Status Mapping::map(uint64_t bytes, int protection, int flags, int descriptor, uint64_t offset) {
  release();
  const uint64_t length = bytes > 0 ? bytes : 1;  // an empty buffer still gets an address
  void* address = mmap(nullptr, length, protection, MAP_PRIVATE | flags, descriptor, offset);
  if (address == MAP_FAILED) return system_error(Text("map {}", Bytes{bytes}).view());
  data_ = static_cast<std::byte*>(address);
  size_ = bytes;
  mapped_ = {data_, length};
  return {};
}

void Mapping::shrink(uint64_t bytes) {
  const uint64_t kept = data_ - mapped_.data() + round_up(bytes, page_size());
  if (kept < mapped_.size() && munmap(mapped_.data() + kept, mapped_.size() - kept) == 0) {
    mapped_ = mapped_.first(kept);
  }
  size_ = bytes;
}

void Mapping::release() {
  if (data_ != nullptr) munmap(mapped_.data(), mapped_.size());
  data_ = nullptr;
  size_ = 0;
}

void Mapping::forget_file_pages() const { madvise(mapped_.data(), mapped_.size(), MADV_DONTNEED); }

void Mapping::expect_sparse_reads() const { madvise(mapped_.data(), mapped_.size(), MADV_RANDOM); }

Status Mapping::protect(Access access, uint64_t offset, uint64_t bytes) {
  if (bytes == 0 || mprotect(data_ + offset, bytes, protection_of(access)) == 0) return {};
  return system_error(access == Access::Execute ? "make memory executable" : "protect memory");
}

#if defined(__APPLE__) && defined(__aarch64__)
#if TARGET_OS_OSX
#define TENON_MAP_JIT
#endif
#endif

#ifdef TENON_MAP_JIT

// The processor lets each thread either write such pages or run them. A hardened app gets them
// only with the entitlement com.apple.security.cs.allow-jit.
bool can_make_code() {
  void* page = mmap(nullptr, 1, kReadWrite | PROT_EXEC, MAP_PRIVATE | MAP_ANON | MAP_JIT, -1, 0);
  if (page == MAP_FAILED) return errno == ENOMEM;
  munmap(page, 1);
  return true;
}

Status Mapping::begin_code(uint64_t bytes) {
  TENON_TRY(map(bytes, kReadWrite | PROT_EXEC, MAP_ANON | MAP_JIT));
  pthread_jit_write_protect_np(0);
  return {};
}

Status Mapping::finish_code() {
  pthread_jit_write_protect_np(1);
  sys_icache_invalidate(data_, size_);
  return {};
}

#else

// A lack of memory is no refusal: the load reports it, and does not settle for slower code.
bool can_make_code() {
#ifdef __APPLE__
  if (TARGET_OS_IPHONE) return false;  // mprotect may agree, and the first call is then fatal
#endif
  void* page = mmap(nullptr, 1, kReadWrite, MAP_PRIVATE | MAP_ANON, -1, 0);
  if (page == MAP_FAILED) return true;
  const bool is_allowed = mprotect(page, 1, protection_of(Access::Execute)) == 0 || errno == ENOMEM;
  munmap(page, 1);
  return is_allowed;
}

Status Mapping::begin_code(uint64_t bytes) { return allocate(bytes); }

Status Mapping::finish_code() {
#ifdef __APPLE__
  sys_icache_invalidate(data_, size_);
#else
  char* code = reinterpret_cast<char*>(data_);
  __builtin___clear_cache(code, code + size_);
#endif
  return protect(Access::Execute);
}

#endif

}  // namespace tenon::runtime
