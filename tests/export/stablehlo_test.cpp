#include "export/stablehlo.h"

#include <gtest/gtest.h>

#include "diff/recording.h"
#include "graph/verifier.h"
#include "import/import.h"
#include "tests/programs/generator.h"

namespace tenon::testing {
namespace {

TEST(StableHloExport, RandomProgramsMeanTheSameOnceImportedAgain) {
  for (const uint64_t seed : chosen_seeds(200)) {
    SCOPED_TRACE(how_to_repeat(seed));
    const diff::Example whole = random_example(seed);
    const diff::Recording recording(whole.module, whole.module.entries[0], whole.inputs, {});
    const diff::Example example = recording.excerpt(recording.everything());
    auto [text, inputs] =
        exporter::to_stablehlo(example.module, example.module.entries[0], example.inputs);
    graph::Module module;
    import_program(std::make_shared<SourceFile>("exported.mlir", std::move(text)), "", module);
    graph::verify(module);
    const auto results = reference::Evaluator(module).call(module.entries[0], std::move(inputs));
    EXPECT_EQ(diff::find_difference(results, example.expected), std::nullopt);
  }
}

TEST(StableHloExport, TransformsAndFactorsMeanTheSameOnceImportedAgain) {
  const auto imported = [](std::string text) {
    graph::Module module;
    import_program(std::make_shared<SourceFile>("a.mlir", std::move(text)), "", module);
    return module;
  };
  const graph::Module first = imported(R"(
    !real = tensor<8x8xf32>
    !half = tensor<8x5xcomplex<f32>>
    func.func @main(%x: !real) -> (!real, !real) {
      %z = stablehlo.fft %x, type = RFFT, length = [8, 8] : (!real) -> !half
      %y = stablehlo.fft %z, type = IRFFT, length = [8, 8] : (!half) -> !real
      %a = stablehlo.dot_general %x, %x, contracting_dims = [0] x [0] : (!real, !real) -> !real
      %l = stablehlo.cholesky %a, lower = true : !real
      %s = "stablehlo.triangular_solve"(%l, %y) {left_side = true, lower = true, unit_diagonal = false,
          transpose_a = #stablehlo<transpose TRANSPOSE>} : (!real, !real) -> !real
      return %y, %s : !real, !real
    })");
  const std::vector<Tensor> inputs = {Random(1).tensor(kF32, {8, 8})};
  const graph::Module second =
      imported(exporter::to_stablehlo(first, first.entries[0], inputs).text);
  const auto run = [&](const graph::Module& module) {
    return reference::Evaluator(module).call(module.entries[0], inputs);
  };
  EXPECT_EQ(diff::find_difference(run(second), run(first), {1e-3, 1e-3}), std::nullopt);
}

}  // namespace
}  // namespace tenon::testing
