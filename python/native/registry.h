// Python callables as host functions.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_registry(nanobind::module_& module);

}  // namespace tenon::python
