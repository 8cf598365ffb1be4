// What `bench` and `inspect` find out, and its JSON form.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tenon/runtime.h"

namespace tenon::tools {

struct Timing {
  std::string function;
  std::string variant;
  int threads;
  size_t calls;
  double load_ms;  // compiling too, if the operand is a program
  double first_call_ms;
  double median_ms, mean_ms, min_ms, max_ms;
};

struct CallMemory {
  uint64_t arena_bytes, scratch_bytes, peak_bytes;
};

// Of the function that needs most; nothing if that is not known.
std::optional<size_t> find_largest(const std::vector<std::optional<CallMemory>>& by_function);

struct Inspection {
  const tenon_module_info& module;
  // By function; nothing while one of its symbolic sizes has no value.
  std::vector<std::optional<CallMemory>> memory;

  std::vector<size_t> specializations;  // by function

  // Of the function that needs most, or else just of the weights and the state. Largest first.
  std::vector<tenon_memory_item> largest_items;

  // The one that the figures are for: the selected one, or else the first.
  const tenon_variant_info& variant() const {
    return module.variants[module.selected_variant >= 0 ? module.selected_variant : 0];
  }
};

std::string to_json(const Timing& timing);
std::string to_json(const Inspection& inspection);

}  // namespace tenon::tools
