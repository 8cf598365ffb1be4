// Reading and writing files. The path "-" is the standard stream. A failure throws an Error that
// names the file.
#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runtime/abi/file_kinds.h"
#include "tenon/runtime.h"

namespace tenon::tools {

// No command replaces a file that it reads. An InputFile notes itself, and write_files checks.
void note_input(const std::string& path);
void note_inputs(const tenon_weights& weights);
// Throws UsageError if the path leads to an input. Call it early, to spare the user a wait.
void refuse_to_overwrite_inputs(const std::string& output);

class InputFile {
 public:
  explicit InputFile(const std::string& path);

  // For messages.
  const std::string& name() const { return name_; }
  // Nothing for a stream, which can be read only once.
  std::optional<uint64_t> size() const { return size_; }

  // These come up short only at the end of the file.
  size_t read(std::span<std::byte> into);
  std::string read_text(size_t bytes);

  // By the first bytes that were read. For a file that turns out not to be what was expected, since
  // it may read on.
  format::FileKind kind();

  // Appends all that is left, unless that is too much for a program or for the machine.
  void read_rest(std::string& text);

 private:
  std::string name_;
  std::unique_ptr<FILE, int (*)(FILE*)> stream_;
  std::optional<uint64_t> size_;
  std::string start_;
};

struct OutputFile {
  std::string path;
  std::string header;
  std::span<const std::byte> body;
};

// No file is created or replaced until all have been written whole.
void write_files(std::span<const OutputFile> files);

// Fails if the machine cannot spare this much for `what`. The system itself would promise the
// memory, and kill the process when it is touched.
void require_memory(uint64_t bytes, const std::string& what);

// "1.5 GiB"
std::string format_bytes(uint64_t bytes);

}  // namespace tenon::tools
