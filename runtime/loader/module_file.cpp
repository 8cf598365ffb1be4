#include "runtime/loader/module_file.h"

#include <xxhash.h>

#include <algorithm>
#include <cstring>

#include "runtime/base/byte_count.h"
#include "runtime/loader/validate.h"
#include "runtime/memory/slab.h"
#include "runtime/os/machine.h"

namespace tenon::runtime {
namespace {

using format::Header;

bool has_weights(const Header& header) { return (header.flags & format::kHasWeights) != 0; }

uint64_t checksum_of(const Header& header) {
  return checksum(std::as_bytes(std::span(&header, 1)).first(offsetof(Header, header_hash)));
}

bool is_zero(std::span<const std::byte> bytes) {
  return std::ranges::count(bytes, std::byte{0}) == std::ssize(bytes);
}

Status refuse_other_kind(std::span<const std::byte> start) {
  const format::FileKind kind =
      format::kind_of_file({reinterpret_cast<const char*>(start.data()), start.size()});
  return error(
      TENON_INVALID_FILE, "this is not a Tenon module, but {}{}", kind.description,
      format::is_surely_no_program(kind) ? "" : "; `tenon compile` makes one from a program");
}

// `start` is the beginning of a file of `file_bytes`.
Status read_header(std::span<const std::byte> start, uint64_t file_bytes, Header& header) {
  if (!starts_like_module(start)) return refuse_other_kind(start);
  if (start.size() < sizeof header) return damaged("it ends within its header");
  std::memcpy(&header, start.data(), sizeof header);
  if (checksum_of(header) != header.header_hash) {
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

Status ModuleFile::read(const char* path) {
  File file;
  TENON_TRY(file.open(path));
  Status status = read_contents(file);
  if (!status.failed()) status = file.check_unchanged(path);
  file.close();
  return status;
}

// The program is always in memory of its own, where its constants get huge pages. Only weights are
// worth sharing with other processes.
Status ModuleFile::read_contents(const File& file) {
  std::array<std::byte, format::kSniffedBytes> buffer{};
  const auto start = std::span(buffer).first(std::min<uint64_t>(buffer.size(), file.size));
  TENON_TRY(file.read(0, start));
  Header header{};
  TENON_TRY(read_header(start, file.size, header));
  if (has_weights(header)) {
    TENON_TRY(snapshot_.take(file, 0, file.size,
                             file.size < Snapshot::kLeastShared ? file.size : room_for_weights()));
    if (snapshot_.is_in_memory()) return verify(snapshot_.bytes(), snapshot_.bytes());
  }
  TENON_TRY(memory_.allocate(header.data_offset + header.data_bytes));
  TENON_TRY(file.read(0, memory_.bytes()));
  TENON_TRY(memory_.protect(Access::Read));
  return verify(has_weights(header) ? snapshot_.bytes() : memory_.bytes(), memory_.bytes());
}

Status ModuleFile::copy(std::span<const std::byte> bytes) {
  TENON_TRY(memory_.allocate(bytes.size()));
  std::ranges::copy(bytes, memory_.data());
  TENON_TRY(memory_.protect(Access::Read));
  return verify(memory_.bytes(), memory_.bytes());
}

Status ModuleFile::borrow(std::span<const std::byte> bytes) {
  if (reinterpret_cast<uintptr_t>(bytes.data()) % Slab::kAlignment != 0) {
    return error(TENON_INVALID_ARGUMENT, "the data of a linked module must be aligned to {} bytes",
                 Slab::kAlignment);
  }
  return verify(bytes, bytes);
}

uint64_t ModuleFile::copied_weight_bytes() const {
  return snapshot_.is_in_memory() || bytes_.data() == memory_.data() ? packed_weights_.size() : 0;
}

Header ModuleFile::header_with(uint32_t flags) const {
  Header header = header_;
  header.version = format::kVersion;
  header.flags = flags;
  header.header_hash = checksum_of(header);
  return header;
}

// `program` is the start of `whole`, or a copy of that.
Status ModuleFile::verify(std::span<const std::byte> whole, std::span<const std::byte> program) {
  TENON_TRY(read_header(program, whole.size(), header_));
  const uint64_t end = header_.data_offset + header_.data_bytes;
  if (end > program.size()) return damaged("it changed while it was being read");
  const uint64_t weights_offset =
      has_weights(header_) ? round_up(end, format::kDataAlignment) : end;
  bytes_ = whole;
  program_ = program.first(end);
  data_ = program_.subspan(header_.data_offset);
  packed_weights_ = whole.subspan(weights_offset);
  const auto description = body().first(header_.description_bytes);

  if (checksum(description) != header_.description_hash) {
    return damaged("the checksum of its code does not match");
  }
  if (!is_zero(program_.first(header_.data_offset).subspan(sizeof header_ + description.size())) ||
      !is_zero(whole.first(weights_offset).subspan(end))) {
    return damaged("its padding is not zero");
  }
  if (checksum(data_) != header_.data_hash) {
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
