#include "files.h"

#include "import/import.h"
#include "loaded_module.h"
#include "runtime/loader/module.h"
#include "runtime/os/new_file.h"

namespace tenon::python {
namespace {

using Bytes = std::span<const std::byte>;

// Ctrl-C is heard between two of these.
constexpr size_t kWrittenAtOnce = 32 << 20;

class Output {
 public:
  explicit Output(const nb::bytes& path) : path_(view(path)) {
    attempt([&] { return file_.create_or_open(path_.c_str()); });
  }

  void append(Bytes bytes) {
    for (size_t at = 0; at < bytes.size(); at += kWrittenAtOnce) {
      attempt([&] {
        return file_.append(bytes.subspan(at, std::min(kWrittenAtOnce, bytes.size() - at)));
      });
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
  }

  void publish() {
    attempt([&] { return file_.publish(); });
  }

 private:
  void attempt(runtime::FunctionRef<runtime::Status()> step) {
    const nb::gil_scoped_release release;
    check(step().about(path_).release());
  }

  std::string path_;
  runtime::NewFile file_;
};

void write_file(const nb::bytes& path, const nb::bytes& contents) {
  Output output(path);
  output.append(std::as_bytes(std::span(contents.c_str(), contents.size())));
  output.publish();
}

void write_module(const nb::bytes& path, const LoadedModule& module, bool with_its_weights) {
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): another thread may replace it
  const auto edition = module.handle();
  const runtime::ModuleFile& file = edition->file();
  Output output(path);
  if (with_its_weights || !edition->info().has_weights) {
    output.append(file.bytes());
  } else {
    const format::Header header = file.header_with(0);
    output.append(std::as_bytes(std::span(&header, 1)));
    output.append(file.body());
  }
  check(edition->check_files().release());
  output.publish();
}

}  // namespace

void define_files(nb::module_& module) {
  module.attr("TELLING_BYTES") = format::kSniffedBytes;
  module.def("write_file", write_file);
  module.def("write_module", write_module);
  module.def("refuse_other_kinds", [](const nb::bytes& name, const nb::bytes& start) {
    refuse_other_kinds(std::string(view(name)), view(start));
  });
  module.def("describe_file", [](const nb::bytes& start) {
    const format::FileKind kind = format::kind_of_file(view(start));
    return kind.use == format::FileKind::Unknown ? "" : kind.description;
  });
}

}  // namespace tenon::python
