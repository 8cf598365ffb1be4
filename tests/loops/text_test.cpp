#include <gmock/gmock.h>

#include "loops/parser.h"
#include "loops/printer.h"
#include "loops/verifier.h"

namespace tenon::loops {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr std::string_view kEveryInstruction = R"(assume (1 <= s0)

func @kernel tiles div(s0 + 7, 8) {
  argument x: f32[s0, 4]
  argument x#1: i32[s0]
  stack "a b": f32[8]
  scratch spare: f64[2*s0]
  variable $0: f32x8
  %0: f32x8 = constant -1.5e-07
  %1: f32 = constant 0x7fc00001
  %2: ui64 = constant 18446744073709551615
  %3: i1 = constant true
  write %0 to $0
  for i1 in [0, 4) unroll 2 {
    %4: i32x8 = load x#1[8*i0 + lane] active min(s0 - 8*i0, 8)
    bind i2 = %4 within [0, s0 - 1]
    check (i2 <= 5) lanes 8 active 3 "a \"quoted\"\nmessage"
    %5: f32x8 = load x[i2, i1]
    %6: f32x8 = read $0
    %7: i1x8 = less %5, %6
    %8: i1 = any_lane %7
    if %8 {
      %9: f32x8 = call fmodf %5, %6
      store %9 to "a b"[lane]
    } else {
      prefetch x[i0 + 1, 0]
    }
  }
  tile_product ($0, $0) for i3 in [0, s0) unroll 4 {
    prefetch x[i3 + 1, 0]
  } (x[i3, 0], x[i3, 1]) by ("a b"[lane])
  loop {
    %10: i64 = index -s0 + 3
  } while %3 {
    guard (i0 + 1 <= s0, 2 <= i0) {
      %11: f32x2 = shuffle %0, %1 [8, 0]
      %12: i64 = call_host "a name"(%10, "text", in x, out spare)
    }
  }
}

func @main inline {
  table x: f32[s0, 4] = 0
  table y: i32[s0] = 3
  launch @kernel(x, y) upcoming(y, x)
  launch @kernel(x, y) sibling
}

entry @main
)";

void verify_text(std::string_view body) {
  const Program program = parse(fmt::format("func @f {{ argument x: f32[4] {} }}", body));
  verify(program.functions[0], program);
}

TEST(LoopText, PrintingUndoesParsing) {
  const Program program = parse(kEveryInstruction);
  for (const Function& function : program.functions) verify(function, program);
  EXPECT_EQ(to_string(program), kEveryInstruction);
}

TEST(LoopText, AnUnknownNameIsRefusedAtItsPlace) {
  EXPECT_THAT([] { parse("func @f {\n  %0: f32 = load y[0]\n}"); },
              ThrowsMessage<Error>(HasSubstr(":2:18: error: there is no buffer y")));
}

TEST(LoopText, AFunctionCutShortIsRefused) {
  const std::string_view text = kEveryInstruction.substr(kEveryInstruction.find("func"));
  for (size_t length = 1; length <= text.find("\n}\n"); ++length) {
    EXPECT_THROW(parse(text.substr(0, length)), Error) << length;
  }
}

TEST(LoopText, DeepNestingIsRefused) {
  EXPECT_THAT([] { parse("assume (" + std::string(100'000, '-')); },
              ThrowsMessage<Error>(HasSubstr("nested too deeply")));
}

TEST(LoopVerifier, NamesTheRuleThatIsBroken) {
  constexpr std::pair<std::string_view, std::string_view> kCases[] = {
      {"%0: i32 = load x[0]", "its buffer's element type"},
      {"%0: f32 = load x[0, 0]", "its buffer's rank"},
      {"%0: f32 = load x[lane]", "only a vector has lanes"},
      {"%0: f32x3 = constant 1", "powers of two"},
      {"%0: f32 = constant 1 %0: f32 = constant 2", "defined once"},
      {"%0: f32 = constant 1 %1: f32 = and %0, %0", "takes these element types"},
      {"%0: f32 = constant 1 if %0 {}", "a Bool scalar"},
      {"for i1 in [0, 4) {} %0: f32 = load x[i1]", "a symbol is used within its scope"},
      {"for i1 in [0, 4) { %0: f32 = load x[i1] } store %0 to x[0]", "a value is used within"},
      {"for i2 in [0, 4) { for i1 in [0, 4) {} }", "numbered above"},
      {"stack big: f32[s0]", "small constant size"},
  };
  for (const auto& [body, rule] : kCases) {
    EXPECT_THAT([&] { verify_text(body); }, ThrowsMessage<InternalError>(HasSubstr(rule))) << body;
  }
}

}  // namespace
}  // namespace tenon::loops
