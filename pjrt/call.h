// One execution of a program, and the host functions by which its code reaches the other ranks.
#pragma once

#include <span>

#include "pjrt/crew.h"
#include "pjrt/program.h"

namespace tenon::pjrt {

struct Call {
  Program& program;
  std::span<Device* const> devices;  // by rank
  Outcome outcome;

  // Runs a function on this thread. A failure stops the outcome.
  void run(tenon_context* context, size_t function, std::span<const tenon_tensor> inputs,
           std::span<const tenon_buffer> results, int rank = 0, Mail* mail = nullptr);
};

// Those of import/stablehlo/entry/jax_functions.h, apart from the callback, which is Python's.
void register_host_functions();

// Whether the host function of this name is a collective.
bool uses_mail(std::string_view name);

}  // namespace tenon::pjrt
