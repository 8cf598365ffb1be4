// One variant's code, ready to run. Only this class knows the code formats.
#pragma once

#include "module_generated.h"
#include "runtime/abi.h"
#include "runtime/heap.h"
#include "runtime/mapping.h"

namespace tenon::runtime {

// What this machine lacks to run the variant, as a list for people. It is empty if nothing.
Text missing_for(const schema::Variant& variant);

// What each worker's scratch holds for the variant's code, before any function's own buffers.
uint64_t reserved_scratch_bytes(const schema::Variant& variant);

class Code {
 public:
  // The variant must outlive this. `linked` is null unless the module is part of the program.
  Status load(const schema::Variant& variant, size_t symbol_count,
              const tenon_linked_module* linked);

  void* const* imports() const { return imports_.data(); }

  // Runs an entry function to its end, and returns what a kernel does. `scratch` is the caller's.
  int32_t run(size_t function, const abi::Env& env, void* scratch) const;

 private:
  Status resolve_imports();
  Status find_linked(const tenon_linked_module* linked);
  Status load_native();
  Status check_bytecode(size_t symbol_count) const;

  const schema::Variant* variant_ = nullptr;
  Heap heap_;
  std::span<void*> imports_;
  std::span<abi::Kernel> entries_;  // of native code, by function
  Mapping native_;
};

}  // namespace tenon::runtime
