#include "runtime/weights/file_mappings.h"

#include <algorithm>

namespace tenon::runtime {

Status FileMappings::add_entry(const WeightSource& source) {
  TENON_TRY(entries_.append({source.file.device, source.file.inode}));
  Entry& entry = entries_.items().back();
  TENON_TRY(heap_.copy(source.origin(), entry.path));
  return create(entry.snapshot);
}

Status FileMappings::share(const WeightSource& source, const std::byte*& address) {
  address = source.array;
  if (!source.file.exists()) return {};
  auto known = std::ranges::find_if(entries_.items(), [&](const Entry& entry) {
    return entry.device == source.file.device && entry.inode == source.file.inode;
  });
  if (known == entries_.items().end()) {
    TENON_TRY(add_entry(source));
    known = entries_.items().end() - 1;
    const auto share_whole = [&](const File& open) {
      known->snapshot->share(open, 0, open.size);
      return Status();
    };
    TENON_TRY(source.file.while_open(share_whole).about(source.origin()));
  }
  const std::span<const std::byte> whole = known->snapshot->bytes();
  if (!whole.empty()) address = whole.data() + source.file_offset;
  return {};
}

Status FileMappings::take(const WeightSource& source, const std::byte*& address) {
  address = source.array;
  if (!source.file.exists()) return {};
  TENON_TRY(add_entry(source));
  Snapshot& snapshot = *entries_.items().back().snapshot;
  const auto take_range = [&](const File& open) {
    return snapshot.take(open, source.file_offset, source.bytes);
  };
  TENON_TRY(source.file.while_open(take_range).about(source.origin()));
  address = snapshot.bytes().data();
  return {};
}

Status FileMappings::check() const {
  for (const Entry& entry : entries_.items()) TENON_TRY(entry.snapshot->check().about(entry.path));
  return {};
}

void FileMappings::forget_pages() const {
  for (const Entry& entry : entries_.items()) entry.snapshot->forget_file_pages();
}

void FileMappings::release() {
  for (const Entry& entry : entries_.items()) destroy(entry.snapshot);
  entries_.truncate(0);
}

}  // namespace tenon::runtime
