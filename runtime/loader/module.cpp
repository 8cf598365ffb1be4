#include "runtime/loader/module.h"

#include <bit>

#include "runtime/base/byte_count.h"
#include "runtime/call/footprint.h"
#include "runtime/host/ranks.h"
#include "runtime/loader/module_info.h"
#include "runtime/os/machine.h"
#include "runtime/os/new_file.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/weights/matching.h"
#include "runtime/weights/packed_checksums.h"

namespace tenon::runtime {
namespace {

bool has_any(const WeightSet* set) {
  return set != nullptr && !(set->sources().empty() && set->files().empty());
}

}  // namespace

Status Module::load(const char* path, const tenon_load_options& options) {
  CodeOptions how{};
  TENON_TRY(read_options(options, how));
  TENON_TRY(heap_.copy(path, name_));
  TENON_TRY(inputs_.add(path));
  TENON_TRY(file_.read(path).about(path));
  TENON_TRY(load_code(options.variant, how).about(path));
  return load_weights(options);
}

Status Module::load(std::span<const std::byte> bytes, const tenon_load_options& options) {
  CodeOptions how{};
  TENON_TRY(read_options(options, how));
  TENON_TRY(file_.copy(bytes));
  TENON_TRY(load_code(options.variant, how));
  return load_weights(options);
}

Status Module::load(const tenon_linked_module& linked, const tenon_load_options& options) {
  CodeOptions how = {.linked = &linked};
  TENON_TRY(read_options(options, how));
  const std::span bytes(static_cast<const std::byte*>(linked.file_data), linked.file_bytes);
  TENON_TRY(file_.borrow(bytes));
  TENON_TRY(load_code(options.variant, how));
  return load_weights(options);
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
  TENON_TRY(describe_functions(*variant_, heap_, functions_, info_));
  TENON_TRY(describe_imports(*variant_, heap_, info_));
  if (!is_runnable_) return {};
  if (const uint32_t ranks = file_.description().ranks(); ranks > 1)
    TENON_TRY(find_own_rank(ranks, info_.rank));
  if (fence_ == Fence::None && variant_->sanitizer() == schema::Sanitizer::Address) {
    fence_ = Fence::RedZone;
  }
  return code_.load(*variant_, file_.description().symbol_count(), how);
}

Status Module::load_weights(const tenon_load_options& options) {
  if (info_.has_weights) {
    const char* origin = inputs_.paths().empty() ? "the module" : name_;
    TENON_TRY(own_weights_.add_contents(file_.packed_weights(), origin));
  }
  const WeightSet* offered = options.weights;
  const WeightSet& set = has_any(offered) ? *offered : own_weights_;
  if (!is_runnable_ && set.sources().empty()) return {};
  for (const char* path : set.inputs().paths()) TENON_TRY(inputs_.add(path));
  TENON_TRY(check_weights(file_.description(), set, name_));
  const TeamMembership membership(team_);
  if (is_runnable_) {
    TENON_TRY(check_memory_limit(*this));
    if (info_.rank_count > 1) rank_identity_.establish(file_, *variant_, set);
    // Asking the system takes longer than loading a small module does.
    constexpr uint64_t kAlwaysFits = 16 << 20;
    const uint64_t room = info_.weights_bytes < kAlwaysFits
                              ? kTooLarge
                              : room_for_weights() + file_.copied_weight_bytes();
    TENON_TRY(weights_.load(file_, set, {team_, fence_, options.progress, room, info_.rank}));
    info_.warning = weights_.warning();
  }
  // These come last, when nothing more is taken from the files.
  TENON_TRY(verify_packed(set, team_, options.progress));
  if (&set != &own_weights_) TENON_TRY(verify_packed(own_weights_, team_, options.progress));
  TENON_TRY(set.check_unchanged());
  return check_files();
}

Status Module::check_files() const {
  TENON_TRY(file_.check().about(name_));
  return weights_.check_files();
}

Status Module::pack(const WeightSet* offered, const char* path,
                    const tenon_pack_options& options) const {
  TENON_TRY(inputs_.protect_from(path));
  if (offered != nullptr) TENON_TRY(offered->inputs().protect_from(path));
  NewFile file;
  const auto reserve = [&](uint64_t bytes) {
    TENON_TRY(file.create_for(path).about(path));
    return file.reserve(bytes).about(path);
  };
  const auto write = [&](uint64_t offset, std::span<const std::byte> bytes) {
    return file.write(offset, bytes).about(path);
  };
  TENON_TRY(pack(offered, {reserve, write}, options));
  return file.publish().about(path);
}

Status Module::pack(const WeightSet* offered, const PackedOutput& output,
                    const tenon_pack_options& options) const {
  const schema::Module& description = file_.description();
  if (options.with_module &&
      description.variants()->Get(0)->format() == schema::CodeFormat::Linked) {
    return error(TENON_INVALID_ARGUMENT, "a linked module cannot be written out with its weights");
  }
  for (const schema::Weight* weight : *description.weights()) {
    if (weight->whole_shape() == nullptr) continue;
    return error(TENON_UNSUPPORTED,
                 "weight '{}' is sharded, so each rank packs its own part as it loads",
                 weight->name()->c_str());
  }
  WeightSet resident;
  const WeightSet& set = has_any(offered) ? *offered : is_runnable_ ? resident : own_weights_;
  TENON_TRY(&set == &resident ? weights_.offer_to(resident, description)
                              : check_weights(description, set, name_));
  const TeamMembership membership(team_);
  TENON_TRY(verify_packed(set, team_, options.progress));
  TENON_TRY(write_packed_file(file_, set, team_, output, options));
  TENON_TRY(set.check_unchanged());
  return check_files();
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

}  // namespace tenon::runtime
