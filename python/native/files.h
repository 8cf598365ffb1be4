// Writing files and modules, and telling what a file is.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_files(nanobind::module_& module);

}  // namespace tenon::python
