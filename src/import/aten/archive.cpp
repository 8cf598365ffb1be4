#include "import/aten/archive.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <vector>

#include "import/aten/zip.h"
#include "runtime/abi/file_kinds.h"
#include "support/diagnostics.h"

namespace tenon::aten {
namespace {

constexpr size_t kChunkBytes = 8 << 20;

// The folder of a .pt2. Otherwise a file that only one kind of archive has tells what this is.
std::string_view find_root(const std::vector<ZipEntry>& entries) {
  constexpr auto kOtherKinds = std::to_array<std::pair<std::string_view, std::string_view>>({
      {"serialized_exported_program.json",
       "a .pt2 archive of an old PyTorch, whose weights are pickled; load it with PyTorch 2.9 or "
       "later, and save it again"},
      {"constants.pkl",
       "a ZIP archive of TorchScript; export the original model with torch.export.export, and "
       "write that with torch.export.save"},
      {"data.pkl",
       "a ZIP archive of torch.save, which holds pickled objects and no graph; load the model in "
       "PyTorch, export it with torch.export.export, and write that with torch.export.save"},
  });
  const auto find = [&](std::string_view name) {
    return std::ranges::find_if(entries, [&](const ZipEntry& entry) {
      return entry.path.substr(entry.path.rfind('/') + 1) == name;
    });
  };
  if (const auto mark = find("archive_format"); mark != entries.end())
    return mark->path.substr(0, mark->path.rfind('/') + 1);
  for (const auto& [name, kind] : kOtherKinds) {
    if (find(name) != entries.end()) fail({}, "expected a program, found {}", kind);
  }
  fail({}, "expected a program, found a ZIP archive that torch.export.save did not write{}",
       entries.empty() ? "" : fmt::format("; it starts with {}", entries[0].path));
}

uLong checksum_of(std::string_view bytes, const std::function<void()>& has_read) {
  uLong checksum = 0;
  for (size_t at = 0; at < bytes.size(); at += kChunkBytes) {
    const std::string_view chunk = bytes.substr(at, kChunkBytes);
    checksum = crc32_z(checksum, reinterpret_cast<const Bytef*>(chunk.data()), chunk.size());
    has_read();
  }
  return checksum;
}

}  // namespace

bool is_archive(std::string_view start) {
  return format::kind_of_file(start).use == format::FileKind::Zip;
}

Archive::Archive(std::string_view bytes, const std::function<void()>& has_read) {
  const std::vector<ZipEntry> entries = list_zip(bytes);
  const std::string_view root = find_root(entries);
  for (const ZipEntry& entry : entries) {
    if (!entry.path.starts_with(root)) continue;
    if (entry.is_encrypted) fail({}, "the ZIP archive is encrypted");
    const std::string_view contents =
        entry.method == ZipEntry::Stored ? entry.bytes : inflated_.emplace_back(inflated(entry));
    // PyTorch can be told to compute no checksums, and then writes zeros.
    if (entry.checksum != 0 && entry.checksum != checksum_of(contents, has_read))
      refuse_damaged_zip(entry.path);
    files_.emplace(entry.path.substr(root.size()), contents);
  }
}

}  // namespace tenon::aten
