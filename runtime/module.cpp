#include "runtime/module.h"

#include <algorithm>

#include "runtime/machine.h"
#include "runtime/module_info.h"
#include "runtime/thread_pool.h"

namespace tenon::runtime {

Status Module::load(const char* path, const tenon_load_options& options) {
  TENON_TRY(file_.read(path, options).about(path));
  TENON_TRY(load_code(options).about(path));
  return load_weights(options.weights);
}

Status Module::load(std::span<const std::byte> bytes, const tenon_load_options& options) {
  TENON_TRY(file_.copy(bytes, options));
  TENON_TRY(load_code(options));
  return load_weights(options.weights);
}

Status Module::load(const tenon_linked_module& linked, const tenon_load_options& options) {
  const std::span bytes(static_cast<const std::byte*>(linked.file_data), linked.file_bytes);
  TENON_TRY(file_.borrow(bytes, options));
  TENON_TRY(load_code(options, &linked));
  return load_weights(options.weights);
}

Status Module::load_code(const tenon_load_options& options, const tenon_linked_module* linked) {
  if (options.threads < 0 || options.threads > kMaxThreads) {
    return error(TENON_INVALID_ARGUMENT, "the number of threads is {}, expected 1 to {}",
                 options.threads, kMaxThreads);
  }
  info_.threads = options.threads > 0 ? options.threads : std::min(usable_cpu_count(), kMaxThreads);
  TENON_TRY(describe_module(file_, heap_, info_));
  TENON_TRY(select_variant(options.variant));
  TENON_TRY(describe_functions(*variant_, heap_, info_));
  if (!is_runnable_) return {};
  return code_.load(*variant_, file_.description().symbol_count(), linked);
}

Status Module::load_weights(const WeightSet* set) {
  const bool is_offered = set != nullptr && !set->sources().empty();
  if (is_runnable_ || is_offered) TENON_TRY(check_weights(file_.description(), set));
  if (!is_runnable_) return {};
  TENON_TRY(check_memory_limit("loading the weights", info_.weights_bytes));
  return weights_.load(file_, set, info_.threads);
}

Status Module::select_variant(const char* name) {
  info_.selected_variant = -1;
  Text all;
  Text unmet;
  for (size_t i = 0; i < info_.variant_count; ++i) {
    const tenon_variant_info& candidate = info_.variants[i];
    all.add_item(candidate.name);
    if (name != nullptr && std::string_view(name) != candidate.name) continue;
    const bool fits = *candidate.missing == '\0';
    if (fits || variant_ == nullptr) variant_ = file_.description().variants()->Get(i);
    if (fits) {
      info_.selected_variant = static_cast<int>(i);
      return {};
    }
    unmet << (unmet.view().empty() ? "" : "; ") << candidate.name << " needs " << candidate.missing;
  }
  if (variant_ == nullptr) {
    return error(TENON_INVALID_ARGUMENT, "the module was not compiled for '{}', only for {}", name,
                 all);
  }
  if (!is_runnable_) return {};
  return error(TENON_UNSUPPORTED, "this machine cannot run the module: {}", unmet);
}

Status Module::find_function(std::string_view name, size_t& function) const {
  Text all;
  for (function = 0; function < info_.function_count; ++function) {
    if (name == info_.functions[function].name) return {};
    all.add_item(info_.functions[function].name);
  }
  return error(TENON_INVALID_ARGUMENT, "the module has no function '{}'; it has: {}", name, all);
}

Status Module::check_memory_limit(std::string_view what, uint64_t bytes) const {
  if (memory_limit_ == 0 || bytes <= memory_limit_) return {};
  return error(TENON_OUT_OF_MEMORY, "{} needs {} of memory, and the limit is {}", what,
               Bytes{bytes}, Bytes{memory_limit_});
}

}  // namespace tenon::runtime
