#include "codegen/llvm/linker.h"

#include <fcntl.h>
#include <lld/Common/Driver.h>
#include <llvm/ADT/StringMap.h>
#include <llvm/Object/ELFObjectFile.h>
#include <llvm/Support/FileSystem.h>
#include <sys/mman.h>
#include <unistd.h>

#include <deque>
#include <system_error>
#include <thread>

#include "support/diagnostics.h"

LLD_HAS_DRIVER(elf)

namespace tenon::codegen {
namespace {

[[noreturn]] void fail_with(std::error_code error) {
  throw Error("cannot open a file in memory to link the generated code: " + error.message());
}

// LLD reads and writes only paths. These have one, yet vanish even if the process is killed.
std::string path_of(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

class InputFile {
 public:
  explicit InputFile(std::string_view contents) : descriptor_(memfd_create("tenon", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail_with({errno, std::generic_category()});
    llvm::raw_fd_ostream stream(descriptor_, /*shouldClose=*/false, /*unbuffered=*/true);
    stream << contents;
    if (const std::error_code error = stream.error()) {
      stream.clear_error();
      close(descriptor_);
      fail_with(error);
    }
  }
  InputFile(const InputFile&) = delete;
  ~InputFile() { close(descriptor_); }

  std::string path() const { return path_of(descriptor_); }

 private:
  int descriptor_;
};

// For a regular file, LLD would make a temporary one beside it and install signal handlers.
class OutputPipe {
 public:
  OutputPipe() {
    if (pipe2(ends_.data(), O_CLOEXEC) != 0) fail_with({errno, std::generic_category()});
  }
  OutputPipe(const OutputPipe&) = delete;
  ~OutputPipe() {
    for (const int end : ends_) {
      if (end >= 0) close(end);
    }
  }

  std::string path() const { return path_of(ends_[1]); }

  // What `write` sends. It gets a thread of its own, since LLD keeps each input's sections until
  // the thread that linked them ends.
  std::string collect(const std::function<void()>& write) {
    const std::jthread writer([&] {
      write();
      close(std::exchange(ends_[1], -1));
    });
    llvm::SmallString<0> contents;
    llvm::consumeError(llvm::sys::fs::readNativeFileToEOF(ends_[0], contents));
    return std::string(contents);
  }

 private:
  std::array<int, 2> ends_{};
};

template <typename T>
T checked(llvm::Expected<T> result) {
  if (!result) TENON_BUG("the linked image is damaged: {}", llvm::toString(result.takeError()));
  return std::move(*result);
}

// The runtime's loader applies no relocation, and maps nothing writable.
void verify_self_contained(const std::string& image) {
  const auto elf = checked(llvm::object::ELF64LEFile::create(image));
  for (const auto& segment : checked(elf.program_headers())) {
    TENON_ASSERT(segment.p_type != llvm::ELF::PT_LOAD || (segment.p_flags & llvm::ELF::PF_W) == 0);
  }
  for (const auto& section : checked(elf.sections())) {
    TENON_ASSERT(section.sh_type != llvm::ELF::SHT_RELA);
  }
}

}  // namespace

std::string link_image(const std::vector<std::string>& objects, const Target& target) {
  const bool is_x86 = target.architecture == Target::X86;
  OutputPipe output;
  std::vector<std::string> arguments = {"ld.lld",
                                        "--shared",
                                        is_x86 ? "-melf_x86_64" : "-maarch64elf",
                                        "--eh-frame-hdr",
                                        "--build-id=fast",
                                        is_x86 ? "-zmax-page-size=4096" : "-zmax-page-size=16384",
                                        "--hash-style=gnu",
                                        "--threads=1",
                                        "--no-mmap-output-file",
                                        "--output=" + output.path()};
  // Sanitized code is left to the system's loader, which finds the sanitizer in the process.
  const bool stands_alone = !target.sanitize_address;
  if (stands_alone) {
    llvm::append_values(arguments, "--no-undefined", "--no-rosegment", "-zrodynamic", "-znorelro");
  }
  std::deque<InputFile> inputs;
  for (const std::string& object : objects) arguments.push_back(inputs.emplace_back(object).path());

  std::vector<const char*> argv;
  for (const std::string& argument : arguments) argv.push_back(argument.c_str());
  std::string messages;
  llvm::raw_string_ostream stream(messages);
  bool has_linked = false;
  std::string image = output.collect([&] {
    try {
      has_linked = lld::lldMain(argv, stream, stream, {{lld::Gnu, &lld::elf::link}}).retCode == 0;
    } catch (const std::exception& error) {
      stream << error.what();
    }
  });
  if (!has_linked) TENON_BUG("linking the generated code failed: {}", messages);
  if (stands_alone) verify_self_contained(image);
  return image;
}

std::vector<uint64_t> exported_addresses(const std::string& image,
                                         const std::vector<std::string>& names) {
  const auto elf = checked(llvm::object::ELF64LEObjectFile::create({image, "image"}));
  llvm::StringMap<uint64_t> exported;
  for (const llvm::object::ELFSymbolRef& symbol : elf.getDynamicSymbolIterators()) {
    exported[checked(symbol.getName())] = checked(symbol.getAddress());
  }
  std::vector<uint64_t> addresses;
  for (const std::string& name : names) {
    TENON_ASSERT(exported.contains(name));
    addresses.push_back(exported.lookup(name));
  }
  return addresses;
}

}  // namespace tenon::codegen
