#include "registry.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>

#include <cstring>

#include "arrays.h"
#include "embed/c_api.h"

namespace tenon::python {
namespace {

// Of its own memory, since the callee may keep it after the module's is gone.
Array array_like(const tenon_dl_tensor& tensor) {
  return Array::uninitialized(dtype_named(tenon_dlpack_dtype(&tensor)),
                              {tensor.shape, static_cast<size_t>(tensor.ndim)});
}

nb::object to_python(const tenon_value& value) {
  if (value.kind == TENON_INTEGER) return nb::int_(value.integer);
  if (value.kind == TENON_UNSIGNED) return nb::int_(value.unsigned_integer);
  if (value.kind == TENON_REAL) return nb::float_(value.real);
  if (value.kind == TENON_STRING) return nb::bytes(value.string).attr("decode")("utf-8", "replace");
  const Array array = array_like(*value.tensor);
  if (value.kind == TENON_TENSOR && array.bytes() > 0)
    std::memcpy(array.data(), value.tensor->data, array.bytes());
  if (value.kind == TENON_RESULT_TENSOR) std::memset(array.data(), 0, array.bytes());
  return array.object();
}

// What is no number becomes a string, which the runtime refuses if the result is wanted.
tenon_value from_python(nb::handle result) {
  if (result.is_none()) return {TENON_NOTHING};
  if (!PyFloat_Check(result.ptr())) {
    if (const nb::object integer = nb::steal(PyNumber_Index(result.ptr()))) {
      int overflow = 0;
      PyLong_AsLongLongAndOverflow(integer.ptr(), &overflow);
      const uint64_t bits = PyLong_AsUnsignedLongLongMask(integer.ptr());
      return overflow > 0 ? detail::pack(bits) : detail::pack(static_cast<int64_t>(bits));
    }
    PyErr_Clear();
    if (PyArray_IsScalar(result.ptr(), Bool)) return detail::pack(PyObject_IsTrue(result.ptr()));
  }
  const double real = PyFloat_AsDouble(result.ptr());
  if (PyErr_Occurred() == nullptr) return detail::pack(real);
  PyErr_Clear();
  return {.kind = TENON_STRING, .string = ""};
}

class Callee {
 public:
  // `fill(arguments, positions of the results)` serves the calls that have tensors to fill.
  Callee(nb::object function, nb::object fill)
      : callables_(new Callables{std::move(function), std::move(fill)}, [](Callables* both) {
          if (!nb::is_alive()) return;
          const nb::gil_scoped_acquire acquire;
          delete both;
        }) {}

  tenon_value operator()(std::span<const tenon_value> values) const {
    const nb::gil_scoped_acquire acquire;
    nb::list arguments, results;
    for (const tenon_value& value : values) {
      if (value.kind == TENON_RESULT_TENSOR) results.append(arguments.size());
      arguments.append(to_python(value));
    }
    if (results.empty()) return from_python(callables_->function(*arguments));
    callables_->fill(arguments, results);
    for (const nb::handle position : results) {
      const auto k = nb::cast<size_t>(position);
      const Array filled = Array::from(arguments[k]);
      const tenon_dl_tensor& target = *values[k].tensor;
      if (!std::ranges::equal(filled.shape(), std::span(target.shape, target.ndim)) ||
          !filled.is_dense() || &filled.dtype() != &dtype_named(tenon_dlpack_dtype(&target))) {
        fail({}, "a host function changed the shape or the type of its result");
      }
      if (filled.bytes() > 0) std::memcpy(target.data, filled.data(), filled.bytes());
    }
    return {TENON_NOTHING};
  }

 private:
  struct Callables {
    nb::object function, fill;
  };
  std::shared_ptr<Callables> callables_;
};

using Lookups = std::map<std::string, uint64_t>;

}  // namespace

void define_registry(nb::module_& module) {
  module.def("register_function",
             [](const std::string& name, nb::object function, nb::object fill) {
               register_function(name, Callee(std::move(function), std::move(fill)));
             });
  module.def("unregister_function",
             [](const std::string& name) { return tenon_unregister_function(name.c_str()); });
  module.def("numpy_dtype", [](const std::string& mlir_name) {
    return nb::borrow(reinterpret_cast<PyObject*>(dtype_named(mlir_name).descriptor));
  });
  module.def("load_plugin", [](const nb::bytes& path) { check(tenon_load_plugin(path.c_str())); });
  module.def("registered_functions", [] {
    Lookups all;
    tenon_list_functions([](void* into, const char* name,
                            uint64_t lookups) { (*static_cast<Lookups*>(into))[name] = lookups; },
                         &all);
    return all;
  });
}

}  // namespace tenon::python
