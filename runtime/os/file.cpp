#include "runtime/os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstdlib>

namespace tenon::runtime {
namespace {

File::Stamp stamp_of(const struct stat& facts) {
  const auto nanoseconds = [](timespec time) {
    return static_cast<int64_t>(time.tv_sec * uint64_t{1'000'000'000} + time.tv_nsec);
  };
  const auto both = [](uint64_t high, uint64_t low) { return high << 32 | low; };
#ifdef __APPLE__
  const timespec modified = facts.st_mtimespec, touched = facts.st_ctimespec;
#else
  const timespec modified = facts.st_mtim, touched = facts.st_ctim;
#endif
  return {nanoseconds(modified), nanoseconds(touched), both(facts.st_nlink, facts.st_mode),
          both(facts.st_uid, facts.st_gid)};
}

bool are_one_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

Status measure(File& file) {
  struct stat facts{};
  if (fstat(file.descriptor, &facts) != 0) return system_error("read the file");
  if (!S_ISREG(facts.st_mode)) {
    return error(TENON_INVALID_FILE, "expected a regular file, found {}",
                 S_ISDIR(facts.st_mode) ? "a directory" : "a pipe or a device");
  }
  file.size = facts.st_size;
  file.stamp = stamp_of(facts);
  file.device = facts.st_dev;
  file.inode = facts.st_ino;
  return {};
}

}  // namespace

Status File::open(const char* path) {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_error("open the file");
  Status status = measure(*this);
  if (status.failed()) close();
  return status;
}

void File::close() {
  if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
}

Status File::park(const char* path, Heap& heap) {
  std::array<char, PATH_MAX> resolved{};
  if (realpath(path, resolved.data()) == nullptr) return system_error("find the file");
  TENON_TRY(heap.copy(resolved.data(), parked_at));
  close();
  return {};
}

Status File::while_open(FunctionRef<Status(const File&)> use) const {
  if (parked_at == nullptr) return use(*this);
  File now;
  TENON_TRY(now.open(parked_at));
  Status status = now.device == device && now.inode == inode
                      ? use({now.descriptor, size, stamp, device, inode})
                      : error(TENON_INVALID_FILE, "the file was replaced while it was read");
  now.close();
  return status;
}

Status File::read(uint64_t offset, std::span<std::byte> into) const {
  while (!into.empty()) {
    const ssize_t count = pread(descriptor, into.data(), into.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) return system_error("read the file");
    if (count == 0) return error(TENON_INVALID_FILE, "the file shrank while it was being read");
    offset += count;
    into = into.subspan(count);
  }
  return {};
}

// A writer can put the time of modification back, but not the time of the last touch. That also
// moves for a new name, mode or owner, which are harmless.
Status File::check_unchanged(const char* path) const {
  if (parked_at != nullptr)
    return while_open([&](const File& open) { return open.check_unchanged(parked_at); });
  File now = {descriptor};
  TENON_TRY(measure(now));
  const bool is_unexplained = now.stamp.touched != stamp.touched && is_at(path) &&
                              now.stamp.links_and_mode == stamp.links_and_mode &&
                              now.stamp.owners == stamp.owners;
  if (now.size == size && now.stamp.modified == stamp.modified && !is_unexplained) return {};
  return error(TENON_INVALID_FILE, "the file has changed since it was opened");
}

bool File::is_at(const char* path) const {
  struct stat named{}, open{};
  return stat(path, &named) == 0 && fstat(descriptor, &open) == 0 && are_one_file(named, open);
}

bool is_same_file(const char* path, const char* other) {
  struct stat a{}, b{};
  return stat(path, &a) == 0 && stat(other, &b) == 0 && are_one_file(a, b);
}

format::FileKind kind_of_file_at(const char* path) {
  std::array<char, format::kSniffedBytes> buffer{};
  File file;
  const bool is_open = !file.open(path).failed();
  const auto start = std::span(buffer).first(std::min<uint64_t>(buffer.size(), file.size));
  const bool is_read = is_open && !file.read(0, std::as_writable_bytes(start)).failed();
  file.close();
  if (!is_read) return {format::FileKind::Unknown, "a file that cannot be read"};
  return format::kind_of_file({start.data(), start.size()});
}

}  // namespace tenon::runtime
