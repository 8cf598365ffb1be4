#include "runtime/call/plan.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "runtime/base/byte_count.h"
#include "runtime/call/size_program.h"
#include "runtime/loader/validate.h"

namespace tenon::runtime {
namespace {

using schema::BufferKind;

// An unsigned number beyond the signed range reads as kOverflowed.
int64_t read_integer(const Dtype& dtype, const void* data) {
  uint64_t bits = 0;
  std::memcpy(&bits, data, dtype.bytes());
  const int unused = 64 - dtype.bits;
  if (dtype.kind == Dtype::Signed) return static_cast<int64_t>(bits << unused) >> unused;
  bits = bits << unused >> unused;
  return bits <= INT64_MAX ? static_cast<int64_t>(bits) : kOverflowed;
}

// Puts the details in the place of "{0}", "{1}"...
[[gnu::cold]] Status report_failed(const schema::Check& check, std::span<const int64_t> sizes) {
  Text message;
  std::string_view rest = check.message()->c_str();
  while (rest.find('{') != rest.npos) {
    message << take_until(rest, "{");
    size_t detail = 0;
    const auto [end, problem] = std::from_chars(rest.begin(), rest.end(), detail);
    if (problem == std::errc() && *end == '}' && detail < check.details()->size()) {
      message << sizes[check.details()->Get(detail)];
      take_until(rest, "}");
    } else {
      message << "{";
    }
  }
  return {TENON_INVALID_ARGUMENT, (message << rest).view()};
}

Status too_large(const tenon_function_info& function) {
  return error(TENON_OUT_OF_MEMORY,
               "out of memory: the sizes of this call to '{}' overflow 64 bits", function.name);
}

[[gnu::cold]] Status wrong_input_count(const tenon_function_info& function, size_t count) {
  Text types;
  for (const tenon_port_info& input : std::span(function.inputs, function.input_count)) {
    types.add_item(input.type);
  }
  return error(TENON_INVALID_ARGUMENT, "'{}' was given {}, expected {}{}{}", function.name,
               counted(count, "input"), function.input_count, types.view().empty() ? "" : ": ",
               types);
}

}  // namespace

Text name_input(const tenon_function_info& function, size_t input) {
  const std::string_view name = function.inputs[input].name;
  return name.empty() ? Text("input {}", input) : Text("input {} ({})", input, name);
}

Status Plan::initialize(const Module& module, size_t function, int threads, Heap& heap) {
  module_ = &module;
  function_ = module.variant().functions()->Get(function);
  signature_ = &module.functions().signatures[function];
  is_current_ = has_current_sizes_ = false;
  arena_slots_ = 0;
  for (const schema::Buffer* buffer : *function_->buffers()) {
    if (buffer->kind() != BufferKind::Arena) continue;
    arena_slots_ = std::max<size_t>(arena_slots_, buffer->index() + 1);
  }
  size_t dimension_count = 0;
  for (const schema::Port* result : *function_->results()) {
    dimension_count += result->shape()->size();
  }
  const size_t port_count = signature_->input_count + signature_->result_count;
  TENON_TRY(heap.allocate(module.file().description().symbol_count(), symbols_));
  TENON_TRY(heap.allocate(function_->sizes()->size(), sizes_));
  TENON_TRY(heap.allocate(dimension_count, result_dimensions_));
  TENON_TRY(heap.allocate(signature_->result_count, results_));
  TENON_TRY(heap.allocate(port_count, port_bytes_));
  TENON_TRY(heap.allocate(port_count, port_dtypes_));
  for (size_t i = 0; i < port_count; ++i) port_dtypes_[i] = find_dtype(port(i).dtype()->c_str());
  return heap.allocate(arena_slots_ + threads, slot_bytes_);
}

const schema::Port& Plan::port(size_t number) const {
  const size_t inputs = signature_->input_count;
  return number < inputs ? *function_->inputs()->Get(number)
                         : *function_->results()->Get(number - inputs);
}

Status Plan::update(std::span<const tenon_tensor> inputs, uint64_t time) {
  misfit_ = {};
  TENON_TRY(check_arguments(inputs));
  misfit_ = find_wrong_type(inputs);
  if (misfit_.kind == Misfit::None) {
    TENON_TRY(bind(inputs));
    bound_at_ = time;
    TENON_TRY(complete(inputs));
  }
  return misfit_.kind == Misfit::None || is_refused() ? Status() : explain_misfit(inputs);
}

Status Plan::update(std::span<const int64_t> values) {
  if (values.size() != signature_->symbol_count) {
    return error(TENON_INVALID_ARGUMENT, "'{}' was given {}, expected {}", signature_->name,
                 counted(values.size(), "size"), signature_->symbol_count);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    set_symbol(function_->bindings()->Get(i)->symbol(), values[i]);
  }
  TENON_TRY(complete({}));
  return misfit_.kind == Misfit::None ? Status() : explain_misfit({});
}

void Plan::set_symbol(uint32_t symbol, int64_t value) {
  if (std::exchange(symbols_[symbol], value) != value) is_current_ = has_current_sizes_ = false;
}

Status Plan::check_arguments(std::span<const tenon_tensor> inputs) const {
  if (inputs.size() != signature_->input_count)
    return wrong_input_count(*signature_, inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    const tenon_tensor& input = inputs[i];
    if (input.dtype == nullptr || (input.rank > 0 && input.shape == nullptr)) {
      return error(TENON_INVALID_ARGUMENT, "{} has no type", name_input(*signature_, i));
    }
  }
  return {};
}

Plan::Misfit Plan::find_wrong_type(std::span<const tenon_tensor> inputs) const {
  Misfit first{};
  for (size_t i = 0; i < inputs.size(); ++i) {
    const char* dtype = port_dtypes_[i]->name;
    if (inputs[i].dtype != dtype && std::strcmp(inputs[i].dtype, dtype) != 0)
      return {Misfit::Type, false, i};
    if (inputs[i].rank != signature_->inputs[i].rank && first.kind == Misfit::None)
      first = {Misfit::Type, function_->assumes_shapes(), i};
  }
  return first;
}

Status Plan::bind(std::span<const tenon_tensor> inputs) {
  for (const schema::SizeBinding* binding : *function_->bindings()) {
    const size_t i = binding->input();
    if (binding->axis() >= 0) {
      set_symbol(binding->symbol(), inputs[i].shape[binding->axis()]);
    } else if (inputs[i].data != nullptr) {
      set_symbol(binding->symbol(), read_integer(*port_dtypes_[i], inputs[i].data));
    } else {
      return error(TENON_INVALID_ARGUMENT, "{} has no data", name_input(*signature_, i));
    }
  }
  return {};
}

Status Plan::complete(std::span<const tenon_tensor> inputs) {
  if (!std::exchange(has_current_sizes_, true))
    sizes_fit_ = evaluate_sizes(*function_, symbols_, sizes_);
  // A wrong input is the likelier cause of an overflow, and the clearer message.
  misfit_ = find_wrong_dimension(inputs);
  if (is_current_) return {};
  if (misfit_.kind == Misfit::None) misfit_ = find_failed_check();
  if (misfit_.kind != Misfit::None) return {};
  if (!sizes_fit_) return too_large(*signature_);
  TENON_TRY(measure());
  is_current_ = true;
  return {};
}

Plan::Misfit Plan::find_wrong_dimension(std::span<const tenon_tensor> inputs) const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    const auto& shape = *function_->inputs()->Get(i)->shape();
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (inputs[i].shape[axis] != sizes_[shape[axis]])
        return {Misfit::Dimension, function_->assumes_shapes(), i, axis};
    }
  }
  return {};
}

Plan::Misfit Plan::find_failed_check() const {
  const auto& checks = *function_->checks();
  for (size_t i = 0; i < checks.size(); ++i) {
    const int64_t value = sizes_[checks[i]->nonnegative()];
    if (value < 0 && value != kOverflowed) return {Misfit::Check, checks[i]->is_assumption(), i};
  }
  return {};
}

[[gnu::cold]] Status Plan::explain_misfit(std::span<const tenon_tensor> inputs) const {
  const auto [kind, is_assumption, i, axis] = misfit_;
  if (kind == Misfit::Check) return report_failed(*function_->checks()->Get(i), sizes_);
  const tenon_port_info& expected = signature_->inputs[i];
  if (i >= inputs.size()) {
    return error(TENON_INVALID_ARGUMENT,
                 "a tensor that '{}' computes is not {}, as its code assumes", signature_->name,
                 expected.type);
  }
  Text detail;
  if (kind == Misfit::Dimension && expected.shape[axis] < 0) {
    const int64_t size = sizes_[port(i).shape()->Get(axis)];
    if (size != kOverflowed) detail = Text(", where dimension {} is {} in this call", axis, size);
  }
  return error(TENON_INVALID_ARGUMENT, "{} of '{}' is {}, expected {}{}",
               name_input(*signature_, i), signature_->name,
               TensorType{inputs[i].dtype, {inputs[i].shape, inputs[i].rank}}, expected.type,
               detail);
}

Status Plan::measure_ports() {
  const size_t input_count = signature_->input_count;
  int64_t* dimension = result_dimensions_.data();
  for (size_t i = 0; i < port_bytes_.size(); ++i) {
    const bool is_result = i >= input_count;
    const auto& shape = *port(i).shape();
    if (is_result) results_[i - input_count] = {port_dtypes_[i]->name, shape.size(), dimension};
    port_bytes_[i] = port_dtypes_[i]->bytes();
    for (const uint32_t size : shape) {
      if (sizes_[size] < 0) {
        return error(TENON_INVALID_ARGUMENT, "{} {} of '{}' would have a dimension of {}",
                     is_result ? "result" : "input", is_result ? i - input_count : i,
                     signature_->name, sizes_[size]);
      }
      if (is_result) *dimension++ = sizes_[size];
      port_bytes_[i] = multiply_bytes(port_bytes_[i], sizes_[size]);
    }
  }
  return {};
}

Status Plan::measure() {
  TENON_TRY(measure_ports());
  const auto result_bytes = port_bytes_.subspan(signature_->input_count);
  uint64_t all_results = 0;
  for (const uint64_t bytes : result_bytes) all_results = add_bytes(all_results, bytes);
  uint64_t kept_inputs = 0;
  uint64_t donated_inputs = 0;
  for (size_t i = 0; i < signature_->input_count; ++i) {
    const int result = signature_->inputs[i].donated_to;
    if (result >= 0 && result_bytes[result] != port_bytes_[i]) {
      return damaged("an input is donated to a result of another size");
    }
    uint64_t& total = result >= 0 ? donated_inputs : kept_inputs;
    total = add_bytes(total, port_bytes_[i]);
  }
  fresh_result_bytes_ = all_results - std::min(all_results, donated_inputs);

  const auto arena = slot_bytes_.first(arena_slots_);
  const auto scratch = slot_bytes_.subspan(arena_slots_);
  std::ranges::fill(arena, 0);
  for (const schema::Buffer* buffer : *function_->buffers()) {
    if (buffer->kind() != BufferKind::Arena) continue;
    arena[buffer->index()] = std::max(arena[buffer->index()], bytes_of(*buffer));
  }
  const uint64_t scratch_bytes =
      add_bytes(reserved_scratch_bytes(module_->variant()), byte_size(function_->scratch_bytes()));
  std::ranges::fill(scratch, round_up(scratch_bytes, Slab::kAlignment));

  summary_ = {.result_count = results_.size(),
              .results = results_.data(),
              .result_bytes = result_bytes.data(),
              .arena_bytes = Slab::total_bytes(arena),
              .scratch_bytes = Slab::total_bytes(scratch)};
  for (const uint64_t bytes :
       {module_->info().weights_bytes, module_->info().globals_bytes, kept_inputs, all_results,
        summary_.arena_bytes, summary_.scratch_bytes}) {
    summary_.peak_bytes = add_bytes(summary_.peak_bytes, bytes);
  }
  return summary_.peak_bytes == kTooLarge ? too_large(*signature_) : Status();
}

}  // namespace tenon::runtime
