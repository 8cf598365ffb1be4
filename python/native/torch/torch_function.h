// A compiled function that takes and gives PyTorch's tensors.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_torch_function(nanobind::module_& module);

}  // namespace tenon::python
