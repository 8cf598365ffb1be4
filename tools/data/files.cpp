#include "tools/data/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstring>
#include <deque>
#include <filesystem>
#include <set>

#include "embed/c_api.h"
#include "import/mlir/limits.h"
#include "runtime/os/machine.h"
#include "runtime/os/new_file.h"
#include "runtime/weights/weight_set.h"
#include "tools/cli/options.h"

namespace tenon::tools {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to(std::string_view action, const std::string& name) {
  throw Error(fmt::format("{}: cannot {} the file: {}", name, action, std::strerror(errno)));
}

int leave_open(FILE*) { return 0; }

runtime::InputFiles& inputs() {
  static runtime::InputFiles files;
  return files;
}

void write_to_standard_output(const OutputFile& file) {
  for (const auto part : {std::as_bytes(std::span(file.header)), file.body}) {
    if (!part.empty()) std::fwrite(part.data(), 1, part.size(), stdout);
  }
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0) fail_to("write", file.path);
}

runtime::Status write_draft(const OutputFile& file, runtime::NewFile& draft) {
  TENON_TRY(draft.create_or_open(file.path.c_str()));
  TENON_TRY(draft.append(std::as_bytes(std::span(file.header))));
  return draft.append(file.body);
}

// So that Ctrl-C leaves all of the new files or none, and no draft on a system that must name them.
class InterruptsDeferred {
 public:
  InterruptsDeferred() {
    sigset_t interrupts;
    sigemptyset(&interrupts);
    for (const int number : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&interrupts, number);
    pthread_sigmask(SIG_BLOCK, &interrupts, &previous_mask_);
  }
  InterruptsDeferred(const InterruptsDeferred&) = delete;
  ~InterruptsDeferred() { pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr); }

 private:
  sigset_t previous_mask_{};
};

void replace_all(std::span<const OutputFile* const> files) {
  std::set<fs::path> destinations;
  for (const OutputFile* file : files) {
    std::error_code unresolved;
    const fs::path destination =
        fs::weakly_canonical(fs::absolute(file->path, unresolved), unresolved);
    if (!unresolved && !destinations.insert(destination).second)
      throw UsageError(fmt::format("two outputs name the same file, {}", file->path));
  }
  const InterruptsDeferred deferred;
  std::deque<runtime::NewFile> drafts;
  for (const OutputFile* file : files)
    check(write_draft(*file, drafts.emplace_back()).about(file->path).release());
  for (size_t i = 0; i < files.size(); ++i)
    check(drafts[i].publish().about(files[i]->path).release());
}

}  // namespace

void note_input(const std::string& path) { check(inputs().add(path.c_str()).release()); }

void note_inputs(const tenon_weights& weights) {
  for (const char* path : weights.inputs().paths()) note_input(path);
}

void refuse_to_overwrite_inputs(const std::string& output) {
  if (output == "-") return;
  const runtime::Status status = inputs().protect_from(output.c_str());
  if (status.failed()) throw UsageError(status.message());
}

InputFile::InputFile(const std::string& path)
    : name_(path == "-" ? "<stdin>" : path),
      stream_(path == "-" ? stdin : std::fopen(path.c_str(), "rb"),
              path == "-" ? leave_open : std::fclose) {
  struct stat facts{};
  if (!stream_ || fstat(fileno(stream_.get()), &facts) != 0) fail_to("open", name_);
  if (S_ISREG(facts.st_mode) && path != "-") size_ = facts.st_size;
  note_input(path == "-" ? "/dev/stdin" : path);
}

size_t InputFile::read(std::span<std::byte> into) {
  const size_t count = into.empty() ? 0 : std::fread(into.data(), 1, into.size(), stream_.get());
  if (std::ferror(stream_.get()) != 0) fail_to("read", name_);
  start_.append(reinterpret_cast<const char*>(into.data()),
                std::min(count, format::kSniffedBytes - start_.size()));
  return count;
}

format::FileKind InputFile::kind() {
  read_text(format::kSniffedBytes - start_.size());
  return format::kind_of_file(start_);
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
  for (const OutputFile& file : files) refuse_to_overwrite_inputs(file.path);
  std::vector<const OutputFile*> regular;
  for (const OutputFile& file : files) {  // streams go first, since a pipe may block for ever
    if (file.path == "-") {
      write_to_standard_output(file);
    } else if (runtime::NewFile stream; runtime::is_stream(file.path.c_str())) {
      check(write_draft(file, stream).about(file.path).release());
    } else {
      regular.push_back(&file);
    }
  }
  replace_all(regular);
}

void require_memory(uint64_t bytes, const std::string& what) {
  check(runtime::check_available(bytes).about(what).release());
}

std::string format_bytes(uint64_t bytes) {
  return runtime::Text("{}", runtime::Bytes{bytes}).c_str();
}

}  // namespace tenon::tools
