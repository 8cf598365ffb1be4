#include "runtime/call/footprint.h"

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/weights/storage.h"

namespace tenon::runtime {
namespace {

constexpr uint64_t kMebibyte = 1 << 20;

// As the command line takes it.
Text as_limit(uint64_t bytes) {
  return bytes < kMebibyte ? Text("{}K", ceil_divide(bytes, 1024))
                           : Text("{}M", ceil_divide(bytes, kMebibyte));
}

// At least this much would go, if the matrices were stored in that many bits.
uint64_t saved_by_quantizing(const Module& module, int bits) {
  uint64_t saved = 0;
  for (const schema::Weight* weight : *module.file().description().weights()) {
    const Storage now = storage_of(*weight);
    if (!now.has_panels() || now.dtype->kind != Dtype::Float || now.dtype->bits > 32 ||
        now.dtype->bits < 16)
      continue;
    Storage quantized = now;
    quantized.quantized_bits = weight->is_table() ? 8 : bits;
    saved = add_bytes(saved, now.bytes() - std::min(now.bytes(), quantized.bytes()));
  }
  return saved;
}

void suggest_limit_and_quantizing(const Module& module, uint64_t peak, Text& message) {
  message << "\nnote: it would fit in a limit of " << as_limit(peak);
  for (const int bits : {8, 4}) {
    const uint64_t smaller = peak - std::min(peak, saved_by_quantizing(module, bits));
    if (smaller > module.memory_limit()) continue;
    message << Text(", or if compiled with --quantize int{} (about {})", bits, Bytes{smaller});
    return;
  }
}

// Looks for the largest value of each symbol that fits, with the others as they are.
void suggest_sizes(uint64_t limit, Plan& plan, Text& message) {
  const auto& bindings = *plan.function().bindings();
  Heap heap;
  std::span<int64_t> values;
  if (heap.allocate(bindings.size(), values).failed()) return;
  for (size_t i = 0; i < values.size(); ++i) values[i] = plan.symbols()[bindings[i]->symbol()];
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t given = values[i];
    int64_t fitting = 0;
    for (int64_t too_large = given; too_large - fitting > 1;) {
      values[i] = fitting + (too_large - fitting) / 2;
      const bool fits = !plan.update(values).failed() && plan.summary().peak_bytes <= limit;
      (fits ? fitting : too_large) = values[i];
    }
    values[i] = given;
    if (fitting > 0) message << Text(", or with {} = {}", bindings[i]->name()->c_str(), fitting);
  }
}

[[gnu::cold]] Status refuse(const Module& module, Plan& plan, uint64_t held_bytes) {
  const tenon_module_info& info = module.info();
  tenon_plan needs = plan.summary();
  needs.peak_bytes += held_bytes;
  const uint64_t working = needs.arena_bytes + needs.scratch_bytes + held_bytes;
  Text message(
      "this call needs {} of memory, and the limit is {}: '{}' has {} of weights, {} of arena and "
      "scratch, {} of state, and {} of inputs and results",
      Bytes{needs.peak_bytes}, Bytes{module.memory_limit()}, plan.signature().name,
      Bytes{info.weights_bytes}, Bytes{working}, Bytes{info.globals_bytes},
      Bytes{needs.peak_bytes - working - info.weights_bytes - info.globals_bytes});
  suggest_limit_and_quantizing(module, needs.peak_bytes, message);
  suggest_sizes(module.memory_limit() - std::min(module.memory_limit(), held_bytes), plan, message);
  return {TENON_OUT_OF_MEMORY, message.view()};
}

// Of the op that writes the slot's largest tensor.
const char* place_of_slot(const Plan& plan, size_t slot) {
  const schema::Function& function = plan.function();
  if (function.buffer_places() == nullptr) return "";
  for (size_t i = 0; i < function.buffers()->size(); ++i) {
    const schema::Buffer& buffer = *function.buffers()->Get(i);
    if (buffer.kind() == schema::BufferKind::Arena && buffer.index() == slot &&
        plan.bytes_of(buffer) == plan.slot_bytes()[slot]) {
      return function.buffer_places()->Get(i)->c_str();
    }
  }
  return "";
}

}  // namespace

bool find_memory_item(const Module& module, const Plan& plan, size_t index,
                      tenon_memory_item& item) {
  // Whether the index falls among the next `count` items. If not, it moves past them.
  const auto is_among = [&](size_t count) { return index < count || (index -= count, false); };
  const auto& weights = *module.file().description().weights();
  const auto& globals = *module.file().description().globals();
  const tenon_function_info& function = plan.signature();
  const size_t planned = plan.is_current() ? 1 : 0;
  if (is_among(weights.size())) {
    item = {"weight", weights[index]->name()->c_str(), storage_of(*weights[index]).bytes()};
  } else if (is_among(globals.size())) {
    item = {"state", globals[index]->name()->c_str(), globals[index]->initial()->bytes()};
  } else if (is_among(planned * function.input_count)) {
    const bool counts_as_result = function.inputs[index].donated_to >= 0;
    item = {"input", function.inputs[index].name, counts_as_result ? 0 : plan.port_bytes()[index]};
  } else if (is_among(planned * function.result_count)) {
    item = {"result", function.results[index].name, plan.summary().result_bytes[index]};
  } else if (is_among(planned * plan.first_scratch_slot())) {
    item = {"arena", place_of_slot(plan, index),
            round_up(plan.slot_bytes()[index], Slab::kAlignment)};
  } else if (is_among(planned)) {
    item = {"scratch", "", plan.summary().scratch_bytes};
  } else {
    return false;
  }
  return true;
}

Status check_memory_limit(const Module& module, Plan& plan, uint64_t held_bytes) {
  const uint64_t peak = add_bytes(plan.summary().peak_bytes, held_bytes);
  const bool fits = module.memory_limit() == 0 || peak <= module.memory_limit();
  return fits ? Status() : refuse(module, plan, held_bytes);
}

Status check_memory_limit(const Module& module) {
  if (module.memory_limit() == 0) return {};
  const tenon_module_info& info = module.info();
  Heap heap;
  std::span<Plan> plans;
  TENON_TRY(heap.allocate(info.function_count, plans));
  Plan* smallest = nullptr;
  for (size_t i = 0; i < plans.size(); ++i) {
    const std::span<const Specialization> ways = module.functions().specializations[i];
    TENON_TRY(plans[i].initialize(module, ways[0].last, module.info().threads, heap));
    if (info.functions[i].symbol_count > 0 || ways.size() > 1 ||
        plans[i].update(std::span<const int64_t>()).failed()) {
      smallest = nullptr;  // only a call can tell
      break;
    }
    if (smallest == nullptr || plans[i].summary().peak_bytes < smallest->summary().peak_bytes)
      smallest = &plans[i];
  }
  if (smallest != nullptr) return check_memory_limit(module, *smallest);

  const uint64_t fixed = add_bytes(info.weights_bytes, info.globals_bytes);
  if (fixed <= module.memory_limit()) return {};
  Text message("loading the weights needs {} of memory, and the limit is {}", Bytes{fixed},
               Bytes{module.memory_limit()});
  suggest_limit_and_quantizing(module, fixed, message);
  return {TENON_OUT_OF_MEMORY, (message << "; each call needs more, by its sizes").view()};
}

}  // namespace tenon::runtime
