// What the back end of torch.compile asks of the ATen importer before it compiles.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_aten_survey(nanobind::module_& module);

}  // namespace tenon::python
