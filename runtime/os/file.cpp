#include "runtime/os/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

namespace tenon::runtime {
namespace {

Status measure(int descriptor, uint64_t& size) {
  struct stat facts{};
  if (fstat(descriptor, &facts) != 0) return system_error("read the file");
  if (!S_ISREG(facts.st_mode)) {
    return error(TENON_INVALID_FILE, "expected a regular file, found {}",
                 S_ISDIR(facts.st_mode) ? "a directory" : "a pipe or a device");
  }
  size = facts.st_size;
  return {};
}

}  // namespace

Status File::open(const char* path) {
  // Without O_NONBLOCK, opening a pipe waits for a writer.
  descriptor = ::open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return system_error("open the file");
  Status status = measure(descriptor, size);
  if (status.failed()) close();
  return status;
}

void File::close() {
  if (descriptor >= 0) ::close(std::exchange(descriptor, -1));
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

}  // namespace tenon::runtime
