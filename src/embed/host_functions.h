// The registry, as the compiler and the reference evaluator need it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "graph/ops.h"

namespace tenon {

std::vector<std::string> registered_functions();

// A reference::HostCaller.
void call_registered(const graph::CustomCall& call, std::span<const Tensor* const> inputs,
                     std::span<Tensor> results);

}  // namespace tenon
