// One variant's code, ready to run. Only this file knows the code formats.
#pragma once

#include "module_generated.h"
#include "runtime/abi/abi.h"
#include "runtime/base/heap.h"
#include "runtime/host/host_calls.h"
#include "runtime/loader/isa_cap.h"
#include "runtime/os/library.h"
#include "runtime/os/mapping.h"

namespace tenon::runtime {

// What a load has to work with, besides the module and the machine.
struct CodeOptions {
  IsaCap cap;
  tenon_loader loader;
  const tenon_linked_module* linked;  // null unless the module is part of the program
};

// What this machine lacks to run the variant, as a list for people. It is empty if nothing.
Text missing_for(const schema::Variant& variant, const CodeOptions& options);

// What each worker's scratch holds for the variant's code, before any function's own buffers.
uint64_t reserved_scratch_bytes(const schema::Variant& variant);

class Code {
 public:
  // The variant must outlive this.
  Status load(const schema::Variant& variant, size_t symbol_count, const CodeOptions& options);

  void* const* imports() const { return imports_.data(); }
  const HostCalls& host_calls() const { return host_calls_; }

  // Runs an entry function to its end, and returns what a kernel does. `scratch` is the caller's.
  int32_t run(size_t function, const abi::Env& env, void* scratch) const;

 private:
  Status resolve_imports();
  Status check_bytecode(size_t symbol_count) const;
  Status find_linked(const tenon_linked_module* linked);
  Status load_embedded();
  Status load_with_system();
  Status find_entries(std::span<std::byte> image);

  const schema::Variant* variant_ = nullptr;
  Heap heap_;
  std::span<void*> imports_;
  HostCalls host_calls_;
  std::span<abi::Kernel> entries_;  // of native code, by function
  Mapping embedded_;
  Library library_;
};

}  // namespace tenon::runtime
