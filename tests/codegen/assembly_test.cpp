// Which instructions the LLVM back end emits, for every target.
#include <gmock/gmock.h>

#include <algorithm>
#include <sstream>

#include "codegen/llvm/llvm_backend.h"
#include "tests/harness/executable.h"

namespace tenon::testing {
namespace {

using namespace loops;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string assembly(std::vector<Function> functions, const std::string& target_name) {
  const Target target = target_named(target_name);
  return codegen::emit_assembly(make_program(std::move(functions), target), target);
}

int occurrences(const std::string& text, const std::string& word) {
  int count = 0;
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) ++count;
  return count;
}

// The basic block in which `word` first occurs.
std::string block_with(const std::string& text, const std::string& word) {
  const size_t at = text.find(word);
  if (at == std::string::npos) return "";
  const size_t begin = text.rfind("\n.LBB", at);
  return text.substr(begin, text.find(".LBB", at) - begin);
}

Function microkernel(int rows, int panels) {
  const std::vector<Parameter> parameters = {
      {kF32, {rows, 768}}, {kF32, {panels, kSize, 16}}, {kF32, {rows, panels, 16}}};
  return make_function(parameters, [&](Builder& b) {
    b.vectorized(16, 16, [&](const Dim& lane) {
      std::vector<Variable> sums;
      for (int i = 0; i < rows * panels; ++i) sums.push_back(b.variable(b.constant({kF32}, 16)));
      b.loop(
          0, kSize,
          [&](const Dim& k) {
            std::vector<Value> right;
            for (int p = 0; p < panels; ++p) right.push_back(b.load(kSecond, {p, k, lane}));
            for (int r = 0; r < rows; ++r) {
              const Value left = b.load(kFirst, {r, k});
              for (int p = 0; p < panels; ++p) {
                const Variable sum = sums[r * panels + p];
                b.write(sum, b.compute(ScalarOp::MultiplyAdd, {left, right[p], b.read(sum)}));
              }
            }
          },
          /*unroll=*/4);
      for (int i = 0; i < rows * panels; ++i) {
        b.store(kThird, {i / panels, i % panels, lane}, b.read(sums[i]));
      }
    });
  });
}

TEST(Assembly, TheMicrokernelIsFusedMultiplyAddsWithNoSpill) {
  struct Case {
    const char* target;
    int rows, panels;
    const char* instruction;
    int count;
  };
  for (const Case& c :
       {Case{"x86-64-v3", 6, 1, "vfmadd", 48}, Case{"x86-64-v4", 12, 2, "vfmadd", 96},
        Case{"aarch64", 6, 1, "fmla", 96}}) {
    const std::string loop =
        block_with(assembly({microkernel(c.rows, c.panels)}, c.target), c.instruction);
    EXPECT_EQ(occurrences(loop, c.instruction), c.count) << loop;
    EXPECT_THAT(loop, Not(ContainsRegex("%rsp|\\[sp|vmovaps\t%|mov\tv")));
  }
}

Function product_plus(int lanes, const Dim& active) {
  return make_function({{kF32, {kSize}}}, [&](Builder& b) {
    b.vectorized(lanes, active, [&](const Dim& lane) {
      const Value x = b.load(kFirst, {lane});
      b.store(kFirst, {lane}, b.compute(ScalarOp::Add, {b.compute(ScalarOp::Multiply, {x, x}), x}));
    });
  });
}

TEST(Assembly, ASeparateProductAndSumAreNotFused) {
  for (const std::string& target : native_targets()) {
    EXPECT_THAT(assembly({product_plus(8, 8)}, target), Not(ContainsRegex("fmadd|fmla")));
  }
}

TEST(Assembly, TailsUseMasksWhereTheTargetHasThem) {
  EXPECT_THAT(assembly({product_plus(8, kSize)}, "x86-64-v3"), HasSubstr("vmaskmovps"));
  EXPECT_THAT(assembly({product_plus(16, kSize)}, "x86-64-v4"), HasSubstr("{%k1}"));
}

Function copy_lanes(ElementType element, const Dim& from, const Dim& to) {
  return make_function({{element, {256}}, {element, {256}}}, [&](Builder& b) {
    b.append(Store{{kSecond, {to}, 16}}, {b.append(Load{{kFirst, {from}, 16}}, {}, {element, 16})});
  });
}

TEST(Assembly, APatternOfLanesIsWholeVectorsAndShuffles) {
  const Dim lane = kLane;
  for (const char* target : {"x86-64-v3", "x86-64-v4"}) {
    for (const Function& copy : {copy_lanes(kU8, 3 * lane, lane), copy_lanes(kF32, 3 * lane, lane),
                                 copy_lanes(kF32, floor_div(lane + 1, 3), lane),
                                 copy_lanes(kF32, lane, 4 * mod(lane, 4) + floor_div(lane, 4))}) {
      EXPECT_THAT(assembly({copy}, target),
                  Not(ContainsRegex("pinsr|insertps|extractps|gather|scatter|movss")));
    }
  }
}

TEST(Assembly, ALoadLeavesALoopThatStoresToAnotherBuffer) {
  const auto fill = [](BufferId from) {
    const Function kernel = make_function(
        {{kF32, {kSize}}, {kF32, {kSize}}},
        [&](Builder& b) {
          b.loop(0, 100, [&](const Dim& i) {
            b.store(kSecond, {i}, b.compute(ScalarOp::Sqrt, {b.load(from, {7})}));
          });
        },
        Buffer::Argument);
    const std::string text = assembly({kernel}, "x86-64-v3");
    return text.find("vsqrtss") < text.find("\n.LBB");
  };
  EXPECT_TRUE(fill(kFirst));
  EXPECT_FALSE(fill(kSecond));
}

TEST(Assembly, TheTunedModelEnablesNoInstruction) {
  Target target = target_named("x86-64-v2");
  target.tune_cpu = "znver4";
  EXPECT_THAT(codegen::emit_assembly(make_program({product_plus(16, 16)}, target), target),
              Not(ContainsRegex("ymm|zmm|\tvmul")));
}

TEST(Assembly, AArch64LeavesX18AndTheRedZoneAlone) {
  const Function crowded = make_function({{kI64, {40}}}, [](Builder& b) {
    std::vector<Variable> numbers;
    for (int i = 0; i < 40; ++i) numbers.push_back(b.variable(b.load(kFirst, {i})));
    b.loop(0, kSize, [&](const Dim&) {
      for (int i = 0; i < 40; ++i) {
        b.write(numbers[i],
                b.compute(ScalarOp::Multiply, {b.read(numbers[i]), b.read(numbers[(i + 1) % 40])}));
      }
    });
    for (int i = 0; i < 40; ++i) b.store(kFirst, {i}, b.read(numbers[i]));
  });
  const std::string text = assembly({crowded}, "aarch64");
  EXPECT_THAT(text, HasSubstr("x17"));
  EXPECT_THAT(text, Not(ContainsRegex("[xw]18|\\[sp, #-[0-9]+\\][^!]")));
}

TEST(Assembly, ALargeFrameIsProbed) {
  const Function large = make_function({{kU8, {}}}, [](Builder& b) {
    const BufferId slot = b.add_buffer({"slot", kU8, {10000}, Buffer::Stack});
    b.store(slot, {kSize}, b.load(kFirst, {}));
    b.store(kFirst, {}, b.load(slot, {7}));
  });
  EXPECT_THAT(assembly({large}, "x86-64-v3"), HasSubstr("subq\t$4096, %rsp"));
  EXPECT_THAT(assembly({large}, "aarch64"), HasSubstr("xzr, [sp]"));
}

std::string loop_over_stack_buffer(const Dim& turns) {
  Function step = make_function(
      {{kF32, {8}}},
      [](Builder& b) {
        b.vectorized(8, 8, [&](const Dim& lane) {
          b.store(kFirst, {lane}, b.compute(ScalarOp::Sqrt, {b.load(kFirst, {lane})}));
        });
      },
      Buffer::Argument);
  step.always_inline = true;
  const Function host = make_function({{kF32, {8}}}, [&](Builder& b) {
    const BufferId state = b.add_buffer({"state", kF32, {8}, Buffer::Stack});
    const auto copy = [&](BufferId from, BufferId to) {
      b.vectorized(8, 8, [&](const Dim& lane) { b.store(to, {lane}, b.load(from, {lane})); });
    };
    copy(kFirst, state);
    b.loop(0, turns, [&](const Dim&) { b.append(Launch{FunctionId{0}, {state}}); });
    copy(state, kFirst);
  });
  return assembly({step, host}, "x86-64-v3");
}

TEST(Assembly, ALoopOverTinyStackBuffersStaysInRegisters) {
  const std::string text = loop_over_stack_buffer(1000);
  EXPECT_THAT(text, HasSubstr("vsqrtps"));
  EXPECT_THAT(text, Not(ContainsRegex("call|%rsp")));
}

TEST(Assembly, ALoopThatMayBeLongPollsOutsideItsBody) {
  const std::string text = loop_over_stack_buffer(kSize);
  EXPECT_EQ(occurrences(text, "call"), 1);
  EXPECT_THAT(block_with(text, "vsqrtps"), Not(ContainsRegex("call|%rsp")));
}

TEST(Image, EqualProgramsGiveEqualBytes) {
  for (const std::string& name : native_targets()) {
    const auto compile = [&] {
      std::vector<Function> functions;
      for (int rows = 1; rows <= 4; ++rows) functions.push_back(microkernel(rows, 1));
      functions.push_back(make_function({}, [](Builder& b) {
        for (uint32_t id = 0; id < 4; ++id) b.append(Launch{FunctionId{id}});
      }));
      const Target target = target_named(name);
      return codegen::compile_native(make_program(std::move(functions), target), target).code;
    };
    EXPECT_TRUE(compile() == compile()) << name;
  }
}

}  // namespace
}  // namespace tenon::testing
