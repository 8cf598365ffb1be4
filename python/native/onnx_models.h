// What tenon.session needs to know of an ONNX model, and to change in it.
#pragma once

#include <nanobind/nanobind.h>

namespace tenon::python {

void define_onnx_models(nanobind::module_& module);

}  // namespace tenon::python
