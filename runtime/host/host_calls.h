// How generated code reaches host functions.
#pragma once

#include "module_generated.h"
#include "runtime/abi/abi.h"
#include "runtime/base/heap.h"
#include "runtime/host/registry.h"
#include "runtime/threads/watch.h"

namespace tenon::runtime {

// A variant's host calls, with all that is the same in each call worked out at load.
class HostCalls {
 public:
  struct Site {
    Callee* callee;
    std::span<tenon_value> arguments;  // kinds, strings, and tensors without data or shapes
    tenon_kind result;
    const char* location;
    bool holds_reference;  // it is the first site of its callee
  };

  HostCalls() = default;
  HostCalls(const HostCalls&) = delete;
  ~HostCalls();

  // Looks each name up once. The variant must outlive this.
  Status resolve(const schema::Variant& variant);

  std::span<const Site> sites() const { return sites_; }

 private:
  Status describe(const schema::HostArgument& argument, tenon_value& value);

  Heap heap_;
  std::span<Site> sites_;
};

// An Env's `host`, for one call of a module.
class HostState {
 public:
  HostState(const HostCalls& calls, Watch& watch) : sites(calls.sites()), watch(watch) {}

  const std::span<const HostCalls::Site> sites;
  Watch& watch;

  bool has_failed() const { return failure_.load(std::memory_order_relaxed) != nullptr; }
  void fail(Status status);  // the first one counts
  Status take_failure() { return Status::adopt(failure_.exchange(nullptr)); }

 private:
  std::atomic<tenon_status*> failure_ = nullptr;
};

// An abi::CallHost.
int32_t call_host(const abi::Env* env, int64_t* words);

// An abi::Poll. Code that runs without a HostState is never stopped.
int32_t poll_host(const abi::Env* env);

// Lists the names of the callees.
Status describe_imports(const schema::Variant& variant, Heap& heap, tenon_module_info& info);

}  // namespace tenon::runtime
