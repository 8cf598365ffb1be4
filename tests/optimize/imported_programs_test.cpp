// What the importers make reads back from its text too, after each pass.
#include <fstream>
#include <sstream>

#include "tests/optimize/optimized.h"

namespace tenon::testing {
namespace {

graph::Module imported(const std::string& path) {
  std::ostringstream contents;
  contents << std::ifstream(TENON_TESTS "/" + path, std::ios::binary).rdbuf();
  return read_programs({{path, contents.str()}}, {});
}

TEST(ImportedPrograms, MeanTheSameAfterEachPassAndAsText) {
  for (const char* path :
       {"import/mlir/samples/network.mlir", "import/mlir/samples/symbolic.jaxexport",
        "optimize/samples/layers.onnx"}) {
    SCOPED_TRACE(path);
    const Optimized checked(example_of(imported(path)), Passes().through());
  }
}

// The reference alone cannot run these: they have ranks, host functions or stages.
TEST(ImportedPrograms, ReadBackAfterEachPass) {
  for (const char* path : {"import/mlir/samples/sharded.mlir", "robustness/model.mlir",
                           "optimize/samples/stages.onnx"}) {
    SCOPED_TRACE(path);
    const Optimized checked({imported(path)}, Passes().through());
  }
}

}  // namespace
}  // namespace tenon::testing
