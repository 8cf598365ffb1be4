#include "runtime/weight_loader.h"

#include <algorithm>

#include "runtime/byte_count.h"
#include "runtime/dtype.h"
#include "runtime/panels.h"

namespace tenon::runtime {
namespace {

using schema::Layout;
using schema::Weight;

uint64_t element_bytes(const Weight& weight) {
  return find_dtype(weight.dtype()->c_str())->bytes();
}

TensorType type_of(const Weight& weight) { return {weight.dtype()->c_str(), shape_of(weight)}; }

Panels panels_of(const Weight& weight) {
  return {weight.layout() == Layout::RowPanels, static_cast<uint64_t>(weight.batch()),
          static_cast<uint64_t>(weight.rows()), static_cast<uint64_t>(weight.columns()),
          element_bytes(weight)};
}

Status report_missing(const Weight& first, size_t count, const WeightSet* set) {
  Text message("the module needs weight '{}' of type {}", first.name()->c_str(), type_of(first));
  const Text origins = set != nullptr ? set->origins() : Text();
  if (origins.view().empty()) {
    message << ", and no weights were given";
  } else {
    message << ", which is not in " << origins;
  }
  if (count > 1) message << " (" << count << " weights are missing)";
  return {TENON_INVALID_ARGUMENT, message.view()};
}

Status check_type(const Weight& weight, const WeightSource& source) {
  const TensorType expected = type_of(weight);
  const TensorType found = source.type();
  if (std::string_view(found.dtype) == expected.dtype &&
      std::ranges::equal(found.shape, expected.shape)) {
    return {};
  }
  return error(TENON_INVALID_ARGUMENT, "weight '{}'{}{} is {}, expected {}", source.info.name,
               *source.info.file ? " in " : "", source.info.file, found, expected);
}

}  // namespace

std::span<const int64_t> shape_of(const Weight& weight) {
  return {weight.shape()->data(), weight.shape()->size()};
}

uint64_t stored_bytes(const Weight& weight) {
  return weight.layout() == Layout::RowMajor ? tensor_bytes(element_bytes(weight), shape_of(weight))
                                             : panels_of(weight).stored_bytes();
}

Status check_weights(const schema::Module& module, const WeightSet* set) {
  const Weight* first_missing = nullptr;
  size_t missing = 0;
  for (const Weight* weight : *module.weights()) {
    if (weight->data() != nullptr) continue;
    if (const WeightSource* source = set ? set->find(weight->name()->c_str()) : nullptr) {
      TENON_TRY(check_type(*weight, *source));
    } else if (missing++ == 0) {
      first_missing = weight;
    }
  }
  return missing == 0 ? Status() : report_missing(*first_missing, missing, set);
}

Status ResidentWeights::load(const ModuleFile& file, const WeightSet* set, const Team& team,
                             Fence fence) {
  const auto& weights = *file.description().weights();
  const auto stays_in_file = [&](const Weight& weight) {
    return weight.data() && fence == Fence::None;
  };
  std::span<uint64_t> slot_bytes;
  TENON_TRY(heap_.allocate(weights.size(), slot_bytes));
  TENON_TRY(heap_.allocate(weights.size(), addresses_));
  for (size_t i = 0; i < weights.size(); ++i) {
    slot_bytes[i] = stays_in_file(*weights[i]) ? 0 : stored_bytes(*weights[i]);
  }
  TENON_TRY(slab_.assign(slot_bytes, fence).about("loading the weights"));

  for (size_t i = 0; i < weights.size(); ++i) {
    const Weight& weight = *weights[i];
    std::byte* slot = slab_.place(i, slot_bytes[i]);
    addresses_[i] = slot;
    if (stays_in_file(weight)) {
      addresses_[i] = file.data(*weight.data()).data();
    } else if (weight.data() != nullptr) {
      std::ranges::copy(file.data(*weight.data()), slot);
    } else if (weight.layout() == Layout::RowMajor) {
      TENON_TRY(copy_row_major(*set->find(weight.name()->c_str()), slot, team));
    } else {
      TENON_TRY(pack_panels(*set->find(weight.name()->c_str()), panels_of(weight), slot, team));
    }
  }
  return slab_.make_read_only();
}

}  // namespace tenon::runtime
