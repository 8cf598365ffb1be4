#include "import/aten/exported/table.h"

#include "import/aten/ops/table.h"

namespace tenon::aten {

const OpTable& exported_op_table() {
  static const OpTable table = [] {
    OpTable all = op_table(), wrappers;
    for (const OpFamily family :
         {composite_ops(), control_flow_ops(), data_size_ops(), fourier_ops(), layer_ops(),
          number_ops(), random_ops(), recurrent_ops(), view_ops()})
      add_family(all, family);
    for (const OpFamily family : {measuring_ops(), softmax_ops()}) add_family(wrappers, family);
    for (const auto& [name, definition] : wrappers) all.at(name) = definition;
    return all;
  }();
  return table;
}

Exprs translate_as(const Node& node, std::string_view op, const Arguments& changes) {
  syntax::Node changed = node.syntax;
  changed.op = op;
  for (const auto& change : changes) {
    std::erase_if(changed.inputs, [&](const auto& input) { return input.first == change.first; });
    changed.inputs.push_back(change);
  }
  Node other(node.translator, changed);
  other.description = node.description;
  other.part = node.part;
  return op_table().at(op)->translate(other);
}

}  // namespace tenon::aten
