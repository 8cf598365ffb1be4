#include "runtime/call/ports.h"

#include <algorithm>
#include <cstring>

#include "runtime/call/formats.h"

namespace tenon::runtime {
namespace {

Text name_port(const tenon_function_info& function, size_t port) {
  return port < function.input_count ? name_input(function, port)
                                     : Text("result {}", port - function.input_count);
}

void copy_unless_same(std::byte* to, const std::byte* from, uint64_t bytes) {
  if (to != from && bytes > 0) std::memcpy(to, from, bytes);
}

}  // namespace

Status Ports::initialize(size_t max_port_count) {
  TENON_TRY(heap_.allocate(max_port_count, ports_));
  TENON_TRY(heap_.allocate(max_port_count, extents_));
  return heap_.allocate(max_port_count, copy_bytes_);
}

Status Ports::open(const Plan& plan, std::span<const tenon_tensor> inputs,
                   std::span<const tenon_buffer> results) {
  TENON_TRY(collect(plan, inputs, results));
  // The results of a stage are the runtime's own.
  if (!plan.function().is_stage()) TENON_TRY(check_overlap(plan, inputs));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (*plan.signature().inputs[i].format != '\0')
      TENON_TRY(check_format(plan, i, ports_[i].callers));
  }
  TENON_TRY(substitute_copies(plan));
  for (size_t i = 0; i < inputs.size(); ++i) {
    const int result = plan.signature().inputs[i].donated_to;
    if (result >= 0) ports_[i].seen = ports_[inputs.size() + result].seen;
    copy_unless_same(ports_[i].seen, ports_[i].callers, plan.port_bytes()[i]);
  }
  return {};
}

void Ports::close(const Plan& plan) const {
  for (size_t i = plan.signature().input_count; i < plan.port_bytes().size(); ++i) {
    copy_unless_same(ports_[i].callers, ports_[i].seen, plan.port_bytes()[i]);
  }
}

Status Ports::collect(const Plan& plan, std::span<const tenon_tensor> inputs,
                      std::span<const tenon_buffer> results) {
  const tenon_function_info& function = plan.signature();
  if (results.size() != function.result_count) {
    return error(TENON_INVALID_ARGUMENT, "'{}' was given {}, expected {}", function.name,
                 counted(results.size(), "result buffer"), function.result_count);
  }
  for (size_t i = 0; i < plan.port_bytes().size(); ++i) {
    const uint64_t bytes = plan.port_bytes()[i];
    const tenon_buffer buffer =
        i < inputs.size() ? tenon_buffer{inputs[i].data, bytes} : results[i - inputs.size()];
    const uint64_t available = buffer.data != nullptr ? buffer.bytes : 0;
    if (available < bytes) {
      return error(TENON_INVALID_ARGUMENT, "the buffer of {} of '{}' has {}, expected {}",
                   name_port(function, i), function.name, counted(available, "byte"), bytes);
    }
    ports_[i].callers = ports_[i].seen = static_cast<std::byte*>(buffer.data);
  }
  return {};
}

// By sorting, since a training step has thousands of ports.
Status Ports::check_overlap(const Plan& plan, std::span<const tenon_tensor> inputs) {
  const tenon_function_info& function = plan.signature();
  const auto is_updated_in_place = [&](size_t port) {
    if (port >= inputs.size() || !inputs[port].donate) return false;
    const int result = function.inputs[port].donated_to;
    return result >= 0 && ports_[inputs.size() + result].callers == ports_[port].callers;
  };
  size_t count = 0;
  for (size_t i = 0; i < plan.port_bytes().size(); ++i) {
    if (plan.port_bytes()[i] == 0 || is_updated_in_place(i)) continue;
    const auto begin = reinterpret_cast<uintptr_t>(ports_[i].callers);
    extents_[count++] = {begin, begin + plan.port_bytes()[i], i};
  }
  std::ranges::sort(extents_.first(count), {}, &Extent::begin);

  Extent furthest{};
  Extent last_result{};
  for (const Extent& extent : extents_.first(count)) {
    const bool is_result = extent.port >= inputs.size();
    const Extent& rival = is_result ? furthest : last_result;
    if (extent.begin < rival.end) {
      const auto [first, second] = std::minmax(rival.port, extent.port);
      return error(TENON_INVALID_ARGUMENT, "the buffer of {} of '{}' overlaps that of {}",
                   name_port(function, second), function.name, name_port(function, first));
    }
    if (is_result) last_result = extent;
    if (extent.end > furthest.end) furthest = extent;
  }
  return {};
}

Status Ports::substitute_copies(const Plan& plan) {
  const tenon_function_info& function = plan.signature();
  const auto needs_copy = [&](size_t port) {
    if (port < function.input_count && function.inputs[port].donated_to >= 0) return false;
    const auto address = reinterpret_cast<uintptr_t>(ports_[port].callers);
    return fence_ == Fence::Page || address == 0 ||
           (alignment_ == ToElement && (address & (plan.port_dtype(port).alignment() - 1)) != 0);
  };
  const auto bytes = copy_bytes_.first(plan.port_bytes().size());
  bool any = false;
  for (size_t i = 0; i < bytes.size(); ++i) {
    bytes[i] = needs_copy(i) ? plan.port_bytes()[i] : 0;
    any |= needs_copy(i);
  }
  if (!any) return {};
  TENON_TRY(copies_.borrow(bytes, fence_));
  for (size_t i = 0; i < bytes.size(); ++i) {
    if (needs_copy(i)) ports_[i].seen = copies_.place(i, bytes[i]);
  }
  return {};
}

}  // namespace tenon::runtime
