#include "import/import.h"

#include <gmock/gmock.h>

#include <bit>
#include <fstream>
#include <sstream>

#include "graph/verifier.h"
#include "import/stablehlo/op_table.h"

namespace tenon {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::ThrowsMessage;

graph::Module import_text(const std::string& text) {
  graph::Module module;
  import_program(std::make_shared<SourceFile>(SourceFile{"test.mlir", text}), "", module);
  graph::verify(module);
  return module;
}

template <typename Kind>
std::vector<const graph::Op*> find_ops(const graph::Module& module) {
  std::vector<const graph::Op*> found;
  for (const graph::Function& function : module.functions) {
    graph::for_each_op(function.body, [&](const graph::Op& op) {
      if (op.is<Kind>()) found.push_back(&op);
    });
  }
  return found;
}

auto is_refused(int line, const std::string& words) {
  return ThrowsMessage<Error>(
      AllOf(HasSubstr(fmt::format("test.mlir:{}:", line)), HasSubstr(words)));
}

TEST(Import, NamesInputsAndHonoursDonations) {
  const graph::Module module = import_text(R"(
    func.func @main(%a: tensor<2xf32> {jax.buffer_donor = true} loc("state['a']"),
                    %b: tensor<2xf32> {tf.aliasing_output = 0 : i32, tenon.param = "key"},
                    %c: tensor<3xf32> {jax.buffer_donor = true})
        -> (tensor<2xf32>, tensor<2xf32>) {
      return %a, %b : tensor<2xf32>, tensor<2xf32>
    })");
  const std::vector<graph::Port>& inputs = module.entries[0].inputs;
  EXPECT_EQ(inputs[0].name, "state['a']");
  EXPECT_EQ(inputs[1].weight_key, "key");
  EXPECT_THAT(inputs,
              ElementsAre(Field(&graph::Port::donated_to, 1), Field(&graph::Port::donated_to, 0),
                          Field(&graph::Port::donated_to, std::nullopt)));
}

TEST(Import, DimensionsThatMustBeEqualShareASymbol) {
  const graph::Module module = import_text(R"(
    func.func @main(%a: tensor<?xf32>, %b: tensor<?xf32>, %c: tensor<?xf32>) -> tensor<?xf32> {
      %0 = stablehlo.concatenate %a, %b, dim = 0 : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
      %1 = stablehlo.add %0, %c : tensor<?xf32>
      return %1 : tensor<?xf32>
    })");
  const graph::Entry& entry = module.entries[0];
  EXPECT_EQ(entry.sizes.size(), 2);
  EXPECT_EQ(entry.inputs[2].shape[0], entry.inputs[0].shape[0] + entry.inputs[1].shape[0]);
}

TEST(Import, AScalarIsASizeOnlyIfAShapeNeedsIt) {
  const graph::Module module = import_text(R"(
    func.func @main(%n: tensor<i32>, %other: tensor<i32>) -> tensor<?xi32> {
      %shape = stablehlo.reshape %n : (tensor<i32>) -> tensor<1xi32>
      %0 = stablehlo.dynamic_broadcast_in_dim %other, %shape, dims = []
          : (tensor<i32>, tensor<1xi32>) -> tensor<?xi32>
      return %0 : tensor<?xi32>
    })");
  EXPECT_THAT(module.entries[0].sizes, ElementsAre(Field(&graph::SizeBinding::input, 0)));
  EXPECT_EQ(module.entries[0].checks.size(), 1);
}

TEST(Import, ALoopCarriesOnlyWhatItChanges) {
  const graph::Module module = import_text(R"(
    func.func @main(%x: tensor<f32>, %w: tensor<f32>) -> tensor<f32> {
      %0:2 = stablehlo.while(%a = %x, %b = %w) : tensor<f32>, tensor<f32>
      cond {
        %more = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
        stablehlo.return %more : tensor<i1>
      } do {
        %sum = stablehlo.add %a, %b : tensor<f32>
        stablehlo.return %sum, %b : tensor<f32>, tensor<f32>
      }
      return %0#0 : tensor<f32>
    })");
  EXPECT_EQ(find_ops<graph::While>(module).at(0)->operands.size(), 1);
}

TEST(Import, ACumulativeWindowIsAScan) {
  for (const bool reverse : {false, true}) {
    const graph::Module module = import_text(fmt::format(R"(
      func.func @main(%x: tensor<9xf32>, %zero: tensor<f32>) -> tensor<9xf32> {{
        %0 = "stablehlo.reduce_window"(%x, %zero) ({{
        ^bb0(%a: tensor<f32>, %b: tensor<f32>):
          %sum = stablehlo.add %a, %b : tensor<f32>
          stablehlo.return %sum : tensor<f32>
        }}) {{window_dimensions = array<i64: 9>, padding = dense<[[{}]]> : tensor<1x2xi64>}}
            : (tensor<9xf32>, tensor<f32>) -> tensor<9xf32>
        return %0 : tensor<9xf32>
      }})",
                                                         reverse ? "0, 8" : "8, 0"));
    EXPECT_EQ(find_ops<graph::Scan>(module).at(0)->as<graph::Scan>()->reverse, reverse);
  }
}

TEST(Import, ATransformOfPrimeLengthIsNotQuadratic) {
  constexpr int64_t kPrime = 1'000'003;
  const graph::Module module = import_text(fmt::format(R"(
    !z = tensor<{0}xcomplex<f32>>
    func.func @main(%x: !z) -> !z {{
      %0 = stablehlo.fft %x, type = FFT, length = [{0}] : (!z) -> !z
      return %0 : !z
    }})",
                                                       kPrime));
  const graph::Function& function = module.functions[0];
  int64_t multiplications = 0;
  for (const graph::Op* dot : find_ops<graph::Dot>(module)) {
    const Dim depth = function.type(dot->operands[1]).shape[0];
    multiplications += (element_count(function.type(dot->results[0]).shape) * depth).offset();
  }
  EXPECT_LT(multiplications, 200 * kPrime * std::bit_width(uint64_t{kPrime}));
}

TEST(Import, RefusesASizeThatDependsOnData) {
  EXPECT_THAT(
      [] {
        import_text(R"(
    func.func @main(%shape: tensor<1xi32>) -> tensor<?xi32> {
      %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
      return %0 : tensor<?xi32>
    })");
      },
      is_refused(3, "depends on data"));
}

TEST(Import, RefusesRecursion) {
  EXPECT_THAT(
      [] {
        import_text(R"(
    func.func @main() {
      call @main() : () -> ()
      return
    })");
      },
      is_refused(3, "calls itself"));
}

TEST(Import, RefusesAutomaticPartitioning) {
  EXPECT_THAT(
      [] {
        import_text(R"(
    module attributes {mhlo.num_partitions = 2 : i32} {
      func.func @main() { return }
    })");
      },
      is_refused(3, "automatic partitioning"));
}

TEST(Import, ChecksFunctionsThatNothingCalls) {
  EXPECT_THAT(
      [] {
        import_text(R"(
    func.func @main() { return }
    func.func private @unused(%x: tensor<2xi32>) {
      %0 = stablehlo.sine %x : tensor<2xi32>
      return
    })");
      },
      is_refused(4, "expected float or complex"));
}

TEST(Verify, GivesTheFaultOfEachPart) {
  const std::string faulty =
      "func.func @f(%x: tensor<f32>) {\n  %0 = stablehlo.not %x : tensor<f32>\n  return\n}\n";
  SourceFile source = {"test.mlir",
                       faulty + "// -----\nfunc.func @g() { return }\n// -----\n" + faulty};
  const std::vector<Error> errors = verify_program(source);
  ASSERT_EQ(errors.size(), 2);
  EXPECT_THAT(errors[0].what(), HasSubstr("test.mlir:2:"));
  EXPECT_THAT(errors[1].what(), HasSubstr("test.mlir:9:"));
}

TEST(Verify, RefusesQuantizationThatAnOpCannotKeep) {
  const std::string types = R"(
    !rows = tensor<2x2x!quant.uniform<i8:f32:0, {0.5, 2.0}>>
    !swapped = tensor<2x2x!quant.uniform<i8:f32:0, {2.0, 0.5}>>
    !short = tensor<2x2x!quant.uniform<i8:f32:0, {0.5}>>
    !whole = tensor<2x2x!quant.uniform<i8:f32, 0.5>>
    !shifted = tensor<2x2x!quant.uniform<i8:f32, 0.5:3>>
    !real = tensor<2x2xf32>)";
  const std::pair<const char*, const char*> cases[] = {
      {"reverse %rows, dims = [0] : !rows", "one scale for the whole tensor"},
      {"transpose %rows, dims = [1, 0] : (!rows) -> !rows", "keep its scale"},
      {"reshape %rows : (!rows) -> !swapped", "keep its scale"},
      {"broadcast_in_dim %rows, dims = [0, 1] : (!rows) -> !whole", "keep its scale"},
      {"uniform_quantize %real : (!real) -> !short", "a scale for each position"},
      {"dot_general %real, %rows, contracting_dims = [1] x [0] : (!real, !rows) -> !real",
       "may not be quantized along"},
      {"dot_general %real, %rows, contracting_dims = [1] x [1] : (!real, !rows) -> !whole",
       "only the second"},
      {"dot_general %real, %shifted, contracting_dims = [1] x [1] : (!real, !shifted) -> !real",
       "zero points of 0"},
  };
  for (const auto& [op, words] : cases) {
    SourceFile source = {"test.mlir",
                         fmt::format("{}\nfunc.func @f(%rows: !rows, %shifted: !shifted, %real: "
                                     "!real) {{\n%0 = stablehlo.{}\nreturn\n}}",
                                     types, op)};
    EXPECT_THAT(verify_program(source),
                ElementsAre(testing::Property(&Error::message, HasSubstr(words))))
        << op;
  }
}

TEST(Manual, ListsEveryOp) {
  std::stringstream manual;
  manual << std::ifstream(TENON_MANUAL).rdbuf();
  for (std::string_view name : stablehlo::op_names()) {
    if (name.starts_with("chlo.broadcast_")) name.remove_prefix(std::size("chlo.broadcast"));
    name.remove_prefix(name.starts_with('@') ? 1 : name.find('.') + 1);
    EXPECT_TRUE(manual.str().find(fmt::format("`{}`", name)) != std::string::npos) << name;
  }
}

}  // namespace
}  // namespace tenon
