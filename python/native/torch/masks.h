// Dropout's masks, from the state of PyTorch's generator: the same bits as its `bernoulli_`,
// sooner.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_masks(nanobind::module_& module);

}  // namespace tenon::python
