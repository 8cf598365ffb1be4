#include "runtime/module.h"

#include <bit>

#include "runtime/module_info.h"
#include "runtime/thread_pool.h"

namespace tenon::runtime {

Status Module::load(const char* path, const tenon_load_options& options) {
  CodeOptions how{};
  TENON_TRY(read_options(options, how));
  TENON_TRY(file_.read(path, options).about(path));
  TENON_TRY(load_code(options.variant, how).about(path));
  return load_weights(options.weights);
}

Status Module::load(std::span<const std::byte> bytes, const tenon_load_options& options) {
  CodeOptions how{};
  TENON_TRY(read_options(options, how));
  TENON_TRY(file_.copy(bytes, options));
  TENON_TRY(load_code(options.variant, how));
  return load_weights(options.weights);
}

Status Module::load(const tenon_linked_module& linked, const tenon_load_options& options) {
  CodeOptions how = {.linked = &linked};
  TENON_TRY(read_options(options, how));
  const std::span bytes(static_cast<const std::byte*>(linked.file_data), linked.file_bytes);
  TENON_TRY(file_.borrow(bytes, options));
  TENON_TRY(load_code(options.variant, how));
  return load_weights(options.weights);
}

Status Module::read_options(const tenon_load_options& options, CodeOptions& how) {
  const auto loader = std::bit_cast<unsigned>(options.loader);  // C lets it hold any number
  if (loader > TENON_LOADER_SYSTEM) {
    return error(TENON_INVALID_ARGUMENT, "there is no loader number {}", loader);
  }
  how.loader = options.loader;
  TENON_TRY(how.cap.read(options.max_isa));
  TENON_TRY(choose_team(options.threads, options.cpus, team_));
  info_.threads = team_.threads;
  return {};
}

Status Module::load_code(const char* variant, const CodeOptions& how) {
  TENON_TRY(describe_module(file_, how, heap_, info_));
  TENON_TRY(select_variant(variant));
  TENON_TRY(describe_functions(*variant_, heap_, info_));
  if (!is_runnable_) return {};
  if (fence_ == Fence::None && variant_->sanitizer() == schema::Sanitizer::Address) {
    fence_ = Fence::RedZone;
  }
  return code_.load(*variant_, file_.description().symbol_count(), how);
}

Status Module::load_weights(const WeightSet* set) {
  const bool is_offered = set != nullptr && !set->sources().empty();
  if (is_runnable_ || is_offered) TENON_TRY(check_weights(file_.description(), set));
  if (!is_runnable_) return {};
  TENON_TRY(check_memory_limit("loading the weights", info_.weights_bytes));
  const TeamMembership membership(team_);
  return weights_.load(file_, set, team_, fence_);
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
