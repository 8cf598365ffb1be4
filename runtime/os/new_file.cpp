#include "runtime/os/new_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "runtime/byte_count.h"

namespace tenon::runtime {
namespace {

#ifdef __ANDROID__
constexpr const char* kFolderOnDisk = "/data/local/tmp";
#else
constexpr const char* kFolderOnDisk = "/var/tmp";  // /tmp may be memory
#endif

// So that no path below is too long for a Text.
constexpr size_t kLongestPath = 1900;
constexpr mode_t kReadWriteForAll = 0666;

}  // namespace

NewFile::~NewFile() {
  file_.close();
  if (has_name_) unlink(partial_.c_str());
}

Status NewFile::create_for(const char* path) {
  std::array<char, PATH_MAX> resolved{};
  const std::string_view target =
      realpath(path, resolved.data()) != nullptr ? resolved.data() : path;
  if (target.size() > kLongestPath)
    return error(TENON_INVALID_ARGUMENT, "the path is longer than {} bytes", kLongestPath);
  path_ << target;
  struct stat facts{};
  if (stat(path_.c_str(), &facts) == 0 && !S_ISREG(facts.st_mode)) {
    return error(TENON_INVALID_ARGUMENT, "cannot replace it: it is not a regular file");
  }
  const size_t slash = target.rfind('/');
  return create_in(
      slash == target.npos ? "." : std::string_view(target.begin(), target.begin() + slash + 1));
}

Status NewFile::create_temporary() {
  const char* folder = std::getenv("TMPDIR");
  if (folder == nullptr || *folder == '\0') folder = kFolderOnDisk;
  TENON_TRY(create_in(folder).about(folder));
  if (std::exchange(has_name_, false)) unlink(partial_.c_str());
  return {};
}

Status NewFile::create_in(std::string_view folder) {
  static std::atomic<unsigned> count;
  partial_ = Text("{}/.tenon-{}-{}-{}.partial", folder, getpid(), std::time(nullptr), count++);
#ifdef O_TMPFILE
  // Only through /proc can such a file be given a name later.
  if (access("/proc/self/fd", X_OK) == 0) {
    file_.descriptor =
        ::open(Text("{}", folder).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kReadWriteForAll);
    if (file_.descriptor >= 0) return {};
  }
#endif
  file_.descriptor =
      ::open(partial_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kReadWriteForAll);
  has_name_ = file_.descriptor >= 0;
  return has_name_ ? Status() : system_error("create the file");
}

Status NewFile::reserve(uint64_t bytes) {
  struct statvfs disk{};
  if (fstatvfs(file_.descriptor, &disk) == 0 && disk.f_blocks > 0) {
    const uint64_t room =
        multiply_bytes(geteuid() == 0 ? disk.f_bfree : disk.f_bavail, disk.f_frsize);
    if (bytes > room) {
      return error(TENON_SYSTEM_ERROR, "no space left: the file needs {}, and the disk has {} free",
                   Bytes{bytes}, Bytes{room});
    }
  }
  if (ftruncate(file_.descriptor, bytes) != 0) return system_error("write the file");
  file_.size = bytes;
  return {};
}

Status NewFile::write(uint64_t offset, std::span<const std::byte> bytes) {
  file_.size = std::max(file_.size, offset + bytes.size());
  while (!bytes.empty()) {
    const ssize_t count = pwrite(file_.descriptor, bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return system_error("write the file");
    offset += count;
    bytes = bytes.subspan(count);
  }
  return {};
}

// The contents reach the disk before the name does, so that a crash leaves the old file or the new.
Status NewFile::publish() {
  if (fsync(file_.descriptor) != 0) return system_error("write the file");
  if (!has_name_) {
    const Text open_file("/proc/self/fd/{}", file_.descriptor);
    has_name_ =
        linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, partial_.c_str(), AT_SYMLINK_FOLLOW) == 0;
  }
  if (!has_name_ || std::rename(partial_.c_str(), path_.c_str()) != 0)
    return system_error("put the file in place");
  has_name_ = false;
  return {};
}

bool is_same_file(const char* path, const File& file) {
  struct stat named{};
  struct stat open{};
  return stat(path, &named) == 0 && fstat(file.descriptor, &open) == 0 &&
         named.st_dev == open.st_dev && named.st_ino == open.st_ino;
}

}  // namespace tenon::runtime
