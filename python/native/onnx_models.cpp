#include "onnx_models.h"

#include <nanobind/stl/optional.h>

#include "embed/model_weights.h"
#include "files.h"
#include "function.h"
#include "import/import.h"
#include "import/onnx/description.h"

namespace tenon::python {
namespace {

namespace syntax = onnx::syntax;

nb::object text_of(std::string_view text) { return to_python(std::string(text)); }

nb::list list_of(const auto& items, const auto& convert) {
  nb::list list;
  for (const auto& item : items) list.append(convert(item));
  return list;
}

nb::dict dict_of(const auto& entries) {
  nb::dict dict;
  for (const auto& [key, value] : entries) dict[text_of(key)] = text_of(value);
  return dict;
}

nb::tuple fields_of_port(const syntax::Declaration& port) {
  const auto container = [](const syntax::Container& each) {
    return nb::make_tuple(text_of(each.kind), each.key_type);
  };
  const auto dimension = [](const syntax::Dimension& each) {
    return nb::make_tuple(each.size, text_of(each.name), text_of(each.denotation));
  };
  return nb::make_tuple(text_of(port.name), list_of(port.containers, container), port.type,
                        port.shape ? nb::object(list_of(*port.shape, dimension)) : nb::none());
}

nb::tuple fields_of_initializer(const syntax::Tensor& tensor) {
  return nb::make_tuple(text_of(tensor.name), tensor.type, list_of(tensor.dims, std::identity()),
                        dict_of(tensor.external));
}

onnx::TensorProtos views_of_protos(const nb::dict& tensors) {
  onnx::TensorProtos views;
  for (const auto& [name, tensor] : tensors)
    views[nb::str(name).c_str()] = view(nb::cast<nb::bytes>(tensor));
  return views;
}

nb::dict describe(std::string_view model, const std::string& name) {
  refuse_other_kinds(name, model);
  const onnx::Description found = onnx::describe_model(model, name);
  nb::dict all;
  all["inputs"] = list_of(found.graph.inputs, fields_of_port);
  all["outputs"] = list_of(found.graph.outputs, fields_of_port);
  all["initializers"] = list_of(found.graph.initializers, fields_of_initializer);
  all["inner_initializers"] = list_of(found.inner_initializers, fields_of_initializer);
  all["ir_version"] = found.ir_version;
  all["has_branches"] = found.has_branches;
  all["metadata"] =
      nb::make_tuple(text_of(found.producer), text_of(found.graph_name), text_of(found.domain),
                     text_of(found.text), text_of(found.graph_text),
                     found.version.value_or(INT64_MAX), dict_of(found.metadata));
  return all;
}

}  // namespace

void define_onnx_models(nb::module_& module) {
  module.def("describe_onnx_model", [](const nb::bytes& source, bool is_path) {
    if (!is_path) return describe(view(source), "<program>");
    const std::string path(view(source));
    nb::dict description;
    skim_model_file(path, [&](std::string_view model) { description = describe(model, path); });
    return description;
  });
  module.def("replace_onnx_initializers",
             [](const nb::bytes& model, const nb::dict& outer, const nb::dict& inner) {
               return to_bytes(onnx::replace_initializers(view(model), views_of_protos(outer),
                                                          views_of_protos(inner)));
             });
}

}  // namespace tenon::python
