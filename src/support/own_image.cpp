#include "support/own_image.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <span>

namespace tenon {
namespace {

int collect(dl_phdr_info* image, size_t, void* found) {
  const std::span headers(image->dlpi_phdr, image->dlpi_phnum);
  const uintptr_t here = reinterpret_cast<uintptr_t>(&collect) - image->dlpi_addr;
  if (std::ranges::none_of(headers, [&](auto& each) { return here - each.p_vaddr < each.p_memsz; }))
    return 0;
  for (const auto& header : headers) {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
    const auto* start = reinterpret_cast<const char*>(image->dlpi_addr + header.p_vaddr);
    const bool is_read_only = header.p_type == PT_LOAD && (header.p_flags & PF_W) == 0;
    static_cast<std::vector<Segment>*>(found)->push_back({is_read_only ? Segment::ReadOnly
                                                          : header.p_type == PT_NOTE
                                                              ? Segment::Notes
                                                              : Segment::Other,
                                                          {start, header.p_memsz}});
  }
  return 1;
}

}  // namespace

std::vector<Segment> own_segments() {
  std::vector<Segment> segments;
  dl_iterate_phdr(collect, &segments);
  return segments;
}

void unmap_own_code() {
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  for (const auto& [kind, bytes] : own_segments()) {
    // Only whole pages, since a neighbour may share the others.
    const size_t skipped = -reinterpret_cast<uintptr_t>(bytes.data()) % page;
    if (kind != Segment::ReadOnly || bytes.size() < skipped) continue;
    madvise(const_cast<char*>(bytes.data()) + skipped, (bytes.size() - skipped) / page * page,
            MADV_DONTNEED);
  }
}

}  // namespace tenon
