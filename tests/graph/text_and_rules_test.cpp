#include <gmock/gmock.h>

#include "graph/parser.h"
#include "graph/printer.h"
#include "graph/verifier.h"
#include "tests/programs/layers.h"
#include "tests/programs/program.h"

namespace tenon::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

graph::Module row_sums() {
  Program p(0, true);
  const Value x = p.input(kF32, {p.size(), 4});
  return p.finish({reduce(p, ScalarOp::Add, p.compute(ScalarOp::Exp, {x}), {1})}).module;
}

TEST(GraphPrinter, ShowsOpsRegionsAndEntries) {
  EXPECT_EQ(to_string(row_sums()), R"(func @main(%0: f32[s0, 4]) {
  %1: f32[s0, 4] = exp %0
  %2: f32[] = constant 0
  %3: f32[s0] = reduce %1, %2 axes [1] (%4: f32[], %5: f32[]) {
    %6: f32[] = add %4, %5
    yield %6
  }
  yield %3
}

entry "main" = @main {
  input "": f32[s0, 4]
  result "": f32[s0]
  size s0 "s0" = input 0 axis 0
  check s0 - 1 >= 0 else "a size is too small"
}
)");
}

TEST(GraphPrinter, AFingerprintSeesAttributesButNotValueNumbers) {
  Program p(0, false);
  const auto fingerprint = [&](Scalar addend, std::vector<int> overwrites) {
    const graph::Type type = {kF32, {4}};
    graph::Block body = p.region({type}, [&](const Values& x) {
      return Values{p.compute(ScalarOp::Add, {x[0], p.splat(addend)})};
    });
    p.append(graph::Fusion{.domain = {4}, .overwrites = std::move(overwrites)},
             {p.input(kF32, {4})}, {type}, {std::move(body)});
    return graph::fingerprint(p.function(), p.function().body.ops.back());
  };
  const Scalar nan = {kF32, 0x7fc00000};
  EXPECT_EQ(fingerprint(nan, {}), fingerprint(nan, {}));
  EXPECT_NE(fingerprint(nan, {}), fingerprint({kF32, 0x7fc00001}, {}));
  EXPECT_NE(fingerprint(nan, {}), fingerprint(nan, {0}));
}

// Released files name their derived weights by a hash of this text.
TEST(GraphPrinter, ADerivationsFingerprintNeverChanges) {
  const std::string ops = R"( {
  %1: f32[2] = constant 0.5, nan(0x7fc00000)
  %2: i64[2] = iota d0 + 1
  %3: f32[2] = multiply %0, %1
  %4: f32[2, 2] = view %3 at [-d1 + 1]
  %5: f32[] = constant -0
  %6: f32[2, 3] = pad %4, %5 low [0, 1] step [1, 1]
  %7: f32[2] = reduce %6, %5 axes [1] (%8: f32[], %9: f32[]) {
    %10: f32[] = add %8, %9
    yield %10
  }
  yield %7
})";
  EXPECT_EQ(graph::fingerprint(graph::parse("func @f(%0: f32[2])" + ops).functions[0]),
            "%0: f32[2]\nfusion %0 domain [] (%0: f32[2])" + ops);
}

TEST(GraphVerifier, NamesTheRuleThatIsBroken) {
  using Damage = void (*)(graph::Function&);
  const std::pair<Damage, std::string_view> cases[] = {
      {[](auto& f) { std::swap(f.body.ops[0], f.body.ops[2]); }, "defined before its uses"},
      {[](auto& f) { f.body.ops.push_back(f.body.ops[0]); }, "defined once"},
      {[](auto& f) { f.body.results[0] = Value{5}; }, "defined before its uses"},
      {[](auto& f) { f.body.ops[0].operands.clear(); }, "number of operands"},
      {[](auto& f) { f.body.ops[0].kind = graph::Elementwise{ScalarOp::Not}; }, "element types"},
      {[](auto& f) { f.body.ops[2].kind = graph::Reduce{{2}}; }, "the axes exist"},
      {[](auto& f) { f.type(Value{1}).shape[1] = 5; }, "the shapes match"},
      {[](auto& f) { f.type(Value{1}).shape[0] = Symbol{Symbol::Size, 1}; }, "size of the module"},
      {[](auto& f) { f.body.results[0] = Value{1}; }, "results match their ports"},
  };
  for (const auto& [damage, rule] : cases) {
    graph::Module module = row_sums();
    damage(module.functions[0]);
    EXPECT_THAT([&] { graph::verify(module); }, ThrowsMessage<InternalError>(HasSubstr(rule)));
  }
}

}  // namespace
}  // namespace tenon::testing
