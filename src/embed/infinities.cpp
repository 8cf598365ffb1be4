#include "embed/infinities.h"

#include <algorithm>

#include "embed/c_api.h"
#include "runtime/weights/magnitudes.h"
#include "runtime/weights/weight_set.h"
#include "support/cancellation.h"
#include "support/infinity.h"

namespace tenon {

bool holds_infinity(const tenon_weights* weights, const std::string& name) {
  constexpr uint64_t kBlockBytes = 256 << 10;
  const runtime::WeightSource* source = weights != nullptr ? weights->find(name) : nullptr;
  // A packed file has the table as it was only if it was left alone.
  if (source != nullptr && source->info.is_packed) source = weights->find_packed(name);
  if (source == nullptr) return false;
  const std::optional<ElementType> type = parse_element_type(source->info.dtype);
  if (type != kF32 && type != kF16 && type != kBF16) return false;

  std::vector<std::byte> buffer(kBlockBytes);
  for (uint64_t offset = 0; offset < source->bytes; offset += kBlockBytes) {
    stop_if_cancelled();
    const auto block = std::span(buffer).first(std::min(kBlockBytes, source->bytes - offset));
    check(source->read(offset, block).about(source->origin()).release());
    const auto is_infinite = [least = static_cast<float>(least_infinity(*type))](float magnitude) {
      return !(magnitude < least);
    };
    if (runtime::has_magnitude(source->info.dtype, block, is_infinite)) return true;
  }
  return false;
}

InfinityFinder::InfinityFinder(const tenon_weights* weights, CompileOptions& options) {
  shared_->weights = weights;
  options.holds_infinity = [shared = shared_](const std::string& name) {
    const std::scoped_lock lock(shared->mutex);
    return holds_infinity(shared->weights, name);
  };
}

InfinityFinder::~InfinityFinder() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->weights = nullptr;
}

}  // namespace tenon
