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

#ifdef __linux__
#include <linux/fs.h>
#include <linux/memfd.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#else
#include <sys/clonefile.h>
#endif

#include "runtime/base/byte_count.h"

namespace tenon::runtime {
namespace {

#ifdef __ANDROID__
constexpr const char* kFolderOnDisk = "/data/local/tmp";
#else
constexpr const char* kFolderOnDisk = "/var/tmp";  // /tmp may be memory
#endif

// So that no path below is too long for a Text.
constexpr size_t kLongestPath = 1900;
constexpr int kMostLinks = 40;  // as in Linux
constexpr mode_t kReadWriteForAll = 0666;
constexpr mode_t kReadWriteForOwner = 0600;
constexpr std::string_view kPartial = ".partial";

const char* temporary_folder() {
  const char* folder = std::getenv("TMPDIR");
  return folder == nullptr || *folder == '\0' ? kFolderOnDisk : folder;
}

// With its slash, or empty.
std::string_view folder_of(const Text& path) { return {path.c_str(), path.view().rfind('/') + 1}; }

// With its dot, or empty.
std::string_view extension_of(const Text& path) {
  std::string_view name = path.view();
  name.remove_prefix(folder_of(path).size());
  name.remove_prefix(std::min(name.size(), name.rfind('.')));
  return name;
}

Text new_name_in(std::string_view folder, std::string_view extension = kPartial) {
  static std::atomic<unsigned> count;
  return Text("{}/.tenon-{}-{}-{}{}", folder, getpid(), std::time(nullptr), count++, extension);
}

// Unlike realpath, this also follows a link to a file that does not exist yet.
Status follow_links(Text& path) {
  std::array<char, PATH_MAX> buffer{};
  for (int links = 0; links < kMostLinks; ++links) {
    const ssize_t length = readlink(path.c_str(), buffer.data(), buffer.size());
    if (length <= 0) return {};
    path = Text("{}{}", buffer[0] == '/' ? "" : folder_of(path),
                std::string_view(buffer.data(), length));
  }
  errno = ELOOP;
  return system_error("write the file");
}

// Returns whether the file now has the same list as the old one, or none like it.
bool copy_access_list([[maybe_unused]] const char* old, [[maybe_unused]] int descriptor) {
#ifdef __linux__
  constexpr const char* kName = "system.posix_acl_access";
  std::array<char, 4096> list;
  const ssize_t size = getxattr(old, kName, list.data(), list.size());
  if (size > 0) return fsetxattr(descriptor, kName, list.data(), size, 0) == 0;
  if (errno == ERANGE) return false;
  fremovexattr(descriptor, kName);  // the folder may have given it one
#endif
  return true;
}

// Where the system refuses a step, the file is left less readable than the old one, never more.
void copy_permissions(const char* old, const struct stat& facts, int descriptor) {
  const bool has_group = fchown(descriptor, facts.st_uid, facts.st_gid) == 0 ||
                         fchown(descriptor, -1, facts.st_gid) == 0;
  mode_t mode = facts.st_mode & (S_IRWXU | S_IRWXG | S_IRWXO);
  if (!has_group || !copy_access_list(old, descriptor)) mode &= ~S_IRWXG | (mode & S_IRWXO) << 3;
  fchmod(descriptor, mode);
}

Status write_all(std::span<const std::byte> bytes, const auto& write_some) {
  while (!bytes.empty()) {
    const ssize_t count = write_some(bytes);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return system_error("write the file");
    bytes = bytes.subspan(count);
  }
  return {};
}

}  // namespace

NewFile::~NewFile() {
  file_.close();
  if (has_name_) unlink(partial_.c_str());
}

Status NewFile::create_for(const char* path) {
  path_ << path;
  TENON_TRY(follow_links(path_));
  struct stat old{};
  if (stat(path, &old) != 0) return create_beside_path(kReadWriteForAll);
  if (!S_ISREG(old.st_mode)) {
    return error(TENON_INVALID_ARGUMENT, "cannot replace it: it is not a regular file");
  }
  TENON_TRY(create_beside_path(kReadWriteForOwner));
  copy_permissions(path, old, file_.descriptor);
  return {};
}

Status NewFile::create_or_open(const char* path) {
  if (!is_stream(path)) return create_for(path);
  kind_ = Stream;
  file_.descriptor = ::open(path, O_WRONLY | O_TRUNC | O_CLOEXEC);
  return file_.descriptor >= 0 ? Status() : system_error("write the file");
}

Status NewFile::create_private(const char* path) {
  kind_ = Disposable;
  path_ << path;
  return create_beside_path(kReadWriteForOwner);
}

Status NewFile::create_temporary() {
  TENON_TRY(create_in(temporary_folder(), kReadWriteForOwner).about(temporary_folder()));
  if (std::exchange(has_name_, false)) unlink(partial_.c_str());
  return {};
}

#ifdef __linux__

Status NewFile::create_in_memory() {
  file_.descriptor = static_cast<int>(syscall(SYS_memfd_create, "tenon", MFD_CLOEXEC));
  return file_.descriptor >= 0 ? Status() : system_error("create a file in memory");
}

Status NewFile::create_clone(const File& original) {
  TENON_TRY(create_temporary());
  if (ioctl(file_.descriptor, FICLONE, original.descriptor) != 0)
    return system_error("clone the file");
  file_.size = original.size;
  return {};
}

#else

Status NewFile::create_in_memory() { return create_temporary(); }

Status NewFile::create_clone(const File& original) {
  partial_ = new_name_in(temporary_folder());
  if (fclonefileat(original.descriptor, AT_FDCWD, partial_.c_str(), 0) != 0)
    return system_error("clone the file");
  Status status = file_.open(partial_.c_str());
  unlink(partial_.c_str());
  return status;
}

#endif

Status NewFile::create_beside_path(unsigned mode) {
  if (path_.view().size() > kLongestPath)
    return error(TENON_INVALID_ARGUMENT, "the path is longer than {} bytes", kLongestPath);
  return create_in(folder_of(path_).empty() ? "." : folder_of(path_), mode);
}

Status NewFile::create_in(std::string_view folder, unsigned mode) {
  partial_ = new_name_in(folder, kind_ == Disposable ? extension_of(path_) : kPartial);
#ifdef O_TMPFILE
  // Only through /proc can such a file be given a name later.
  if (access("/proc/self/fd", X_OK) == 0) {
    file_.descriptor = ::open(Text("{}", folder).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (file_.descriptor >= 0) return {};
  }
#endif
  file_.descriptor = ::open(partial_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  has_name_ = file_.descriptor >= 0;
  return has_name_ ? Status() : system_error("write the file");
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
  const uint64_t end = offset + bytes.size();
  file_.size = std::max(file_.size, end);
  return write_all(bytes, [&](std::span<const std::byte> rest) {
    return pwrite(file_.descriptor, rest.data(), rest.size(), end - rest.size());
  });
}

Status NewFile::append(std::span<const std::byte> bytes) {
  file_.size += bytes.size();
  return write_all(bytes, [&](std::span<const std::byte> rest) {
    return ::write(file_.descriptor, rest.data(), rest.size());
  });
}

// The contents reach the disk before the name does, so that a crash leaves the old file or the new.
Status NewFile::publish() {
  if (kind_ == Stream) return {};
  if (kind_ == Durable && fsync(file_.descriptor) != 0) return system_error("write the file");
  if (!has_name_) {
    const auto link_as = [&](const Text& name) {
      const Text open_file("/proc/self/fd/{}", file_.descriptor);
      return linkat(AT_FDCWD, open_file.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
    };
    if (link_as(path_)) return {};
    has_name_ = link_as(partial_);  // a link cannot replace a file
  }
  if (!has_name_ || std::rename(partial_.c_str(), path_.c_str()) != 0)
    return system_error("put the file in place");
  has_name_ = false;
  return {};
}

bool is_stream(const char* path) {
  struct stat facts{};
  if (stat(path, &facts) != 0) return false;
  Text name("{}", path);
  return !S_ISREG(facts.st_mode) ||
         (!follow_links(name).failed() && name.view().size() <= kLongestPath &&
          !is_same_file(path, name.c_str()));
}

}  // namespace tenon::runtime
