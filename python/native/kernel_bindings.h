// tenon._native.kernel: tenon/kernel.h, name for name. The package tenon.kernel adds the syntax.
#pragma once

#include <nanobind/nanobind.h>

#include "tenon/kernel.h"

namespace tenon::python {

// The innermost line of Python that is not Tenon's own.
kernel::Where here();

void define_kernel_language(nanobind::module_& module);
void define_schedules(nanobind::module_& module);

}  // namespace tenon::python
