// What takes more than one function, more than one compilation, or more than the reference can do.
#include <gtest/gtest.h>

#include "driver/pipeline.h"
#include "reference/evaluator.h"
#include "tests/native/loaded_module.h"
#include "tests/native/trials.h"
#include "tests/programs/generator.h"
#include "tests/programs/layers.h"

namespace tenon::testing {
namespace {

using enum ScalarOp;

Scalar result_of(Program& p, Value result, std::vector<Tensor> inputs = {}) {
  const std::string bytes = compile_module(p.finish({result}).module, {});
  return LoadedModule(bytes, {.guard = true}).call("main", std::move(inputs))[0].at(0);
}

TEST(Modules, EqualProgramsGiveEqualBytes) {
  for (const uint64_t seed : chosen_seeds(10)) {
    const graph::Module module = random_example(seed).module;
    EXPECT_TRUE(compile_module(module, {}) == compile_module(module, {})) << how_to_repeat(seed);
  }
}

TEST(Modules, FunctionsShareAWeightThatEachWouldLayOutDifferently) {
  const std::string types = "(tensor<7x33xf32>, tensor<33x33xf32>) -> tensor<7x33xf32>";
  const auto function = [&](std::string_view name, int contracted) {
    return fmt::format(R"(func.func @{}(%x: tensor<7x33xf32>) -> tensor<7x33xf32> {{
      %w = ml_program.global_load_const @w : tensor<33x33xf32>
      %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [{}] : {}
      return %y : tensor<7x33xf32>
    }})",
                       name, contracted, types);
  };
  Random random(0);
  std::string text = "ml_program.global private @w(dense<\"0x";
  const Tensor weight = random.tensor(kF32, {33, 33});
  for (const std::byte byte : weight.bytes()) text += fmt::format("{:02X}", static_cast<int>(byte));
  text += "\"> : tensor<33x33xf32>) : tensor<33x33xf32>\n" + function("by_columns", 0) +
          function("by_rows", 1);

  const graph::Module module = read_programs({{"shared.mlir", text}}, {});
  const std::string bytes = compile_module(module, {});
  LoadedModule loaded(bytes, {.guard = true});
  EXPECT_LT(loaded.info().weights_bytes, 2 * weight.bytes().size());
  for (const graph::Entry& entry : module.entries) {
    const std::vector<Tensor> inputs = {random.tensor(kF32, {7, 33})};
    EXPECT_EQ(diff::find_difference(loaded.call(entry.name, inputs),
                                    reference::Evaluator(module).call(entry, inputs)),
              std::nullopt);
  }
}

TEST(Modules, QuantizedProductsAreTheSameOnEveryTarget) {
  Program p(0, false);
  Random random(0);
  const Value weight = p.constant(random.tensor(kF32, {100, 70}));
  const graph::Module module = p.finish({matmul(p, p.input(kF32, {11, 100}), weight)}).module;
  const std::vector<Tensor> inputs = {random.tensor(kF32, {11, 100})};
  for (const Quantization quantization : {Quantization::Int8, Quantization::Int4}) {
    const auto compile = [&](const std::string& target) {
      return compile_for_trial(module, {.targets = {target}, .quantization = quantization},
                               Artifact::Module);
    };
    const std::vector<Tensor> expected = LoadedModule(compile("portable"), {}).call("main", inputs);
    for (const std::string& target : targets()) {
      const std::string bytes = compile(target);
      if (LoadedModule(bytes, {.inspect_only = true}).info().selected_variant < 0) continue;
      EXPECT_EQ(diff::find_difference(LoadedModule(bytes, {.guard = true}).call("main", inputs),
                                      expected),
                std::nullopt)
          << target;
    }
  }
}

TEST(LargeDomains, IndicesPassThirtyTwoBits) {
  constexpr int64_t kCount = (int64_t{1} << 31) + 5;
  Program p(0, false);
  const Value sum = reduce(p, Add, p.iota(kI64, {kCount}, axis(0)), {0});
  EXPECT_EQ(result_of(p, sum).to_int(), kCount * (kCount - 1) / 2);
}

TEST(LargeDomains, TheErrorOfASumDoesNotGrowWithItsLength) {
  constexpr int64_t kCount = 30'000'000;
  const Scalar tenth = Scalar::from_double(kF32, 0.1);
  Program p(0, false);
  const Value sum = reduce(p, Add, p.broadcast(p.input(kF32), {kCount}), {0});
  EXPECT_NEAR(result_of(p, sum, {Tensor(tenth)}).to_double() / kCount, tenth.to_double(), 1e-5);
}

}  // namespace
}  // namespace tenon::testing
