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

  // Checks the inputs against the signature and the entry checks. If they break only what the code
  // assumes, that is no failure, and the plan is refused. `time` rises from one update to the next.
  Status update(std::span<const tenon_tensor> inputs, uint64_t time);
  // From a value for each of the function's bindings. Any misfit is a failure.
  Status update(std::span<const int64_t> values);

  bool is_refused() const { return misfit_.is_assumption; }
  // `inputs` are those of the call, which a stage's start with.
  Status explain_misfit(std::span<const tenon_tensor> inputs) const;
  // The time of the last update that came as far as the symbols.
  uint64_t bound_at() const { return bound_at_; }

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
  // Enough to write the message later, since a refused try should cost next to nothing.
  struct Misfit {
    enum Kind : uint8_t { None, Type, Dimension, Check } kind;
    bool is_assumption;
    size_t index;  // of the input or the check
    size_t axis;
  };

  // A buffer in a branch that these sizes never reach may come out negative.
  uint64_t byte_size(uint32_t size) const { return sizes_[size] > 0 ? sizes_[size] : 0; }
  const schema::Port& port(size_t number) const;

  void set_symbol(uint32_t symbol, int64_t value);
  Status check_arguments(std::span<const tenon_tensor> inputs) const;
  Status bind(std::span<const tenon_tensor> inputs);
  Misfit find_wrong_type(std::span<const tenon_tensor> inputs) const;
  Misfit find_wrong_dimension(std::span<const tenon_tensor> inputs) const;
  Misfit find_failed_check() const;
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
  bool has_current_sizes_;
  bool sizes_fit_;
  Misfit misfit_;
  uint64_t bound_at_;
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
