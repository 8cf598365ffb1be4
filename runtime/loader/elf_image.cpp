#include "runtime/loader/elf_image.h"

#include <algorithm>
#include <cstring>

#include "runtime/base/byte_count.h"

namespace tenon::runtime {
namespace {

// What is needed of ELF64, since Apple's systems have no <elf.h>.
struct ElfHeader {
  std::array<uint8_t, 6> signature;
  std::array<uint8_t, 10> platform;
  uint16_t type, machine;
  uint32_t version;
  uint64_t entry, segments_offset, sections_offset;
  uint32_t flags;
  uint16_t header_bytes, segment_bytes, segment_count, section_bytes, section_count, names_section;
};
struct Segment {
  uint32_t type, flags;
  uint64_t offset, address, physical_address, file_bytes, memory_bytes, alignment;
};
struct DynamicEntry {
  int64_t tag;
  uint64_t value;
};
static_assert(sizeof(ElfHeader) == 64 && sizeof(Segment) == 56);

constexpr std::array<uint8_t, 6> kLittleEndian64 = {0x7f, 'E', 'L', 'F', 2, 1};
constexpr uint16_t kSharedObject = 3;
constexpr uint32_t kLoadSegment = 1;
constexpr uint32_t kDynamicSegment = 2;
constexpr uint32_t kWritable = 2;

#if defined(__x86_64__)
constexpr uint16_t kMachine = 62;
#elif defined(__aarch64__)
constexpr uint16_t kMachine = 183;
#else
constexpr uint16_t kMachine = 0;
#endif

// Each asks for something that only a dynamic linker does.
constexpr auto kUnsupportedTags = std::to_array<int64_t>(
    {/*NEEDED*/ 1, /*RELA*/ 7, /*INIT*/ 12, /*REL*/ 17, /*JMPREL*/ 23, /*INIT_ARRAY*/ 25});

// Code refers to its constants by 32-bit distances.
constexpr uint64_t kMaxImageBytes = INT32_MAX;

Status invalid(std::string_view reason) {
  return error(TENON_INVALID_FILE, "the module's code cannot be loaded: {}", reason);
}

bool holds(std::span<const std::byte> image, uint64_t offset, uint64_t bytes) {
  return add_bytes(offset, bytes) <= image.size();
}

// The image may lie at any alignment.
template <typename T>
T entry_at(std::span<const std::byte> image, uint64_t table, size_t index) {
  T entry;
  std::memcpy(&entry, &image[table + index * sizeof(T)], sizeof(T));
  return entry;
}

Status check_header(std::span<const std::byte> image) {
  if (image.size() < sizeof(ElfHeader)) return invalid("it is not an ELF image");
  const auto header = entry_at<ElfHeader>(image, 0, 0);
  if (header.signature != kLittleEndian64 || header.type != kSharedObject ||
      header.segment_bytes != sizeof(Segment) ||
      !holds(image, header.segments_offset, header.segment_count * sizeof(Segment))) {
    return invalid("it is not a 64-bit ELF shared object");
  }
  return header.machine == kMachine ? Status() : invalid("it is for another architecture");
}

// Stops at the first failure of `visit(segment)`.
Status for_each_segment(std::span<const std::byte> image, const auto& visit) {
  const auto header = entry_at<ElfHeader>(image, 0, 0);
  for (size_t i = 0; i < header.segment_count; ++i) {
    TENON_TRY(visit(entry_at<Segment>(image, header.segments_offset, i)));
  }
  return {};
}

Status check_self_contained(std::span<const std::byte> image, const Segment& segment) {
  if (segment.type == kLoadSegment && (segment.flags & kWritable) != 0) {
    return invalid("it has a writable segment");
  }
  if (segment.type != kDynamicSegment) return {};
  for (size_t i = 0; i < segment.file_bytes / sizeof(DynamicEntry); ++i) {
    const int64_t tag = entry_at<DynamicEntry>(image, segment.offset, i).tag;
    if (std::ranges::count(kUnsupportedTags, tag) > 0) return invalid("it needs a dynamic linker");
  }
  return {};
}

}  // namespace

Status measure_elf_image(std::span<const std::byte> image, uint64_t& end) {
  TENON_TRY(check_header(image));
  end = 0;
  return for_each_segment(image, [&](const Segment& segment) {
    if (!holds(image, segment.offset, segment.file_bytes)) return invalid("a segment is cut short");
    if (segment.type != kLoadSegment) return Status();
    end = std::max(end, add_bytes(segment.address, segment.memory_bytes));
    const bool fits = segment.file_bytes <= segment.memory_bytes && end <= kMaxImageBytes;
    return fits ? Status() : invalid("a segment is misplaced");
  });
}

Status load_elf_image(std::span<const std::byte> image, Mapping& memory) {
  uint64_t end = 0;
  TENON_TRY(measure_elf_image(image, end));
  TENON_TRY(for_each_segment(
      image, [&](const Segment& segment) { return check_self_contained(image, segment); }));

  // All of it becomes executable, since this machine's pages may be larger than those that it was
  // linked for.
  TENON_TRY(memory.begin_code(end));
  TENON_TRY(for_each_segment(image, [&](const Segment& segment) {
    if (segment.type == kLoadSegment) {
      std::ranges::copy(image.subspan(segment.offset, segment.file_bytes),
                        memory.data() + segment.address);
    }
    return Status();
  }));
  return memory.finish_code();
}

}  // namespace tenon::runtime
