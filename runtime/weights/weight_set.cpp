#include "runtime/weights/weight_set.h"

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/weights/safetensors.h"
#include "runtime/weights/shards.h"

namespace tenon::runtime {
namespace {

// More file names than this in a message hide its point.
constexpr size_t kMostNamedFiles = 4;
// A model may have a file for each tensor, and a process may usually have only 1,024 open.
constexpr size_t kMostOpenFiles = 32;

const WeightSource* find_in(std::span<const WeightSource> sorted, std::string_view name) {
  const auto found = std::ranges::lower_bound(sorted, name, {}, name_of);
  return found != sorted.end() && name_of(*found) == name ? &*found : nullptr;
}

// Each step of adding a file wants that order, and the step before has often made it.
void sort_by_name(std::span<WeightSource> sources) {
  if (!std::ranges::is_sorted(sources, {}, name_of)) std::ranges::sort(sources, {}, name_of);
}

// Those before `first` are sorted. Sorts the others among themselves.
Status check_distinct(std::span<WeightSource> all, size_t first) {
  sort_by_name(all.subspan(first));
  for (size_t i = first; i < all.size(); ++i) {
    const bool repeats = i > first && name_of(all[i - 1]) == name_of(all[i]);
    const WeightSource* other = repeats ? &all[i - 1] : find_in(all.first(first), name_of(all[i]));
    if (other == nullptr) continue;
    return error(TENON_INVALID_ARGUMENT, "weight '{}' is given twice: in {} and in {}",
                 name_of(all[i]), other->origin(), all[i].origin());
  }
  return {};
}

void merge(std::span<WeightSource> all, size_t first) {
  if (first + 1 == all.size()) {  // arrays come one at a time, so they must not each cost a sort
    const auto place = std::ranges::lower_bound(all.first(first), name_of(all.back()), {}, name_of);
    std::rotate(place, all.end() - 1, all.end());
  } else if (first < all.size()) {
    sort_by_name(all);
  }
}

}  // namespace

WeightSet::~WeightSet() {
  for (OpenFile& open : files_.items()) open.file.close();
}

Status WeightSet::transact(FunctionRef<Status()> add) {
  const size_t source_count = sources_.items().size();
  const size_t packed_count = packed_.items().size();
  const size_t file_count = files_.items().size();
  Status status = add();
  if (!status.failed()) status = check_distinct(sources_.items(), source_count);
  if (!status.failed()) status = check_distinct(packed_.items(), packed_count);
  if (status.failed()) {
    for (OpenFile& open : files_.items().subspan(file_count)) open.file.close();
    sources_.truncate(source_count);
    packed_.truncate(packed_count);
    files_.truncate(file_count);
  }
  merge(sources_.items(), source_count);
  merge(packed_.items(), packed_count);
  return status;
}

Status WeightSet::add_path(const char* path) {
  return transact([&] {
    const size_t first = sources().size();
    Shards shards;
    TENON_TRY(shards.find(path));
    if (shards.index() != nullptr) TENON_TRY(inputs_.add(shards.index()));
    for (const char* file : shards.paths()) TENON_TRY(add_file(file).about(file));
    const std::span<WeightSource> added = sources_.items().subspan(first);
    sort_by_name(added);
    return shards.check_index(
        [&](std::string_view name) { return find_in(added, name) != nullptr; });
  });
}

Status WeightSet::open(const char* path) {
  OpenFile added{};
  TENON_TRY(heap_.copy(path, added.path));
  TENON_TRY(inputs_.add(path));
  TENON_TRY(files_.append(added));
  return files_.items().back().file.open(path);
}

Status WeightSet::add_file(const char* path) {
  TENON_TRY(open(path));
  const auto& [kept_path, file] = files().back();
  return read_safetensors({.info = {.file = kept_path}, .bytes = file.size, .file = file}, heap_,
                          sources_, packed_);
}

Status WeightSet::add_contents(std::span<const std::byte> contents, const char* origin) {
  const WeightSource whole = {
      .info = {.file = origin}, .bytes = contents.size(), .array = contents.data()};
  return transact([&] { return read_safetensors(whole, heap_, sources_, packed_).about(origin); });
}

Status WeightSet::add_packed(const char* name, std::span<const std::byte> bytes) {
  const WeightSource tensor = {
      .info = {.name = name, .file = ""}, .bytes = bytes.size(), .array = bytes.data()};
  return transact([&] { return packed_.append(tensor); });
}

Status WeightSet::add_source(const WeightSource& source) {
  return transact([&] { return (source.storage != nullptr ? packed_ : sources_).append(source); });
}

Status WeightSet::check_unchanged() const {
  for (const auto& [path, file] : files()) TENON_TRY(file.check_unchanged(path).about(path));
  return {};
}

Status WeightSet::describe(const char* name, const tenon_tensor& tensor, WeightSource& source) {
  const Dtype* dtype = tensor.dtype ? find_dtype(tensor.dtype) : nullptr;
  if (dtype == nullptr) {
    return error(TENON_INVALID_ARGUMENT, "weight '{}' has an unknown element type", name);
  }
  std::span<int64_t> shape;
  TENON_TRY(heap_.allocate(tensor.rank, shape));
  std::copy_n(tensor.shape, tensor.rank, shape.begin());
  source = {.info = {nullptr, dtype->name, shape.size(), shape.data(), ""},
            .bytes = tensor_bytes(dtype->bytes(), shape)};
  return heap_.copy(name, source.info.name);
}

Status WeightSet::add_range(const char* name, const tenon_tensor& tensor, const char* path,
                            uint64_t offset) {
  WeightSource source{};
  TENON_TRY(describe(name, tensor, source));
  return transact([&] {
    const auto is_it = [&](const OpenFile& each) { return std::string_view(each.path) == path; };
    if (std::ranges::none_of(files(), is_it)) {
      TENON_TRY(open(path).about(path));
      if (files().size() > kMostOpenFiles)
        TENON_TRY(files_.items().back().file.park(path, heap_).about(path));
    }
    const OpenFile& found = *std::ranges::find_if(files(), is_it);
    if (add_bytes(offset, source.bytes) > found.file.size)
      return error(TENON_INVALID_FILE, "{} ends before weight '{}' does", path, name);
    source.info.file = found.path;
    source.file = found.file;
    source.file_offset = offset;
    return sources_.append(source);
  });
}

Status WeightSet::add_array(const char* name, const tenon_tensor& array) {
  WeightSource source{};
  TENON_TRY(describe(name, array, source));
  source.array = static_cast<const std::byte*>(array.data);
  if (source.bytes == kTooLarge || (source.bytes > 0 && array.data == nullptr)) {
    return error(TENON_INVALID_ARGUMENT, "weight '{}' has no data for its type, {}", name,
                 source.type());
  }
  return transact([&] { return sources_.append(source); });
}

const WeightSource* WeightSet::find(std::string_view name) const {
  return find_in(sources(), name);
}

const WeightSource* WeightSet::find_packed(std::string_view name) const {
  return find_in(packed_.items(), name);
}

Text WeightSet::origins() const {
  Text list;
  for (const OpenFile& open : files().first(std::min(files().size(), kMostNamedFiles)))
    list.add_item(open.path);
  if (files().size() > kMostNamedFiles)
    list << " and " << counted(files().size() - kMostNamedFiles, "more file");
  const auto in_memory = std::ranges::find_if(
      sources(), [](const WeightSource& source) { return !source.file.exists(); });
  if (in_memory != sources().end()) list.add_item(in_memory->origin());
  return list;
}

}  // namespace tenon::runtime
