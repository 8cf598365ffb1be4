// Everything about a call that its sizes decide, worked out before any code runs.
#pragma once

#include "runtime/base/dtype.h"
#include "runtime/loader/module.h"

namespace tenon::runtime {

// For messages: "input 0 (x)".
Text name_input(const tenon_function_info& function, size_t input);

// The latest plan of one function. It is worked out again only when a symbol changes.
class Plan {
 public:
  // All of its memory comes from `heap`, here.
  Status initialize(const Module& module, size_t function, int threads, Heap& heap);

  // Checks the inputs against the signature and the entry checks.
  Status update(std::span<const tenon_tensor> inputs);
  // From a value for each of the function's bindings.
  Status update(std::span<const int64_t> values);

  const schema::Function& function() const { return *function_; }
  const tenon_function_info& signature() const { return *signature_; }
  bool is_current() const { return is_current_; }
  const tenon_plan& summary() const { return summary_; }

  const int64_t* symbols() const { return symbols_.data(); }
  uint64_t bytes_of(const schema::Buffer& buffer) const { return byte_size(buffer.bytes()); }

  // Of the inputs, and then the results.
  std::span<const uint64_t> port_bytes() const { return port_bytes_; }
  const Dtype& port_dtype(size_t port) const { return *port_dtypes_[port]; }

  // The arena's slots, and then each thread's scratch.
  std::span<const uint64_t> slot_bytes() const { return slot_bytes_; }
  size_t first_scratch_slot() const { return arena_slots_; }

  // Of the results that take no input's place.
  uint64_t fresh_result_bytes() const { return fresh_result_bytes_; }

 private:
  // A buffer in a branch that these sizes never reach may come out negative.
  uint64_t byte_size(uint32_t size) const { return sizes_[size] > 0 ? sizes_[size] : 0; }
  const schema::Port& port(size_t number) const;

  void set_symbol(uint32_t symbol, int64_t value);
  Status bind(std::span<const tenon_tensor> inputs);
  Status check_shapes(std::span<const tenon_tensor> inputs) const;
  Status mismatch(size_t input, const tenon_tensor& found, const Text& detail) const;
  Status run_entry_checks() const;
  Status measure_ports();
  Status measure();
  // Needs: the symbols are set. `inputs` are compared with the sizes that follow from them.
  Status complete(std::span<const tenon_tensor> inputs);

  const Module* module_;
  const schema::Function* function_;
  const tenon_function_info* signature_;
  size_t arena_slots_;
  std::span<const Dtype*> port_dtypes_;

  bool is_current_;
  std::span<int64_t> symbols_;
  std::span<int64_t> sizes_;
  std::span<int64_t> result_dimensions_;  // end to end
  std::span<tenon_tensor> results_;
  std::span<uint64_t> port_bytes_;
  std::span<uint64_t> slot_bytes_;
  uint64_t fresh_result_bytes_;
  tenon_plan summary_;
};

}  // namespace tenon::runtime
