#include "tools/data/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <filesystem>

#include "embed/c_api.h"
#include "import/mlir/limits.h"
#include "runtime/os/machine.h"

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view action, const std::string& name) {
  throw Error(fmt::format("{}: cannot {} the file: {}", name, action, std::strerror(errno)));
}

int leave_open(FILE* stream) { return stream == stdin ? 0 : std::fflush(stream); }

void write_to(const std::string& path, const char* mode, const OutputFile& file) {
  const bool is_standard = path == "-";
  FILE* stream = is_standard ? stdout : std::fopen(path.c_str(), mode);
  if (stream == nullptr) fail_to("write", file.path);
  for (const auto part : {std::as_bytes(std::span(file.header)), file.body}) {
    if (!part.empty()) std::fwrite(part.data(), 1, part.size(), stream);
  }
  const bool failed = std::ferror(stream) != 0;
  if ((is_standard ? leave_open : std::fclose)(stream) != 0 || failed) fail_to("write", file.path);
}

// Files under temporary names beside their destinations. Those not published are removed, and an
// interrupt waits until they have been.
class Drafts {
 public:
  Drafts() {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&interrupts, number);
    pthread_sigmask(SIG_BLOCK, &interrupts, &previous_mask_);
  }
  Drafts(const Drafts&) = delete;
  ~Drafts() {
    for (const Draft& draft : drafts_) unlink(draft.temporary.c_str());
    pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
  }

  void write(const OutputFile& file) {
    std::error_code unresolved;
    fs::path destination = fs::weakly_canonical(file.path, unresolved);  // through any link
    if (unresolved) destination = file.path;
    const fs::path temporary =
        destination.parent_path() / fmt::format(".tenon-{}-{}", getpid(), drafts_.size());
    drafts_.push_back({temporary, destination});
    write_to(temporary, "wbx", file);
  }

  void publish() {
    for (const auto& [temporary, destination] : drafts_) {
      if (std::rename(temporary.c_str(), destination.c_str()) != 0) fail_to("write", destination);
    }
    drafts_.clear();
  }

 private:
  struct Draft {
    fs::path temporary, destination;
  };

  std::vector<Draft> drafts_;
  sigset_t previous_mask_{};
};

// A device or a pipe must be written to, not replaced.
bool is_replaceable(const std::string& path) {
  struct stat facts{};
  return path != "-" && (stat(path.c_str(), &facts) != 0 || S_ISREG(facts.st_mode));
}

}  // namespace

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "<stdin>" : path),
      stream_(path == "-" ? stdin : std::fopen(path.c_str(), "rb"),
              path == "-" ? leave_open : std::fclose) {
  struct stat facts{};
  if (!stream_ || fstat(fileno(stream_.get()), &facts) != 0) fail_to("open", name_);
  if (S_ISREG(facts.st_mode) && path != "-") size_ = facts.st_size;
}

size_t InputFile::read(std::span<std::byte> into) {
  const size_t count = into.empty() ? 0 : std::fread(into.data(), 1, into.size(), stream_.get());
  if (std::ferror(stream_.get()) != 0) fail_to("read", name_);
  return count;
}

std::string InputFile::read_text(size_t bytes) {
  std::string text(bytes, '\0');
  text.resize(read(std::as_writable_bytes(std::span(text))));
  return text;
}

void InputFile::read_rest(std::string& text) {
  const auto reserve = [&](uint64_t needed, uint64_t room) {
    if (needed > mlir::kMaxFileBytes) {
      throw Error(fmt::format("{}: the file is larger than the limit of {}", name_,
                              format_bytes(mlir::kMaxFileBytes)));
    }
    require_memory(room, name_);
    text.reserve(room);
  };
  if (size_) reserve(*size_, *size_);
  constexpr size_t kChunkBytes = 64 << 10;
  for (std::string chunk; !(chunk = read_text(kChunkBytes)).empty(); text += chunk) {
    const uint64_t needed = text.size() + chunk.size();
    if (needed > text.capacity()) reserve(needed, 2 * needed);
  }
}

void write_files(std::span<const OutputFile> files) {
  for (const OutputFile& file : files) {  // first, since a pipe may block for ever
    if (!is_replaceable(file.path)) write_to(file.path, "wb", file);
  }
  Drafts drafts;
  for (const OutputFile& file : files) {
    if (is_replaceable(file.path)) drafts.write(file);
  }
  drafts.publish();
}

void require_memory(uint64_t bytes, const std::string& what) {
  check(runtime::check_available(bytes).about(what).release());
}

std::string format_bytes(uint64_t bytes) {
  return runtime::Text("{}", runtime::Bytes{bytes}).c_str();
}

}  // namespace tenon::tools
