#include "runtime/weights/file_mappings.h"

#include <algorithm>

namespace tenon::runtime {

Status FileMappings::locate(const WeightSource& source, const std::byte*& address) {
  address = source.array;
  if (source.file.descriptor < 0) return {};
  auto known = std::ranges::find(entries_.items(), source.file.descriptor, &Entry::descriptor);
  if (known == entries_.items().end()) {
    TENON_TRY(entries_.append({-1, nullptr}));
    known = entries_.items().end() - 1;
    TENON_TRY(create(known->mapping));
    TENON_TRY(known->mapping->map_file(source.file).about(source.origin()));
    known->descriptor = source.file.descriptor;
  }
  address = known->mapping->data() + source.file_offset;
  return {};
}

void FileMappings::forget_pages() const {
  for (const Entry& entry : entries_.items()) entry.mapping->forget_file_pages();
}

void FileMappings::release() {
  for (const Entry& entry : entries_.items()) destroy(entry.mapping);
  entries_.truncate(0);
}

}  // namespace tenon::runtime
