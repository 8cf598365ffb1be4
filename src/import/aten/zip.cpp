#include "import/aten/zip.h"

#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "support/diagnostics.h"

namespace tenon::aten {
namespace {

// In the place of a size or an offset that is too large for its field.
constexpr uint64_t kInZip64 = UINT32_MAX;
constexpr uint64_t kZip64Extra = 1;
constexpr size_t kEndBytes = 22, kLocatorBytes = 20;

// Reads the little-endian fields of one record after another.
class ZipCursor {
 public:
  explicit ZipCursor(std::string_view bytes, uint64_t offset = 0) : rest_(bytes) { take(offset); }

  bool is_at_end() const { return rest_.empty(); }

  std::string_view take(uint64_t count) {
    require(count <= rest_.size());
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  uint64_t number(size_t bytes) {
    uint64_t value = 0;
    for (int shift = 0; const uint8_t byte : take(bytes))
      value |= uint64_t{byte} << std::exchange(shift, shift + 8);
    return value;
  }

  // Passes a record's signature, and the fields after it that are of no use here.
  ZipCursor& enter(std::string_view signature, size_t unused_bytes) {
    require(take(signature.size()) == signature);
    take(unused_bytes);
    return *this;
  }

  static void require(bool holds) {
    if (!holds) refuse_damaged_zip("its list of files");
  }

 private:
  std::string_view rest_;
};

// Only a comment follows the last record, which says where the directory is.
std::string_view zip_directory(std::string_view archive) {
  const size_t tail = archive.size() - std::min(archive.size(), kEndBytes + UINT16_MAX);
  size_t end = archive.substr(tail).rfind("PK\5\6");
  ZipCursor::require(end != std::string_view::npos);
  end += tail;
  const bool is_zip64 =
      end >= kLocatorBytes && archive.substr(end - kLocatorBytes).starts_with("PK\6\7");
  if (is_zip64) end = ZipCursor(archive, end - kLocatorBytes).enter("PK\6\7", 4).number(8);
  ZipCursor record(archive, end);
  is_zip64 ? record.enter("PK\6\6", 36) : record.enter("PK\5\6", 8);
  const uint64_t bytes = record.number(is_zip64 ? 8 : 4), offset = record.number(is_zip64 ? 8 : 4);
  return ZipCursor(archive, offset).take(bytes);
}

std::string_view zip64_fields(std::string_view extras) {
  for (ZipCursor cursor(extras); !cursor.is_at_end();) {
    const uint64_t kind = cursor.number(2);
    const std::string_view fields = cursor.take(cursor.number(2));
    if (kind == kZip64Extra) return fields;
  }
  return {};
}

ZipEntry read_zip_entry(ZipCursor& record, std::string_view archive) {
  ZipEntry entry = {};
  entry.is_encrypted = (record.enter("PK\1\2", 4).number(2) & 1) != 0;
  entry.method = static_cast<ZipEntry::Method>(record.number(2));
  record.take(4);  // the time
  entry.checksum = static_cast<uint32_t>(record.number(4));
  uint64_t stored = record.number(4), whole = record.number(4);
  const uint64_t path = record.number(2), extras = record.number(2), comment = record.number(2);
  record.take(8);  // the disk, and attributes
  uint64_t offset = record.number(4);
  entry.path = record.take(path);
  ZipCursor wide(zip64_fields(record.take(extras)));
  record.take(comment);
  for (uint64_t* field : {&whole, &stored, &offset}) {
    if (*field == kInZip64) *field = wide.number(8);
  }

  ZipCursor header(archive, offset);
  const uint64_t own_path = header.enter("PK\3\4", 22).number(2), own_extras = header.number(2);
  ZipCursor::require(header.take(own_path) == entry.path);
  header.take(own_extras);
  entry.bytes = header.take(stored);
  return entry;
}

}  // namespace

void refuse_damaged_zip(std::string_view part) {
  fail({}, "the ZIP archive is damaged or cut short, in {}", part);
}

std::vector<ZipEntry> list_zip(std::string_view archive) {
  std::vector<ZipEntry> entries;
  for (ZipCursor records(zip_directory(archive)); !records.is_at_end();)
    entries.push_back(read_zip_entry(records, archive));
  return entries;
}

// The size that the entry claims is not trusted with an allocation.
std::string inflated(const ZipEntry& entry) {
  if (entry.method != ZipEntry::Deflated)
    fail({}, "the ZIP archive compresses {} by a method other than Deflate", entry.path);
  z_stream stream = {.next_in = reinterpret_cast<const Bytef*>(entry.bytes.data())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> end(&stream, inflateEnd);
  std::string contents;
  std::array<char, 1 << 14> chunk = {};
  for (int status = Z_OK; status != Z_STREAM_END;) {
    stream.avail_in = std::min<uint64_t>(entry.bytes.size() - stream.total_in, UINT32_MAX);
    stream.next_out = reinterpret_cast<Bytef*>(chunk.data());
    stream.avail_out = chunk.size();
    status = inflate(&stream, Z_NO_FLUSH);
    if (status != Z_OK && status != Z_STREAM_END) refuse_damaged_zip(entry.path);
    contents.append(chunk.data(), chunk.size() - stream.avail_out);
  }
  return contents;
}

}  // namespace tenon::aten
