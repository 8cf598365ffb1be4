#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "kernel/node.h"
#include "kernel/places.h"
#include "kernel_bindings.h"

namespace nb = nanobind;

namespace tenon::python {
namespace {

using namespace kernel;
using kernel::Tensor;
using Axes = std::vector<Axis>;
using Arguments = std::vector<Argument>;
using Text = const std::string&;

// For the functions that take no Where.
template <typename Result, typename... Parameters>
auto placed(Result (*function)(Parameters...)) {
  return [function](Parameters... arguments) {
    try {
      return function(arguments...);
    } catch (const Error& error) {
      if (error.has_location()) throw;
      throw Error(error.message(), locate(here()));
    }
  };
}

void define_types(nb::module_& m) {
  nb::enum_<OverflowMode>(m, "Overflow")
      .value("wrap", OverflowMode::Wrap)
      .value("saturate", OverflowMode::Saturate);
  nb::enum_<RoundingMode>(m, "Rounding")
      .value("truncate", RoundingMode::Truncate)
      .value("nearest", RoundingMode::Nearest)
      .value("even", RoundingMode::Even)
      .value("zero", RoundingMode::Zero);
  nb::class_<Type>(m, "Type")
      .def_ro("bits", &Type::bits)
      .def_ro("fraction", &Type::fraction)
      .def("is_signed", &Type::is_signed)
      .def("is_float", &Type::is_float)
      .def("is_bool", &Type::is_bool)
      .def("fields", [](const Type& self) { return self.fields ? *self.fields : Type::Fields(); })
      .def("__str__", [](const Type& self) { return to_string(self); });
  m.def("exact",
        [](bool is_signed, int bits, int fraction, OverflowMode overflow, RoundingMode rounding) {
          return (is_signed ? Fixed : UFixed)(bits, fraction, overflow, rounding, here());
        });
  m.def("Float", [](int bits) { return Float(bits, here()); });
  m.def("BFloat16", BFloat16);
  m.def("Bool", Bool);
  m.def("Struct", [](const Type::Fields& fields) { return Struct(fields, here()); });
}

void define_expressions(nb::module_& m) {
  nb::class_<Expr>(m, "Expr")
      .def("dtype", [](const Expr& self) { return self.dtype(); })
      .def("constant", &Expr::constant)
      .def("reads_memory",
           [](const Expr& self) {
             return self->is_risky || std::ranges::any_of(in_order({self}), [](const Expr& x) {
                      return x->array != nullptr;
                    });
           })
      .def("truth",
           [](const Expr& self) {
             const bool is_known = self->op == Op::Holds && self->dims[0].is_constant();
             return is_known ? std::optional(self->dims[0].offset() >= 0) : std::nullopt;
           })
      .def("__str__", [](const Expr& self) { return to_string(self); });
  nb::class_<Axis, Expr>(m, "Axis").def("name", &Axis::name).def("reduces", [](const Axis& self) {
    return info(symbol_of(self)).role == SymbolInfo::Reduction;
  });
  m.def("integer", [](int64_t value) { return Expr(value); });
  m.def("boolean", [](bool value) { return Expr(value); });
  m.def("real", [](double value) { return Expr(value); });
  m.def("var", [](Text name, const Type& dtype) { return var(name, dtype, here()); });

  using Binary = Expr (*)(const Expr&, const Expr&);
  const std::pair<const char*, Binary> binaries[] = {
      {"+", operator+ },
       {"-", operator- },
        {"*", operator* },
         {"/", operator/ },
          {"%", operator% }, {"//", floor_div},
           {"&", operator& },
            {"|", operator| },
             {"^", operator^ },
              {"<<", operator<< },
               {">>", operator>> },
                {"==", operator== },
                 {"!=", operator!= },
                  {"<", operator<},
                   {"<=", operator<= },
                    {">", operator> },
                     {">=", operator>= },
                      {"and", operator&& },
                       {"or", operator|| }, {"minimum", minimum}, {"maximum", maximum}};
  for (const auto& [name, function] : binaries) m.def(name, placed(function));
  using Unary = Expr (*)(const Expr&);
  const std::pair<const char*, Unary> unaries[] = {
      {"negate", operator- },
       {"invert", operator~}, {"not", operator!}, {"abs", abs}, {"popcount", popcount}};
  for (const auto& [name, function] : unaries) m.def(name, placed(function));
  m.def("select", placed(kernel::select))
      .def("cast", placed(kernel::cast))
      .def("reinterpret", placed(reinterpret))
      .def("math", placed(math));
  m.def("bits", placed(bits))
      .def("with_bits", placed(with_bits))
      .def("field", placed(field))
      .def("make_struct", placed(make_struct));
  m.def("min_value", min_value).def("max_value", max_value);
}

void define_reductions(nb::module_& m) {
  using Condition = const std::optional<Expr>&;
  const auto maybe = nb::arg().none();
  m.def("reduce_axis", [](const Expr& begin, const Expr& end, Text name) {
    return reduce_axis(begin, end, name, here());
  });
  m.def(
      "sum",
      [](const Expr& x, const Axes& axes, Condition where, const std::optional<Type>& dtype) {
        return sum(x, axes, where, dtype, here());
      },
      nb::arg(), nb::arg(), maybe, maybe);
  m.def(
      "min",
      [](const Expr& x, const Axes& axes, Condition where) {
        return kernel::min(x, axes, where, here());
      },
      nb::arg(), nb::arg(), maybe);
  m.def(
      "max",
      [](const Expr& x, const Axes& axes, Condition where) {
        return kernel::max(x, axes, where, here());
      },
      nb::arg(), nb::arg(), maybe);
  m.def(
      "reduce",
      [](decltype(Reducer::combine) combine, Exprs identity, bool is_commutative,
         const Exprs& values, const Axes& axes, Condition where) {
        return kernel::reduce({std::move(combine), std::move(identity), is_commutative}, values,
                              axes, where, here());
      },
      nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), maybe);
}

void define_tensors(nb::module_& m) {
  nb::class_<Tensor>(m, "Tensor")
      .def("name", &Tensor::name)
      .def("dtype", [](const Tensor& self) { return self.dtype(); })
      .def("shape", &Tensor::shape)
      .def("axes", &Tensor::axes)
      .def("reduce_axes", &Tensor::reduce_axes)
      .def("at", [](const Tensor& self, const Exprs& index) { return self.at(index, here()); });
  nb::class_<Argument>(m, "Argument")
      .def(nb::init<const Tensor&>())
      .def(nb::init<const Expr&>())
      .def(nb::init<Text>());
  m.def("placeholder", [](const Exprs& shape, const Type& dtype, Text name) {
    return placeholder(shape, dtype, name, here());
  });
  m.def("constant", [](const std::vector<int64_t>& shape, const Exprs& elements, const Type& dtype,
                       Text name) { return constant(shape, elements, dtype, name, here()); });
  m.def("compute",
        [](const Exprs& shape, const std::function<Exprs(const Exprs&)>& element, Text name,
           const std::vector<Type>& dtypes, const std::vector<std::string>& axes) {
          return compute_several(shape, element, {name, dtypes, axes}, here());
        });
  m.def("pack", [](const Tensor& x, int factor, int axis, Text name) {
    return pack(x, factor, axis, name, here());
  });
  m.def("unpack", [](const Tensor& x, int factor, int axis, const Type& dtype, Text name) {
    return unpack(x, factor, axis, dtype, name, here());
  });
  m.def("unpack", [](const Tensor& x, int factor, int axis, Text name) {
    return unpack(x, factor, axis, {}, name, here());
  });
  m.def("call", [](Text function, const Arguments& arguments, const Type& dtype) {
    return call(function, arguments, dtype, here());
  });
  m.def("external",
        [](const Exprs& shape, const Type& dtype, Text function, const Arguments& arguments,
           Text name) { return external(shape, dtype, function, arguments, name, here()); });
  m.def("trace", [](const Arguments& arguments) { return trace(arguments, here()); });
}

void define_statements(nb::module_& m) {
  const auto maybe = nb::arg().none();
  nb::class_<Scope>(m, "Scope")
      .def("close", &Scope::close)
      .def("abandon", &Scope::abandon)
      .def("axis", [](const Scope& self) { return self.axis(); })
      .def("result", [](const Scope& self) { return self.result(); });
  m.def("stage", [](Text name) { return Scope::stage(name, here()); });
  m.def("for_", [](const Expr& begin, const Expr& end, int64_t step, Text name) {
    return Scope::for_(begin, end, step, name, here());
  });
  m.def("while_", [](const Expr& condition) { return Scope::while_(condition, here()); });
  m.def("if_", [](const Expr& condition) { return Scope::if_(condition, here()); });
  m.def("elif_", [](const Expr& condition) { return Scope::elif_(condition, here()); });
  m.def("else_", [] { return Scope::else_(here()); });
  m.def(
      "function",
      [](Text name, const std::optional<Type>& dtype) {
        return Scope::function(name, dtype, here());
      },
      nb::arg(), maybe);
  m.def("store", [](const Expr& place, const Expr& value) { store(place, value, here()); });
  m.def("evaluate", [](const Expr& x) { evaluate(x, here()); });
  m.def("break_", [] { break_(here()); });
  m.def("return_", [](const std::optional<Expr>& value) { return_(value, here()); }, maybe);
  m.def(
      "scalar",
      [](const Expr& initial, Text name, const std::optional<Type>& dtype) {
        return scalar(initial, name, dtype, here());
      },
      nb::arg(), nb::arg(), maybe);
  m.def("update", [](const Tensor& tensor, const std::function<Expr(const Exprs&)>& element,
                     Text name) { update(tensor, element, name, here()); });
}

}  // namespace

Where here() {
  nb::object frame = nb::borrow(reinterpret_cast<PyObject*>(PyEval_GetFrame()));
  for (; frame.is_valid() && !frame.is_none(); frame = frame.attr("f_back")) {
    const std::string module = nb::str(frame.attr("f_globals").attr("get")("__name__", "")).c_str();
    if (module.starts_with("tenon.") || module == "contextlib") continue;
    const auto file = nb::cast<nb::bytes>(
        frame.attr("f_code").attr("co_filename").attr("encode")("utf-8", "replace"));
    int line = 0;
    nb::try_cast(frame.attr("f_lineno"), line);
    return {file.c_str(), line};
  }
  return {"", 0};
}

void define_kernel_language(nb::module_& module) {
  module.def("fail", [](Text message) { throw Error(message, locate(here())); });
  define_types(module);
  define_expressions(module);
  define_reductions(module);
  define_tensors(module);
  define_statements(module);
}

}  // namespace tenon::python
