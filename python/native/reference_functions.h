// The functions of a program that the reference evaluator runs.
#pragma once

#include <memory>
#include <vector>

#include "call_lock.h"
#include "embed/reference_module.h"
#include "function.h"

namespace tenon::python {

// What they share.
struct Interpreter : std::enable_shared_from_this<Interpreter> {
  Interpreter(graph::Module program, const tenon_weights* weights, std::optional<uint64_t> seed)
      : module(std::move(program), weights, seed) {}

  // Each keeps this alive.
  std::vector<std::unique_ptr<Function>> functions();

  // For a copy: arrays by name, and the globals as the last call left them.
  nb::dict weights() const;
  std::vector<nb::bytes> globals();
  void set_globals(const std::vector<nb::bytes>& contents);

  ReferenceModule module;
  CallLock call_lock;
};

}  // namespace tenon::python
