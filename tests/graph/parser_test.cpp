#include "graph/parser.h"

#include <gmock/gmock.h>

#include <fstream>
#include <set>
#include <sstream>

#include "graph/printer.h"

namespace tenon::graph {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

std::string exact(const Module& module) {
  return to_string(module, {.whole_constants = true, .locations = false});
}

std::string every_construct() {
  std::ostringstream text;
  text << std::ifstream(TENON_TESTS "/graph/every_construct.txt").rdbuf();
  return text.str();
}

std::string repeated(std::string_view piece, int count) {
  std::string text;
  for (int k = 0; k < count; ++k) text += piece;
  return text;
}

auto is_refused_with(std::string_view phrase) { return ThrowsMessage<Error>(HasSubstr(phrase)); }

TEST(GraphParser, PrintingUndoesParsing) {
  const Module module = parse(every_construct());
  EXPECT_EQ(exact(module), every_construct());
  EXPECT_EQ(module.weights[1].name, "h.0.w");
  EXPECT_EQ(module.weights[2].name, "a \"b\"\\\n\té");

  std::set<size_t> kinds;
  for (const Function& function : module.functions)
    for_each_op(function.body, [&](const Op& op) { kinds.insert(op.kind.index()); });
  EXPECT_EQ(kinds.size(), std::variant_size_v<OpKind>) << "add the new op to every_construct.txt";
}

TEST(GraphParser, EveryBitPatternOfANarrowTypeReadsBack) {
  for (const char* name :
       {"i1", "i2", "ui4", "i8", "f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3FN",
        "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU", "bf16", "f16"}) {
    const ElementType type = *parse_element_type(name);
    auto all = std::make_shared<Tensor>(type, std::vector{int64_t{1} << type.bits});
    for (int64_t i = 0; i < all->size(); ++i) all->set(i, Scalar::from_bits(type, i));
    Module module = parse("func @main() { yield }");
    module.weights.push_back({"all", {type, {all->size()}}, all});
    EXPECT_TRUE(*parse(exact(module)).weights[0].data == *all) << name;
  }
}

TEST(GraphParser, ATextMayNameItsValuesAndLeaveOutWhatFollows) {
  const Module module = parse(R"(
    global @total: f32[] = 0
    weight @w: f32[]
    func @step(%x: f32[2, s0], %total: f32[]) {  // a comment
      %w = weight @w
      %is_less = less %total, %w
      %larger = select %is_less, %w, %total
      yield %x, %larger
    })");
  EXPECT_EQ(exact(module), R"(global @total: f32[] = 0
weight @w: f32[]

func @step(%0: f32[2, s0], %1: f32[]) {
  %2: f32[] = weight @w
  %3: i1[] = less %1, %2
  %4: f32[] = select %3, %2, %1
  yield %0, %4
}

entry "step" = @step {
  input "": f32[2, s0]
  result "": f32[2, s0]
  global @total
  size s0 "s0" = input 0 axis 1
}
)");
  EXPECT_THAT(to_string(module), HasSubstr("= less %1, %2  // <graph>:6:7\n"));
}

TEST(GraphParser, AnErrorHasItsLineAndACaret) {
  EXPECT_THAT([] { parse("func @f(%x: f32[]) {\n  %y = add %x, %z\n  yield %y\n}"); },
              ThrowsMessage<Error>("<graph>:2:16: error: there is no value %z\n"
                                   "  %y = add %x, %z\n"
                                   "               ^"));
}

TEST(GraphParser, AWrongOpIsRefusedWithItsCause) {
  constexpr std::pair<std::string_view, std::string_view> kCases[] = {
      {"%y = frob %x", ":2:6: error: frob is not an op"},
      {"%x = exp %x", ":2:1: error: %x is defined twice"},
      {"%y = view %x at [d0]", "the result of this view needs a type"},
      {"%y: f33[] = exp %x", "f33 is not an element type"},
      {"%y: f32[5] = exp %x", ":2:1: error: this exp breaks the rule that the shapes match"},
      {"%y: f32[4] = view %x at [d1]", "an axis in scope"},
      {"%y: f32[-4] = exp %x", "a size is negative"},
      {"%y: f32[4]{rows 1 1} = copy %x", "more axes than the shape"},
      {"%y: f32[4] = scatter %x, %x at [d0]", "expected one of clamp, drop"},
      {"%y: i8[] = constant 128", "expected a constant of type i8"},
      {"%y: f32[] = constant nan(0x1)", "not a NaN"},
      {"%y: f32[3] = constant 1, 2", "expected 3 elements, found 2"},
      {"%y: f32[4294967296, 4294967296] = constant 1", "found 1"},
      {"%y: f32[s0] = constant 1", "constant sizes"},
      {"%y: i32[] = iota 4611686018427387904*2", ":2:38: error: the size"},
      {"%y: i32[] = iota s0", "s0 is no input's dimension"},
      {"%y: f32[4] = call %x @f", "there is no earlier function f"},
      {"%y = weight @w", "there is no weight w"},
      {R"(%y: f32[4] = custom_call %x "k" kernel)", "a scheduled kernel's code"},
      {R"(%y: f32[4] = custom_call %x "\q")", ":2:30: error: expected one of"},
      {R"(%y: f32[4] = custom_call %x "k)", "this string has no end"},
      {"%y: f32[4] = fusion domain [4] () { yield %x }", "a fusion sees only its parameters"},
      {"fusion %x domain [] (%a: f32[4]) { yield } %y = exp %a", "there is no value %a"},
      {"}", "expected an op, or yield"},
  };
  for (const auto& [op, cause] : kCases) {
    const std::string text = fmt::format("func @f(%x: f32[4]) {{\n{}\nyield }}", op);
    EXPECT_THAT([&] { parse(text); }, is_refused_with(cause)) << op;
  }
}

TEST(GraphParser, AWrongDeclarationIsRefusedWithItsCause) {
  constexpr std::pair<std::string_view, std::string_view> kCases[] = {
      {"func @f() { yield }", "f is declared twice"},
      {"weight @w: f32[s0]", "constant sizes"},
      {"weight @w: f32[] from [] (%x: f32[]) { yield %x }", "takes its sources"},
      {"weight @w: f32[] from [] () { call @f yield }", "a callee comes before"},
      {R"(entry "e" = @f { input "": f32[] })", "this entry breaks the rule that parameters"},
      {R"(entry "e" = @f { check d0 >= 0 })", "its symbols are sizes"},
      {"ranks 0", "expected from 1 to"},
      {"module {}", "expected func"},
  };
  for (const auto& [declaration, cause] : kCases) {
    const std::string text = fmt::format("func @f() {{ yield }}\n{}", declaration);
    EXPECT_THAT([&] { parse(text); }, is_refused_with(cause)) << declaration;
  }
  EXPECT_THAT([] { parse("// nothing"); }, is_refused_with("expected a function"));
}

TEST(GraphParser, AConstantThatWasCutShortIsRefused) {
  const Module module =
      parse("func @f() { %x: i32[17] = constant 0" + repeated(", 1", 16) + " yield %x }");
  EXPECT_THAT([&] { parse(to_string(module)); }, is_refused_with("--whole-constants"));
}

TEST(GraphParser, ATextCutAnywhereIsReadOrRefusedAtAPlace) {
  const std::string text = every_construct();
  for (size_t length = 0; length < text.size(); ++length) {
    try {
      parse(std::string_view(text).substr(0, length));
    } catch (const Error& error) {
      EXPECT_TRUE(error.has_location()) << error.what();
    }
  }
}

TEST(GraphParser, NoShortTextTakesMuchStackOrMemory) {
  EXPECT_THAT([] { parse("func @f" + repeated("() { while ", 100'000)); },
              is_refused_with("nested too deeply"));
  std::string product = "1";
  for (int k = 0; k < 100; ++k) product += fmt::format("*div(s{} + 1, 1)", k);
  EXPECT_THAT([&] { parse("func @f(%x: f32[" + product); }, is_refused_with("too large"));
  EXPECT_THAT([] { parse("func @f(%x: f32[" + repeated("1, ", 100'000) + "1]"); },
              is_refused_with("too many axes"));
}

}  // namespace
}  // namespace tenon::graph
