// One context's copy of a module's globals. Code updates them in place, so a call that ends early
// may leave them torn. They are then put back, or else no function may read them.
#pragma once

#include <atomic>

#include "runtime/base/function_ref.h"
#include "runtime/loader/module.h"

namespace tenon::runtime {

class Globals {
 public:
  explicit Globals(const Module& module) : module_(module) {}

  Status initialize();

  std::byte* address(size_t global) const { return memory_.place(global, bytes_[global]); }

  // To copy or replace it between calls. Fails if it is torn.
  Status find(size_t global, std::span<std::byte>& bytes) const;

  // Without this, each context has a seed of its own, and so has its copy in the child of a fork.
  void seed(uint64_t seed);

  // Before each stage. The first that writes a global begins an update, which lasts for the whole
  // call, and is then either committed or abandoned.
  Status prepare(const schema::Function& stage, const Specialization& call);
  bool can_undo() const { return updater_.load(std::memory_order_relaxed) == nullptr || is_saved_; }
  void commit();
  void abandon();
  // The same in the child of a fork, for a thread that is not there.
  void recover();

 private:
  void start_counters(uint64_t seed);
  void for_each_used(const schema::Function& function, schema::GlobalUse use,
                     FunctionRef<void(size_t)> visit) const;
  void for_each_written(const Specialization& call, FunctionRef<void(size_t)> visit) const;
  Status begin_update(const Specialization& call);
  void mark_written(const Specialization& call, bool is_torn);

  const Module& module_;
  Heap heap_;
  std::span<uint64_t> bytes_;
  std::span<bool> is_torn_;
  Slab memory_;

  bool has_users_seed_ = false;
  uint32_t seeds_generation_ = 0;

  // The child of a fork finds these as they were at any moment.
  std::atomic<const Specialization*> updater_ = nullptr;
  bool is_saved_ = false;
  Loan saved_;  // what the updater writes, end to end
};

}  // namespace tenon::runtime
