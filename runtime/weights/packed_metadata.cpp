#include "runtime/weights/packed_metadata.h"

#include <algorithm>
#include <charconv>

#include "runtime/base/byte_count.h"

namespace tenon::runtime {
namespace {

template <typename Integer>
bool parse(std::string_view text, Integer& number, int base = 10) {
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), number, base);
  return problem == std::errc() && end == text.data() + text.size();
}

Status malformed(const Metadatum& item) {
  return error(TENON_INVALID_FILE, "the packed file is damaged: its metadata has '{}': '{}'",
               item.key, item.value);
}

Status read_source(const Metadatum& item, WeightSource source, Heap& heap,
                   List<WeightSource>& into) {
  std::string_view text = item.value;
  const Dtype* dtype = find_dtype(take_until(text, "["));
  if (dtype == nullptr || !text.ends_with(']')) return malformed(item);
  text.remove_suffix(1);
  std::span<int64_t> shape;
  TENON_TRY(heap.allocate(text.empty() ? 0 : std::ranges::count(text, ',') + 1, shape));
  for (int64_t& size : shape) {
    if (!parse(take_until(text, ", "), size) || size < 0) return malformed(item);
  }
  source.info = {item.key + kSourceKey.size(), dtype->name, shape.size(), shape.data(),
                 source.info.file};
  source.bytes = tensor_bytes(dtype->bytes(), shape);
  source.info.is_packed = true;
  return into.append(source);
}

}  // namespace

// By any of its marks, since damage may have taken one.
bool is_packed(std::span<const Metadatum> metadata) {
  return std::ranges::any_of(metadata, [](const Metadatum& item) {
    return item.key == kPackedVersionKey || std::string_view(item.key).starts_with(kLayoutKey);
  });
}

Status apply_packed_metadata(std::span<const Metadatum> metadata, const WeightSource& whole,
                             Heap& heap, List<WeightSource>& plain, size_t first,
                             List<WeightSource>& packed) {
  const auto version = std::ranges::find(metadata, kPackedVersionKey, &Metadatum::key);
  if (version == metadata.end())
    return error(TENON_INVALID_FILE, "the packed file is damaged: it gives no version");
  if (version->value != kPackedVersion) {
    return error(TENON_UNSUPPORTED,
                 "the file is packed in format version {}, and this runtime reads version {}",
                 version->value, kPackedVersion);
  }
  const size_t first_packed = packed.items().size();
  for (const WeightSource& tensor : plain.items().subspan(first)) TENON_TRY(packed.append(tensor));
  plain.truncate(first);
  const std::span<WeightSource> tensors = packed.items().subspan(first_packed);
  std::ranges::sort(tensors, {}, name_of);

  for (const Metadatum& item : metadata) {
    const std::string_view key = item.key;
    if (key == kPackedVersionKey || key == kHeaderKey) continue;
    if (key.starts_with(kSourceKey)) {
      TENON_TRY(read_source(item, whole, heap, plain));
      continue;
    }
    const bool is_layout = key.starts_with(kLayoutKey);
    if (!is_layout && !key.starts_with(kChecksumKey)) return malformed(item);
    const std::string_view name = item.key + (is_layout ? kLayoutKey : kChecksumKey).size();
    const auto tensor = std::ranges::lower_bound(tensors, name, {}, name_of);
    if (tensor == tensors.end() || name_of(*tensor) != name) return malformed(item);
    if (is_layout) tensor->storage = item.value;
    if (!is_layout && !parse(item.value, tensor->checksum.emplace(), 16)) return malformed(item);
  }
  for (const WeightSource& tensor : tensors) {
    if (tensor.storage != nullptr && tensor.checksum && find_dtype(tensor.info.dtype) != nullptr)
      continue;
    return error(TENON_INVALID_FILE,
                 "the packed file is damaged: it gives no layout, checksum or type for '{}'",
                 tensor.info.name);
  }
  return {};
}

}  // namespace tenon::runtime
