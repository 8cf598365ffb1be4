// Whole pages from the operating system.
#pragma once

#include <cstddef>
#include <span>

#include "runtime/base/status.h"
#include "runtime/os/file.h"

namespace tenon::runtime {

enum class Access : uint8_t { None, Read, ReadWrite, Execute };

size_t page_size();

// For the huge pages that lie wholly within them. It is only advice: small pages work too.
void prefer_huge_pages(std::span<std::byte> bytes);

// iOS never lets a program make code in memory. Elsewhere a security policy may forbid it.
bool can_make_code();

// Each way of mapping first releases what was mapped before.
class Mapping {
 public:
  Mapping() = default;
  Mapping(const Mapping&) = delete;
  ~Mapping() { release(); }

  // Writable zeros, on huge pages where the system has them. Fails if the machine could not back
  // them: the kernel would promise the memory, and kill the process when it is touched.
  Status allocate(uint64_t bytes);
  // Addresses only, until `protect` opens some of them.
  Status reserve(uint64_t bytes);
  // Reading it is fatal if the file shrinks, so a user's file needs a Snapshot.
  Status map_file(const File& file, uint64_t offset, uint64_t bytes);
  void release();
  // Gives back the pages beyond the first `bytes`.
  void shrink(uint64_t bytes);
  // Of a mapped file: lets go of the pages that were read. They come back when they are read again.
  void forget_file_pages() const;
  // Of a mapped file: only the pages that are read should come from the disk.
  void expect_sparse_reads() const;

  // Between the two, this thread may write the zeros, and afterwards any may run them. No thread
  // may ever do both.
  Status begin_code(uint64_t bytes);
  Status finish_code();

  // `offset` is a multiple of the page size.
  Status protect(Access access, uint64_t offset, uint64_t bytes);
  Status protect(Access access) { return protect(access, 0, size_); }

  std::byte* data() const { return data_; }
  uint64_t size() const { return size_; }
  std::span<std::byte> bytes() const { return {data_, size_}; }
  // From the start of the first page.
  std::span<std::byte> pages() const { return mapped_; }

 private:
  Status map(uint64_t bytes, int protection, int flags, int descriptor = -1, uint64_t offset = 0);

  std::byte* data_ = nullptr;
  uint64_t size_ = 0;
  std::span<std::byte> mapped_;  // with the margins that alignment needs
};

}  // namespace tenon::runtime
