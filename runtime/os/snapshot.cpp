#include "runtime/os/snapshot.h"

#include <algorithm>

#ifdef __linux__
#include <linux/magic.h>
#include <sys/vfs.h>
#else
#include <sys/mount.h>
#endif

#include "runtime/os/new_file.h"

namespace tenon::runtime {
namespace {

constexpr uint64_t kCopiedAtOnce = 256 << 10;

// On Linux a read-only mount is not enough, since another mount of the same files may be writable.
bool can_never_change(const File& file) {
  struct statfs facts{};
  if (fstatfs(file.descriptor, &facts) != 0) return false;
#ifdef __linux__
  constexpr uint32_t kErofs = 0xE0F5E1E2;
  const auto type = static_cast<uint32_t>(facts.f_type);
  return type == SQUASHFS_MAGIC || type == ISOFS_SUPER_MAGIC || type == kErofs;
#else
  return (facts.f_flags & MNT_RDONLY) != 0 && (facts.f_flags & MNT_LOCAL) != 0;
#endif
}

}  // namespace

bool Snapshot::share(const File& file, uint64_t offset, uint64_t bytes) {
  if (bytes < kLeastShared || mapping_.map_file(file, offset, bytes).failed()) return false;
  if (can_never_change(file)) return true;
  // The file may have shrunk before it was held.
  std::array<std::byte, 1> last;
  const auto reaches_end = [&](const File& held) {
    return !held.read(offset + bytes - 1, last).failed();
  };
  if (lease_.take(file, offset - offset % page_size(), mapping_.pages())) {
    if (reaches_end(file)) return true;
    lease_.release();
  }
  mapping_.release();
  NewFile clone;
  return !clone.create_clone(file).failed() && reaches_end(clone.file()) &&
         !mapping_.map_file(clone.file(), offset, bytes).failed();
}

Status Snapshot::take(const File& file, uint64_t offset, uint64_t bytes, uint64_t room) {
  if (share(file, offset, bytes)) return {};
  if (bytes > room && !copy_to_file(file, offset, bytes).failed()) return {};
  return copy_to_memory(file, offset, bytes);
}

Status Snapshot::copy_to_memory(const File& file, uint64_t offset, uint64_t bytes) {
  is_in_memory_ = true;
  TENON_TRY(mapping_.allocate(bytes));
  TENON_TRY(file.read(offset, mapping_.bytes()));
  return mapping_.protect(Access::Read);
}

Status Snapshot::copy_to_file(const File& file, uint64_t offset, uint64_t bytes) {
  NewFile copy;
  TENON_TRY(copy.create_temporary());
  TENON_TRY(copy.reserve(bytes));
  Mapping buffer;
  TENON_TRY(buffer.allocate(kCopiedAtOnce));
  for (uint64_t at = 0; at < bytes; at += kCopiedAtOnce) {
    const auto part = buffer.bytes().first(std::min(kCopiedAtOnce, bytes - at));
    TENON_TRY(file.read(offset + at, part));
    TENON_TRY(copy.write(at, part));
  }
  return mapping_.map_file(copy.file(), 0, bytes);
}

Status Snapshot::check() const {
  if (lease_.has_kept_pages()) return {};
  return error(TENON_INVALID_FILE,
               "the file was opened for writing while it was in use, and there was no room or time "
               "to keep a copy; load it again");
}

void Snapshot::forget_file_pages() const {
  if (!is_in_memory_) mapping_.forget_file_pages();
}

void Snapshot::expect_sparse_reads() const { mapping_.expect_sparse_reads(); }

}  // namespace tenon::runtime
