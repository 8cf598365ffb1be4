#include "aten_survey.h"

#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "import/aten/ops/table.h"
#include "import/aten/program.h"
#include "support/compiling.h"

namespace tenon::python {

void define_aten_survey(nanobind::module_& module) {
  module.def("aten_ops", [] {
    std::vector<std::string> names;
    for (const auto& [name, definition] : aten::op_table()) names.emplace_back(name);
    return names;
  });
  module.def("find_aten_lacks", [](const nanobind::bytes& json) {
    const Compiling compiling;
    SourceFile file = {"<graph>", {json.c_str(), json.size()}, false};
    std::vector<std::pair<std::string, std::string>> reasons;
    for (const aten::Lack& lack : aten::find_lacks(file, aten::op_table()))
      reasons.emplace_back(lack.node, lack.reason);
    return reasons;
  });
}

}  // namespace tenon::python
