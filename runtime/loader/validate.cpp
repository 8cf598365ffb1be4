#include "runtime/loader/validate.h"

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/base/dtype.h"
#include "runtime/memory/slab.h"
#include "runtime/weights/rank_shard.h"
#include "runtime/weights/storage.h"

namespace tenon::runtime {
namespace {

using namespace schema;

// Each function's plan has a value for every symbol, so this bounds what a context takes.
constexpr uint32_t kMaxSymbols = 1 << 20;

template <typename Vector, typename Predicate>
bool all(const Vector* items, const Predicate& holds) {
  return std::all_of(items->begin(), items->end(), holds);
}

// FlatBuffers' verifier sees only that a vector's length is aligned, which takes 4 bytes.
template <typename Element>
bool has_aligned_words(const flatbuffers::Vector<Element>* items) {
  return items->size() == 0 || reinterpret_cast<uintptr_t>(items->Data()) % alignof(uint64_t) == 0;
}

class FunctionValidator {
 public:
  FunctionValidator(const schema::Module& module, const Function& function)
      : module_(module), function_(function) {}

  // The part that is wrong, or null.
  const char* fault() const {
    const auto valid = [this](const auto* item) { return is_valid(*item); };
    if (!has_valid_steps() || !is_size(function_.scratch_bytes())) return "sizes";
    if (!all(function_.inputs(), valid)) return "inputs";
    if (!all(function_.results(), valid)) return "results";
    if (!all(function_.bindings(), valid)) return "symbols";
    if (!all(function_.checks(), valid)) return "checks";
    if (!all(function_.buffers(), valid)) return "buffers";
    if (function_.buffer_places() != nullptr &&
        function_.buffer_places()->size() != function_.buffers()->size())
      return "places";
    return nullptr;
  }

 private:
  bool is_size(uint32_t step) const { return step < function_.sizes()->size(); }
  bool are_sizes(const flatbuffers::Vector<uint32_t>* steps) const {
    return all(steps, [this](uint32_t step) { return is_size(step); });
  }

  bool has_valid_steps() const {
    if (!has_aligned_words(function_.sizes())) return false;
    for (uint32_t i = 0; i < function_.sizes()->size(); ++i) {
      const SizeStep& step = *function_.sizes()->Get(i);
      const auto a = static_cast<uint64_t>(step.a());
      if (step.op() < SizeOp::MIN || step.op() > SizeOp::MAX) return false;
      if (step.op() == SizeOp::Constant) continue;
      if (step.op() == SizeOp::Symbol ? a >= module_.symbol_count() : a >= i || step.b() >= i) {
        return false;
      }
    }
    return true;
  }

  bool is_valid(const Port& port) const {
    return find_dtype(port.dtype()->c_str()) != nullptr && are_sizes(port.shape()) &&
           port.donated_to() >= -1 && port.donated_to() < int64_t{function_.results()->size()};
  }

  bool is_valid(const SizeBinding& binding) const {
    if (binding.symbol() >= module_.symbol_count()) return false;
    if (binding.input() >= function_.inputs()->size()) return false;
    const Port& port = *function_.inputs()->Get(binding.input());
    if (binding.axis() >= 0) return binding.axis() < port.shape()->size();
    return port.shape()->size() == 0 && find_dtype(port.dtype()->c_str())->is_integer();
  }

  bool is_valid(const Check& check) const {
    return is_size(check.nonnegative()) && are_sizes(check.details());
  }

  bool is_valid(const Buffer& buffer) const {
    return is_size(buffer.bytes()) && buffer.index() < index_limit(buffer.kind());
  }

  uint32_t index_limit(BufferKind kind) const {
    switch (kind) {
      case BufferKind::Input: return function_.inputs()->size();
      case BufferKind::Result: return function_.results()->size();
      case BufferKind::Weight: return module_.weights()->size();
      case BufferKind::Global: return module_.globals()->size();
      case BufferKind::Arena: return function_.buffers()->size();  // no slot is unused
    }
    return 0;
  }

  const schema::Module& module_;
  const Function& function_;
};

bool is_inside(const DataRange& range, uint64_t data_bytes) {
  return range.offset() % Slab::kAlignment == 0 &&
         add_bytes(range.offset(), range.bytes()) <= data_bytes;
}

bool can_quantize(const Weight& weight) {
  const std::string_view dtype = weight.dtype()->c_str();
  return (weight.quantized_bits() == 4 || weight.quantized_bits() == 8) &&
         weight.layout() != Layout::RowMajor &&
         (dtype == "f32" || dtype == "bf16" || dtype == "f16");
}

bool can_interleave(const Weight& weight, const Dtype& dtype) {
  return weight.interleave() == sizeof(uint32_t) && dtype.bytes() == 1 &&
         weight.layout() != Layout::RowMajor;
}

// A source is in the user's files, and the preparer's own weights can therefore only be constants.
bool can_derive(const Weight& weight, const schema::Module& module) {
  if (module.preparer() == nullptr || module.sources() == nullptr || weight.sources()->size() == 0)
    return false;
  return all(weight.sources(), [&](uint32_t number) { return number < module.sources()->size(); });
}

bool is_valid(const Weight& weight, uint64_t data_bytes) {
  if (!has_aligned_words(weight.shape())) return false;
  if (weight.whole_shape() != nullptr && !has_aligned_words(weight.whole_shape())) return false;
  const Dtype* dtype = find_dtype(weight.dtype()->c_str());
  if (dtype == nullptr || !all(weight.shape(), [](int64_t size) { return size >= 0; }))
    return false;
  if (weight.layout() < Layout::MIN || weight.layout() > Layout::MAX) return false;
  if (weight.layout() != Layout::RowMajor) {
    const std::array matrix = {weight.batch(), weight.rows(), weight.columns()};
    if (std::ranges::min(matrix) < 0) return false;
    if (tensor_bytes(1, matrix) != tensor_bytes(1, type_of(weight).shape)) return false;
  }
  if (weight.quantized_bits() != 0 && !can_quantize(weight)) return false;
  if (weight.interleave() != 1 && !can_interleave(weight, *dtype)) return false;
  const uint64_t bytes = storage_of(weight).bytes();
  if (weight.data() == nullptr) return bytes != kTooLarge;
  return is_inside(*weight.data(), data_bytes) && weight.data()->bytes() == bytes;
}

}  // namespace

Status validate(const schema::Module& module, uint64_t data_bytes) {
  if (module.variants()->size() == 0) return damaged("it has no code");
  if (module.symbol_count() > kMaxSymbols) return damaged("it has too many symbols");
  for (const Weight* weight : *module.weights()) {
    if (is_valid(*weight, data_bytes) && has_valid_sharding(*weight, module.ranks()) &&
        (weight->sources() == nullptr || can_derive(*weight, module)))
      continue;
    return damaged(Text("weight '{}' is inconsistent", weight->name()->c_str()).view());
  }
  if (module.sources() != nullptr && !all(module.sources(), [](const Weight* source) {
        return is_valid(*source, 0) && source->whole_shape() == nullptr;
      })) {
    return damaged("a source of its weights is inconsistent");
  }
  for (const Global* global : *module.globals()) {
    if (is_inside(*global->initial(), data_bytes)) continue;
    return damaged(Text("global '{}' is outside the data", global->name()->c_str()).view());
  }
  for (const Variant* variant : *module.variants()) {
    bool ends_in_stage = false;
    for (const Function* function : *variant->functions()) {
      ends_in_stage = function->is_stage();
      const char* part = FunctionValidator(module, *function).fault();
      if (part == nullptr) continue;
      return damaged(
          Text("the {} of '{}' are inconsistent", part, function->name()->c_str()).view());
    }
    if (ends_in_stage) return damaged("its last function is only a stage");
    if (variant->entry_addresses()->size() != variant->functions()->size() ||
        !has_aligned_words(variant->entry_addresses())) {
      return damaged("a function has no entry address");
    }
  }
  return {};
}

}  // namespace tenon::runtime
