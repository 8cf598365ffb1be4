#define TENON_DEFINE_NUMPY_API
#include "arrays.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "dlpack.h"
#include "reference/ports.h"
#include "reference/representable.h"
#include "runtime/abi/float_mode.h"
#include "support/diagnostics.h"

namespace tenon::python {
namespace {

static_assert(sizeof(npy_intp) == sizeof(int64_t), "shapes are shared with NumPy, not converted");

auto dtypes = std::to_array<Dtype>({
    {"f32", "float32", Dtype::Float},
    {"i32", "int32", Dtype::Integer},
    {"i1", "bool", Dtype::Bool},
    {"i2", "int2", Dtype::Integer},
    {"i4", "int4", Dtype::Integer},
    {"i8", "int8", Dtype::Integer},
    {"i16", "int16", Dtype::Integer},
    {"i64", "int64", Dtype::Integer},
    {"ui2", "uint2", Dtype::Integer},
    {"ui4", "uint4", Dtype::Integer},
    {"ui8", "uint8", Dtype::Integer},
    {"ui16", "uint16", Dtype::Integer},
    {"ui32", "uint32", Dtype::Integer},
    {"ui64", "uint64", Dtype::Integer},
    {"bf16", "bfloat16", Dtype::Float},
    {"f16", "float16", Dtype::Float},
    {"f64", "float64", Dtype::Float},
    {"f4E2M1FN", "float4_e2m1fn", Dtype::Float},
    {"f6E2M3FN", "float6_e2m3fn", Dtype::Float},
    {"f6E3M2FN", "float6_e3m2fn", Dtype::Float},
    {"f8E3M4", "float8_e3m4", Dtype::Float},
    {"f8E4M3", "float8_e4m3", Dtype::Float},
    {"f8E4M3FN", "float8_e4m3fn", Dtype::Float},
    {"f8E4M3FNUZ", "float8_e4m3fnuz", Dtype::Float},
    {"f8E4M3B11FNUZ", "float8_e4m3b11fnuz", Dtype::Float},
    {"f8E5M2", "float8_e5m2", Dtype::Float},
    {"f8E5M2FNUZ", "float8_e5m2fnuz", Dtype::Float},
    {"f8E8M0FNU", "float8_e8m0fnu", Dtype::Float},
    {"complex<f32>", "complex64", Dtype::Complex},
    {"complex<f64>", "complex128", Dtype::Complex},
});

// Owns what a function of NumPy's returned, or raises what it raised.
nb::object owned(PyObject* result) {
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

// NumPy's constructors take over a reference to their descriptor.
PyArray_Descr* new_reference(const Dtype& dtype) {
  Py_INCREF(reinterpret_cast<PyObject*>(dtype.descriptor));
  return dtype.descriptor;
}

const Dtype& dtype_of(const nb::object& array) {
  PyArray_Descr* actual = PyArray_DESCR(reinterpret_cast<PyArrayObject*>(array.ptr()));
  for (const Dtype& dtype : dtypes) {
    const PyArray_Descr* known = dtype.descriptor;
    // `long` and `long long` are two types to NumPy, and one to us.
    bool is_same_integer = PyDataType_ISINTEGER(actual) && PyDataType_ISINTEGER(known) &&
                           actual->kind == known->kind && actual->elsize == known->elsize;
    if (actual->type_num == known->type_num || is_same_integer) return dtype;
  }
  fail({}, "found elements of type {}, expected numbers that a tensor can hold",
       nb::str(nb::handle(reinterpret_cast<PyObject*>(actual))).c_str());
}

nb::object new_array(const Dtype& dtype, std::span<const int64_t> shape, const int64_t* strides,
                     void* data, int flags) {
  return owned(
      PyArray_NewFromDescr(&PyArray_Type, new_reference(dtype), static_cast<int>(shape.size()),
                           reinterpret_cast<const npy_intp*>(shape.data()),
                           reinterpret_cast<const npy_intp*>(strides), data, flags, nullptr));
}

nb::object with_owner(nb::object array, nb::handle owner) {
  auto* raw = reinterpret_cast<PyArrayObject*>(array.ptr());
  if (PyArray_SetBaseObject(raw, owner.inc_ref().ptr()) < 0) throw nb::python_error();
  return array;
}

bool is_untyped(PyObject* value) {
  return PyLong_CheckExact(value) || PyFloat_CheckExact(value) || PyBool_Check(value) ||
         PyComplex_CheckExact(value) || PyList_Check(value) || PyTuple_Check(value);
}

template <typename Number>
std::span<const Number> elements_of(const nb::object& dense) {
  auto* array = reinterpret_cast<PyArrayObject*>(dense.ptr());
  return {static_cast<const Number*>(PyArray_DATA(array)), PyArray_NBYTES(array) / sizeof(Number)};
}

// NumPy's own conversion would wrap or saturate what does not fit.
nb::object convert(const nb::object& numbers, const Dtype& wanted) {
  auto* source = reinterpret_cast<PyArrayObject*>(numbers.ptr());
  const auto widened = [&](int type) {
    return owned(PyArray_FromArray(source, PyArray_DescrFromType(type),
                                   NPY_ARRAY_CARRAY_RO | NPY_ARRAY_FORCECAST));
  };
  const std::span shape(reinterpret_cast<const int64_t*>(PyArray_DIMS(source)),
                        PyArray_NDIM(source));
  const Array result = Array::uninitialized(wanted, shape);
  const ElementType element = parse_element_type(wanted.name).value();
  const ElementType type = element.is_complex() ? reference::part_type(element) : element;
  std::byte* next = result.data();
  const auto store = [&](std::optional<Scalar> scalar, auto number) {
    if (!scalar) fail({}, "{} is outside the range of {}", number, wanted.name);
    std::memcpy(std::exchange(next, next + type.bytes()), &scalar->bits, type.bytes());
  };
  if (type.is_float()) {
    const nb::object reals = widened(wanted.kind == Dtype::Complex ? NPY_CDOUBLE : NPY_DOUBLE);
    for (const double x : elements_of<double>(reals)) store(reference::nearest_float(type, x), x);
    return result.object();
  }
  const bool is_unsigned = PyArray_ISUNSIGNED(source);
  const nb::object integers = widened(is_unsigned ? NPY_UINT64 : NPY_INT64);
  for (const int64_t x : elements_of<int64_t>(integers)) {
    const bool changes_sign = x < 0 && is_unsigned != type.is_unsigned();
    const auto scalar = changes_sign ? std::nullopt : reference::exact_integer(type, x);
    is_unsigned ? store(scalar, static_cast<uint64_t>(x)) : store(scalar, x);
  }
  return result.object();
}

nb::object to_numpy(nb::handle value, const Dtype* wanted) {
  if (PyArray_Check(value.ptr())) return nb::borrow(value);
  if (PyArray_IsScalar(value.ptr(), Generic))
    return owned(PyArray_FromScalar(value.ptr(), nullptr));
  bool untyped = is_untyped(value.ptr());
  if (auto shared = untyped ? std::nullopt : share_by_dlpack(value)) {
    return with_owner(new_array(dtype_named(shared->dtype), shared->shape,
                                shared->strides.empty() ? nullptr : shared->strides.data(),
                                shared->data, shared->is_writable ? NPY_ARRAY_WRITEABLE : 0),
                      shared->owner);
  }
  const runtime::DefaultFloatMode float_mode;
  nb::object array = owned(PyArray_FromAny(value.ptr(), nullptr, 0, 0, 0, nullptr));
  if (PyArray_ISOBJECT(reinterpret_cast<PyArrayObject*>(array.ptr()))) {
    fail({}, "found a value of type {}, expected an array or a number",
         nb::inst_name(value).c_str());
  }
  if (!untyped || wanted == nullptr) return array;
  const Dtype& found = dtype_of(array);
  return &found != wanted && found.kind <= wanted->kind ? convert(array, *wanted) : array;
}

}  // namespace

void initialize_arrays() {
  if (PyArray_ImportNumPyAPI() < 0) throw nb::python_error();
  nb::module_::import_("ml_dtypes");  // teaches NumPy the narrow types
  for (Dtype& dtype : dtypes) {
    if (PyArray_DescrConverter(nb::str(dtype.numpy_name).ptr(), &dtype.descriptor) == NPY_FAIL) {
      throw nb::python_error();
    }
  }
}

const Dtype& dtype_named(std::string_view mlir_name) {
  auto found = std::ranges::find(dtypes, mlir_name, &Dtype::name);
  if (found == dtypes.end()) fail({}, "NumPy has no type for elements of {}", mlir_name);
  return *found;
}

Array Array::from(nb::handle value, const Dtype* wanted) {
  try {
    nb::object array = to_numpy(value, wanted);
    const Dtype& dtype = dtype_of(array);
    return {std::move(array), dtype};
  } catch (const nb::python_error& error) {
    if (!error.matches(PyExc_Exception)) throw;  // such as KeyboardInterrupt
    throw Error(nb::str(error.value()).c_str());
  }
}

Array Array::uninitialized(const Dtype& dtype, std::span<const int64_t> shape) {
  return {new_array(dtype, shape, nullptr, nullptr, 0), dtype};
}

Array Array::view(const Dtype& dtype, std::span<const int64_t> shape, void* data,
                  nb::handle owner) {
  return {with_owner(new_array(dtype, shape, nullptr, data, NPY_ARRAY_WRITEABLE), owner), dtype};
}

std::span<const int64_t> Array::shape() const {
  return {reinterpret_cast<const int64_t*>(PyArray_DIMS(array())),
          static_cast<size_t>(PyArray_NDIM(array()))};
}

size_t Array::bytes() const { return PyArray_NBYTES(array()); }

Array Array::dense_copy() const {
  int flags = NPY_ARRAY_CARRAY | NPY_ARRAY_ENSURECOPY | NPY_ARRAY_ENSUREARRAY;
  return {owned(PyArray_FromArray(array(), new_reference(*dtype_), flags)), *dtype_};
}

std::span<const std::byte> Array::extent() const {
  if (bytes() == 0) return {};
  const std::byte* begin = data();
  const std::byte* end = begin + PyArray_ITEMSIZE(array());
  for (int axis = 0; axis < PyArray_NDIM(array()); ++axis) {
    npy_intp reach = (PyArray_DIM(array(), axis) - 1) * PyArray_STRIDE(array(), axis);
    (reach < 0 ? begin : end) += reach;
  }
  return {begin, end};
}

tenon_tensor Array::tensor() const {
  return {.dtype = dtype_->name, .rank = shape().size(), .shape = shape().data(), .data = data()};
}

}  // namespace tenon::python
