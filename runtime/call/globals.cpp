#include "runtime/call/globals.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "runtime/os/process.h"

namespace tenon::runtime {
namespace {

using schema::GlobalUse;

// Each call copies what it may write, if that is no more than this: a microsecond's worth, or a
// millisecond's for a function that may never end.
constexpr uint64_t kMostSavedBytes = 64 << 10;
constexpr uint64_t kMostSavedBytesForLoops = 8 << 20;

const auto& globals_of(const Module& module) { return *module.file().description().globals(); }

}  // namespace

Status Globals::initialize() {
  const auto& globals = globals_of(module_);
  TENON_TRY(heap_.allocate(globals.size(), bytes_));
  TENON_TRY(heap_.allocate(globals.size(), is_torn_));
  for (size_t i = 0; i < globals.size(); ++i) bytes_[i] = globals[i]->initial()->bytes();
  TENON_TRY(memory_.assign(bytes_, module_.fence()));
  for (size_t i = 0; i < globals.size(); ++i) {
    std::ranges::copy(module_.file().data(*globals[i]->initial()), address(i));
  }
  return {};
}

Status Globals::find(size_t global, std::span<std::byte>& bytes) const {
  if (is_torn_[global]) {
    return error(TENON_CHECK_FAILED, "a call left the global @{} partly written",
                 globals_of(module_)[global]->name()->c_str());
  }
  bytes = {address(global), bytes_[global]};
  return {};
}

void Globals::seed(uint64_t seed) {
  has_users_seed_ = true;
  start_counters(seed);
}

void Globals::start_counters(uint64_t seed) {
  for (size_t i = 0, counter = 0; i < bytes_.size(); ++i) {
    const std::string_view name = globals_of(module_)[i]->name()->c_str();
    if (name != abi::kRandomCounter || bytes_[i] != sizeof(uint64_t)) continue;
    const uint64_t count = abi::first_random_count(seed, counter++);
    std::memcpy(address(i), &count, sizeof count);
  }
}

void Globals::for_each_used(const schema::Function& function, GlobalUse use,
                            FunctionRef<void(size_t)> visit) const {
  const auto* uses = function.global_uses();
  for (const schema::Buffer* buffer : *function.buffers()) {
    if (buffer->kind() != schema::BufferKind::Global) continue;
    const size_t i = buffer->index();
    if (uses == nullptr || i >= uses->size() || (uses->GetEnum<GlobalUse>(i) & use) == use)
      visit(i);
  }
}

void Globals::for_each_written(const Specialization& call, FunctionRef<void(size_t)> visit) const {
  for (const Stage& stage : call.stages) for_each_used(*stage.function, GlobalUse::Writes, visit);
}

Status Globals::prepare(const schema::Function& stage, const Specialization& call) {
  if (bytes_.empty()) return {};
  if (!has_users_seed_ && seeds_generation_ != process_generation()) {
    start_counters(random_seed());
    seeds_generation_ = process_generation();
  }

  std::optional<size_t> torn;
  for_each_used(stage, GlobalUse::Reads, [&](size_t i) { torn = is_torn_[i] ? i : torn; });
  if (torn) {
    return error(TENON_CHECK_FAILED,
                 "'{}' reads the global @{}, which a call left partly written when it failed, was "
                 "interrupted or was cut off by a fork; use a new context or load the module "
                 "again, or call a function "
                 "that replaces the global",
                 stage.name()->c_str(), globals_of(module_)[*torn]->name()->c_str());
  }

  if (updater_.load(std::memory_order_relaxed) != nullptr) return {};
  bool writes = false;
  for_each_used(stage, GlobalUse::Writes, [&](size_t) { writes = true; });
  return writes ? begin_update(call) : Status();
}

Status Globals::begin_update(const Specialization& call) {
  uint64_t written = 0;
  for_each_written(call, [&](size_t i) { written += bytes_[i]; });
  is_saved_ = written <= (call.may_loop ? kMostSavedBytesForLoops : kMostSavedBytes);
  if (is_saved_) {
    TENON_TRY(saved_.take(written));
    std::byte* next = saved_.data();
    for_each_written(call, [&](size_t i) { next = std::copy_n(address(i), bytes_[i], next); });
  }
  updater_ = &call;
  return {};
}

void Globals::mark_written(const Specialization& call, bool is_torn) {
  for_each_written(call, [&](size_t i) { is_torn_[i] = is_torn; });
}

void Globals::commit() {
  const Specialization* call = updater_.load(std::memory_order_relaxed);
  if (call == nullptr) return;
  updater_ = nullptr;
  mark_written(*call, false);
  saved_.end();
}

void Globals::abandon() {
  const Specialization* call = updater_;
  if (call == nullptr) return;
  if (is_saved_) {
    const std::byte* next = saved_.data();
    for_each_written(*call, [&](size_t i) {
      std::copy_n(std::exchange(next, next + bytes_[i]), bytes_[i], address(i));
    });
  } else {
    mark_written(*call, true);
  }
  updater_ = nullptr;
  saved_.end();
}

void Globals::recover() {
  if (updater_ == nullptr) new (&saved_) Loan;  // it may be half taken, or half given back
  abandon();
}

}  // namespace tenon::runtime
