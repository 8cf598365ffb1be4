#include "aten_survey.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "import/aten/exported/table.h"
#include "import/aten/ops/table.h"
#include "import/aten/program.h"

namespace tenon::python {

namespace {

const aten::OpTable& table_of(bool exported) {
  return exported ? aten::exported_op_table() : aten::op_table();
}

}  // namespace

void define_aten_survey(nanobind::module_& module) {
  module.def(
      "aten_ops",
      [](bool exported) {
        std::vector<std::string> names;
        for (const auto& [name, definition] : table_of(exported)) names.emplace_back(name);
        return names;
      },
      nanobind::arg("exported") = false);
  module.def(
      "find_aten_lacks",
      [](const nanobind::bytes& json, bool exported) {
        const aten::syntax::Program program =
            aten::syntax::read_program({json.c_str(), json.size()});
        std::vector<std::pair<std::string, std::string>> reasons;
        for (const aten::Lack& lack : aten::survey(program, table_of(exported)).lacks)
          reasons.emplace_back(lack.node, lack.reason);
        return reasons;
      },
      nanobind::arg("json"), nanobind::arg("exported") = false);
}

}  // namespace tenon::python
