#include "runtime/module_file.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "runtime/byte_count.h"
#include "runtime/slab.h"
#include "runtime/validate.h"

namespace tenon::runtime {
namespace {

using format::Header;

// Hashing this much takes a few milliseconds.
constexpr uint64_t kLargestAlwaysHashedData = 64 << 20;

bool has_weights(const Header& header) { return (header.flags & format::kHasWeights) != 0; }

// `start` is the beginning of a file of `file_bytes`.
Status read_header(std::span<const std::byte> start, uint64_t file_bytes, Header& header) {
  if (!starts_like_module(start)) return error(TENON_INVALID_FILE, "this is not a Tenon module");
  if (start.size() < sizeof header) return damaged("it ends within its header");
  std::memcpy(&header, start.data(), sizeof header);
  if (checksum(start.first(offsetof(Header, header_hash))) != header.header_hash) {
    return damaged("the checksum of its header does not match");
  }
  if (header.version < format::kOldestVersion || header.version > format::kVersion) {
    return error(TENON_UNSUPPORTED,
                 "the module has format version {}, and this runtime reads versions {} to {}",
                 header.version, format::kOldestVersion, format::kVersion);
  }
  if (header.flags > format::kHasWeights) return damaged("its header has unknown flags");
  const uint64_t end = add_bytes(header.data_offset, header.data_bytes);
  if (has_weights(header) ? round_up(end, format::kDataAlignment) >= file_bytes
                          : end != file_bytes) {
    return damaged(Text("it has {} bytes, and its header says {}", file_bytes,
                        has_weights(header) ? "that weights follow" : Text("{}", end).view())
                       .view());
  }
  if (header.description_bytes >= FLATBUFFERS_MAX_BUFFER_SIZE ||
      sizeof header + header.description_bytes > header.data_offset ||
      (header.data_bytes > 0 && header.data_offset % format::kDataAlignment != 0)) {
    return damaged("its sections are misplaced");
  }
  return {};
}

}  // namespace

uint64_t checksum(std::span<const std::byte> bytes) {
  return XXH3_64bits(bytes.data(), bytes.size());
}

bool starts_like_module(std::span<const std::byte> bytes) {
  return bytes.size() >= format::kMagic.size() &&
         std::memcmp(bytes.data(), format::kMagic.data(), format::kMagic.size()) == 0;
}

Status ModuleFile::read(const char* path, const tenon_load_options& options) {
  File file;
  TENON_TRY(file.open(path));
  Status status = read_contents(file, options.inspect_only);
  file.close();
  return status.failed() ? std::move(status) : seal(options.verify_data);
}

// A module that will run is copied, not mapped: its constants get huge pages, and overwriting the
// file cannot change or crash a program that has loaded it. One with its weights is too large for
// that.
Status ModuleFile::read_contents(const File& file, bool is_sparse_use) {
  std::array<std::byte, sizeof(Header)> buffer{};
  const auto start = std::span(buffer).first(std::min<uint64_t>(buffer.size(), file.size));
  TENON_TRY(file.read(0, start));
  Header header{};
  TENON_TRY(read_header(start, file.size, header));
  if (is_sparse_use || has_weights(header)) return memory_.map_file(file);
  TENON_TRY(memory_.allocate(file.size));
  return file.read(0, memory_.bytes());
}

Status ModuleFile::copy(std::span<const std::byte> bytes, const tenon_load_options& options) {
  TENON_TRY(memory_.allocate(bytes.size()));
  std::ranges::copy(bytes, memory_.data());
  return seal(options.verify_data);
}

Status ModuleFile::borrow(std::span<const std::byte> bytes, const tenon_load_options& options) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % Slab::kAlignment != 0) {
    return error(TENON_INVALID_ARGUMENT, "the data of a linked module must be aligned to {} bytes",
                 Slab::kAlignment);
  }
  bytes_ = bytes;
  return verify(options.verify_data);
}

Status ModuleFile::seal(bool hash_any_size) {
  TENON_TRY(memory_.protect(Access::Read));
  bytes_ = memory_.bytes();
  return verify(hash_any_size);
}

Status ModuleFile::verify(bool hash_any_size) {
  TENON_TRY(read_header(bytes(), bytes().size(), header_));
  const Header& header = header_;
  const auto body = bytes().first(header.data_offset).subspan(sizeof header);
  const auto description = body.first(header.description_bytes);
  const auto padding = body.subspan(header.description_bytes);
  data_ = bytes().subspan(header.data_offset, header.data_bytes);
  if (has_weights(header))
    packed_weights_ =
        bytes().subspan(round_up(bytes_without_weights().size(), format::kDataAlignment));

  if (checksum(description) != header.description_hash) {
    return damaged("the checksum of its code does not match");
  }
  if (std::ranges::count(padding, std::byte{0}) != padding.size()) {
    return damaged("its padding is not zero");
  }
  if ((hash_any_size || data_.size() <= kLargestAlwaysHashedData) &&
      checksum(data_) != header.data_hash) {
    return damaged("the checksum of its data does not match");
  }

  flatbuffers::Verifier::Options limits;
  limits.max_tables = description.size();  // a table takes several bytes
  flatbuffers::Verifier verifier(reinterpret_cast<const uint8_t*>(description.data()),
                                 description.size(), limits);
  if (!schema::VerifyModuleBuffer(verifier)) return damaged("its description is malformed");
  description_ = schema::GetModule(description.data());
  return validate(*description_, data_.size());
}

}  // namespace tenon::runtime
