#include "runtime/weights/safetensors.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/base/byte_count.h"
#include "runtime/base/dtype.h"
#include "runtime/weights/json.h"
#include "runtime/weights/packed_checksums.h"
#include "runtime/weights/packed_metadata.h"

namespace tenon::runtime {
namespace {

constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit
constexpr size_t kMaxRank = 64;                    // NumPy's

Status read_header_length(const WeightSource& file, uint64_t& length) {
  std::array<char, format::kSniffedBytes> start{};
  const auto present = std::span(start).first(std::min<uint64_t>(start.size(), file.bytes));
  TENON_TRY(file.read(0, std::as_writable_bytes(present)));
  std::memcpy(&length, start.data(), sizeof length);
  if (start[sizeof length] == '{') {
    const bool is_whole = add_bytes(sizeof length, length) <= file.bytes;
    if (length <= kMaxHeaderBytes) {
      if (is_whole) return {};
      return error(TENON_INVALID_FILE, "the file is cut short within its header");
    }
    if (is_whole) {
      return error(TENON_INVALID_FILE, "the header has {} bytes, above the limit of {}", length,
                   kMaxHeaderBytes);
    }
  }
  const format::FileKind kind = format::kind_of_file({present.data(), present.size()});
  return error(TENON_INVALID_FILE, "expected a safetensors file, found {}", kind.description);
}

// A tensor as the header states it.
struct Entry {
  const char* dtype = nullptr;
  bool has_shape = false;
  std::array<int64_t, kMaxRank> shape;
  size_t rank = 0;
  std::array<int64_t, 2> offsets;
  size_t offset_count = 0;
  size_t listed = 0;  // of the field that is being read
};

// Counts the numbers of a list, even those that there is no room to keep.
Status append_count(const JsonValue& value, std::span<int64_t> list, size_t& length) {
  int64_t& count = list[std::min(length++, list.size() - 1)];
  const char *digits = value.text.data(), *end = digits + value.text.size();
  const bool is_integer =
      value.kind == JsonValue::Number && value.key() == nullptr &&
      std::from_chars(digits, end, count) == std::from_chars_result{end, std::errc()};
  if (is_integer && count >= 0) return {};
  return error(TENON_INVALID_FILE,
               "tensor '{}' is malformed: its {} must be a list of integers from 0 to 2^63 - 1",
               value.path[0], value.path[1]);
}

// Takes a value from within an entry, and ignores fields that it does not know.
Status read_field(const JsonValue& value, Entry& entry) {
  const std::string_view field = value.path[1];
  if (value.path.size() > 2) {
    if (field == "shape") return append_count(value, entry.shape, entry.listed);
    if (field == "data_offsets") return append_count(value, entry.offsets, entry.listed);
    return {};
  }
  const size_t length = std::exchange(entry.listed, 0);
  if (field == "dtype") {
    entry.dtype = value.string();
  } else if (field == "shape" && value.kind == JsonValue::Array) {
    entry.has_shape = true;
    entry.rank = length;
  } else if (field == "data_offsets") {
    entry.offset_count = length;
  }
  return {};
}

// The format allows only strings, but some writers put any JSON here.
Status read_metadatum(const JsonValue& value, List<Metadatum>& metadata) {
  if (value.path.size() != 2 || value.key() == nullptr) return {};
  return metadata.append({value.key(), value.string() != nullptr ? value.string() : ""});
}

// `source` comes with its name, its file, and the offset at which the file's data begins.
Status complete(const Entry& entry, uint64_t file_bytes, Heap& heap, WeightSource& source) {
  const char* name = source.info.name;
  if (entry.rank > kMaxRank) {
    return error(TENON_INVALID_FILE, "tensor '{}' has rank {}, above the limit of {}", name,
                 entry.rank, kMaxRank);
  }
  if (entry.dtype == nullptr || !entry.has_shape || entry.offset_count != 2 ||
      entry.offsets[0] > entry.offsets[1]) {
    return error(TENON_INVALID_FILE, "tensor '{}' lacks a valid dtype, shape or data_offsets",
                 name);
  }
  std::span<int64_t> shape;
  TENON_TRY(heap.allocate(entry.rank, shape));
  std::copy_n(entry.shape.begin(), entry.rank, shape.begin());
  const Dtype* dtype = find_safetensors_dtype(entry.dtype);
  if (dtype == nullptr && find_dtype(entry.dtype) != nullptr) {
    return error(TENON_INVALID_FILE,
                 "tensor '{}' has dtype '{}', which safetensors does not define", name,
                 entry.dtype);
  }
  source.info = {name, dtype ? dtype->name : entry.dtype, shape.size(), shape.data(),
                 source.info.file};
  source.bytes = entry.offsets[1] - entry.offsets[0];
  source.file_offset += entry.offsets[0];

  if (dtype != nullptr && tensor_bytes(dtype->bytes(), shape) != source.bytes) {
    return error(TENON_INVALID_FILE, "tensor '{}' has {}, which does not fit its type, {}", name,
                 counted(source.bytes, "byte"), source.type());
  }
  const uint64_t end = add_bytes(source.file_offset, source.bytes);
  if (end <= file_bytes) return {};
  return error(TENON_INVALID_FILE, "the file is cut short: it has {} bytes, and '{}' ends at {}",
               file_bytes, name, end);
}

bool is_padded_with_spaces(std::string_view header) {
  const size_t last = header.find_last_not_of(' ');
  return last != header.npos && header[last] == '}';
}

// A header whose tensors share bytes could claim far more memory than its file has.
Status check_disjoint(std::span<WeightSource> tensors) {
  std::ranges::sort(tensors, {}, [](const WeightSource& tensor) {
    return std::pair(tensor.file_offset, tensor.bytes);
  });
  const WeightSource* last = nullptr;
  for (const WeightSource& tensor : tensors) {
    if (tensor.bytes == 0) continue;
    if (last != nullptr && tensor.file_offset < last->file_offset + last->bytes) {
      return error(TENON_INVALID_FILE, "tensors '{}' and '{}' overlap", last->info.name,
                   tensor.info.name);
    }
    last = &tensor;
  }
  return {};
}

}  // namespace

Status read_safetensors(const WeightSource& whole, Heap& heap, List<WeightSource>& plain,
                        List<WeightSource>& packed) {
  uint64_t length = 0;
  TENON_TRY(read_header_length(whole, length));
  std::span<char> header;
  TENON_TRY(heap.allocate(length + 1, header));
  header = header.first(length);
  TENON_TRY(whole.read(sizeof length, std::as_writable_bytes(header)));

  TENON_TRY(verify_packed_header({header.data(), header.size()}));
  const bool is_padded_plainly = is_padded_with_spaces({header.data(), header.size()});

  const size_t first = plain.items().size();
  List<Metadatum> metadata;
  Entry entry;
  const auto read_value = [&](const JsonValue& value) {
    if (value.path.empty()) return Status();
    if (value.path[0] == "__metadata__") return read_metadatum(value, metadata);
    if (value.path.size() > 1) return read_field(value, entry);
    WeightSource source = {.info = {.name = value.key(), .file = whole.info.file},
                           .file = whole.file,
                           .file_offset = sizeof length + length};
    TENON_TRY(complete(std::exchange(entry, {}), whole.bytes, heap, source));
    return plain.append(source);
  };
  TENON_TRY(visit_json({"the safetensors header", sizeof length, header}, read_value));
  TENON_TRY(check_disjoint(plain.items().subspan(first)));
  uint64_t end = sizeof length + length;
  for (WeightSource& tensor : plain.items().subspan(first)) {
    end += tensor.bytes;
    if (whole.array != nullptr) tensor.array = whole.array + std::exchange(tensor.file_offset, 0);
  }
  if (!is_packed(metadata.items())) return {};
  TENON_TRY(apply_packed_metadata(metadata.items(), whole, heap, plain, first, packed));
  if (end == whole.bytes && is_padded_plainly) return {};  // checksums cover all the rest
  return error(TENON_INVALID_FILE, "the packed file is damaged: it has bytes that do not belong");
}

}  // namespace tenon::runtime
