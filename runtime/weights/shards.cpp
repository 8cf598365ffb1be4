#include "runtime/weights/shards.h"

#include <algorithm>

#include "runtime/abi/file_kinds.h"
#include "runtime/os/file.h"
#include "runtime/os/folder.h"
#include "runtime/weights/json.h"

namespace tenon::runtime {
namespace {

constexpr uint64_t kMaxIndexBytes = 100'000'000;  // as for a header

std::string_view view(const char* text) { return text; }

void sort_without_repeats(List<const char*>& names) {
  std::ranges::sort(names.items(), {}, view);
  names.truncate(names.items().size() - std::ranges::unique(names.items(), {}, view).size());
}

// The length that starts a safetensors file has zero bytes, and JSON has none.
Status read_if_json(const File& file, Heap& heap, std::span<char>& text) {
  if (file.size < sizeof(uint64_t) || file.size > kMaxIndexBytes) return {};
  std::array<char, format::kSniffedBytes> buffer;
  const auto present = std::span(buffer).first(std::min<uint64_t>(buffer.size(), file.size));
  TENON_TRY(file.read(0, std::as_writable_bytes(present)));
  const std::string_view start(present.data(), present.size());
  if (start.find('\0') < sizeof(uint64_t) ||
      !format::signatures::after_space(start).starts_with('{'))
    return {};
  TENON_TRY(heap.allocate(file.size + 1, text));
  text = text.first(file.size);
  return file.read(0, std::as_writable_bytes(text));
}

bool leaves_its_folder(std::string_view name) {
  if (name.empty() || name.starts_with('/')) return true;
  while (!name.empty()) {
    if (take_until(name, "/") == "..") return true;
  }
  return false;
}

}  // namespace

Status Shards::find(const char* path) {
  if (is_folder(path)) return search_folder(path);
  bool is_index = false;
  TENON_TRY(read_index(path, is_index).about(path));
  return is_index ? Status() : paths_.append(path);
}

Status Shards::join(std::string_view folder, std::string_view name, const char*& path) {
  const bool needs_slash = !folder.empty() && !folder.ends_with('/');
  std::span<char> joined;
  TENON_TRY(heap_.allocate(folder.size() + name.size() + 2, joined));
  auto end = std::ranges::copy(folder, joined.begin()).out;
  if (needs_slash) *end++ = '/';
  std::ranges::copy(name, end);
  path = joined.data();
  return {};
}

Status Shards::search_folder(const char* folder) {
  List<const char*> indexes;
  const char* whole_model = nullptr;
  TENON_TRY(for_each_name_in(folder, [&](std::string_view name) {
              const bool is_index = name.ends_with(".safetensors.index.json");
              if (name.starts_with('.') || !(is_index || name.ends_with(".safetensors")))
                return Status();
              const char* path = nullptr;
              TENON_TRY(join(folder, name, path));
              if (name == "model.safetensors") whole_model = path;
              return (is_index ? indexes : paths_).append(path);
            }).about(folder));

  sort_without_repeats(indexes);
  if (indexes.items().size() > 1) {
    return error(TENON_INVALID_ARGUMENT,
                 "{}: the folder has several indexes, such as {} and {}; name one", folder,
                 indexes.items()[0], indexes.items()[1]);
  }
  if (!indexes.items().empty() || whole_model != nullptr) {
    paths_.truncate(0);
    const char* chosen = indexes.items().empty() ? whole_model : indexes.items()[0];
    bool is_index = false;
    TENON_TRY(read_index(chosen, is_index).about(chosen));
    return is_index ? Status() : paths_.append(chosen);
  }
  sort_without_repeats(paths_);
  if (!paths().empty()) return {};
  return error(TENON_INVALID_FILE, "{}: the directory has no .safetensors file", folder);
}

Status Shards::read_index(const char* path, bool& is_index) {
  File file;
  TENON_TRY(file.open(path));
  std::span<char> text;
  Status status = read_if_json(file, heap_, text);
  file.close();
  is_index = !text.empty();
  if (status.failed() || !is_index) return status;

  index_ = path;
  const auto read_promise = [&](const JsonValue& value) {
    if (value.path.size() != 2 || value.path[0] != "weight_map") return Status();
    if (value.key() != nullptr && value.string() != nullptr)
      return index_entries_.append({value.key(), value.string()});
    return error(TENON_INVALID_FILE,
                 "the index is malformed: its weight_map must map tensors' names to files' names");
  };
  TENON_TRY(visit_json({"the index", 0, text}, read_promise));
  if (index_entries_.items().empty()) {
    return error(TENON_INVALID_FILE,
                 "expected a safetensors file or an index of some, found JSON with no weight_map");
  }

  for (const IndexEntry& entry : index_entries_.items()) TENON_TRY(paths_.append(entry.file));
  sort_without_repeats(paths_);
  const std::string_view folder(path, view(path).rfind('/') + 1);
  for (const char*& name : paths_.items()) {
    if (leaves_its_folder(name))
      return error(TENON_INVALID_FILE, "the index names '{}', which is outside its folder", name);
    TENON_TRY(join(folder, name, name));
  }
  return {};
}

Status Shards::check_index(FunctionRef<bool(std::string_view)> is_present) const {
  for (const auto& [tensor, file] : index_entries_.items()) {
    if (is_present(tensor)) continue;
    return error(TENON_INVALID_FILE, "{}: the index puts '{}' in {}, which does not have it",
                 index_, tensor, file);
  }
  return {};
}

}  // namespace tenon::runtime
