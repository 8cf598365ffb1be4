// What is in the plan, and so not in the texts of plan_memory.txt.
#include <gmock/gmock.h>

#include "graph/parser.h"
#include "tests/optimize/optimized.h"

namespace tenon::testing {
namespace {

using optimize::PlannedBuffer;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Optimized planned(std::string_view text) {
  return {example_of(graph::parse(text)), Passes().through()};
}

// A kernel that nothing after it fuses into.
std::string barrier(std::string_view result, std::string_view operand) {
  return fmt::format(R"(
    %{}: f32[s0, 48] = scan %{}, %lowest axis 1 (%a: f32[], %b: f32[]) {{
      %larger = maximum %a, %b
      yield %larger
    }})",
                     result, operand);
}

TEST(PlanMemory, ALoopKeepsTinyTensorsOnTheStack) {
  const Optimized made = planned(R"(
    func @main(%x: f32[4]) {
      %zero: i32[] = constant 0
      %one: i32[] = constant 1
      %three: i32[] = constant 3
      %turns: i32[], %y: f32[4] = while %zero, %x (%i: i32[], %state: f32[4]) {
        %goes_on = less %i, %three
        yield %goes_on
      } (%i: i32[], %state: f32[4]) {
        %next = add %i, %one
        %changed = tanh %state
        yield %next, %changed
      }
      yield %y
    })");
  const std::vector<graph::Op>& ops = made.main().body.ops;
  const auto loop = std::ranges::find(ops, "while", &graph::Op::name);
  ASSERT_NE(loop, ops.end());
  for (const graph::Value state : loop->results)
    EXPECT_EQ(made.plan().buffers[*made.plan().buffer_of[state]].kind, PlannedBuffer::Stack);
}

TEST(PlanMemory, AChainOfAnyLengthNeedsTwoSlots) {
  std::string text = "func @main(%0: f32[s0, 48]) { %lowest: f32[] = constant -inf";
  for (int k = 0; k < 20; ++k)
    text += fmt::format(" %sin{0} = sin %{0}", k) +
            barrier(std::to_string(k + 1), fmt::format("sin{}", k));
  EXPECT_EQ(planned(text + " yield %20 }").plan().slot_count, 2);
}

TEST(PlanMemory, TheVerifierObjectsToLiveValuesInOneSlot) {
  const Optimized made =
      planned("func @main(%x: f32[s0, 48], %y: f32[s0, 48]) { %lowest: f32[] = constant -inf" +
              barrier("p", "x") + barrier("q", "y") + " %sum = add %p, %q yield %sum }");
  optimize::MemoryPlan broken = made.plan();
  for (PlannedBuffer& buffer : broken.buffers) {
    if (buffer.kind == PlannedBuffer::Arena) buffer.index = 0;
  }
  EXPECT_THAT([&] { verify_memory_plan(made.main(), broken); },
              ThrowsMessage<InternalError>(HasSubstr("is read after it is overwritten")));
}

}  // namespace
}  // namespace tenon::testing
