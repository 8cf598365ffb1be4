#include <gmock/gmock.h>

#include "import/mlir/limits.h"
#include "tests/import/mlir/harness.h"

namespace tenon::mlir {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;

// The body starts at line 2.
std::string in_function(std::string_view body) {
  return fmt::format("func.func @main(%a: tensor<2xf32>, %s: tensor<f32>) {{\n{}\nreturn\n}}\n",
                     body);
}

std::string constant(std::string_view value) {
  const Program program(in_function(fmt::format("%0 = stablehlo.constant {}", value)));
  return spell(program.op(0).attributes.find("value"));
}

std::string repeat(std::string_view text, int count) {
  std::string repeated;
  while (count-- > 0) repeated += text;
  return repeated;
}

std::string utf16(std::u16string_view text, bool is_big_endian) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(is_big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(is_big_endian ? unit : unit >> 8);
  }
  return bytes;
}

TEST(Text, PrettyAndGenericFormsGiveOneTree) {
  for (const std::string name : {"network", "constants", "resource", "sharded"}) {
    EXPECT_EQ(spell(Program(sample(name + ".mlir")).module.root()),
              spell(Program(sample(name + ".generic.mlir")).module.root()));
  }
}

TEST(Text, AReductionThatAppliesAnOpGetsItsRegion) {
  const Program program(in_function(
      "%0 = stablehlo.reduce(%a init: %s) applies stablehlo.add across dimensions = [0] "
      ": (tensor<2xf32>, tensor<f32>) -> tensor<f32>"));
  EXPECT_EQ(spell(program.op(0)), R"(stablehlo.reduce(%0, %1) {dimensions = [0]}
^(%2: tensor<f32>, %3: tensor<f32>):
  stablehlo.add(%2, %3) {} -> %4: tensor<f32>
  stablehlo.return(%4) {} -> %5: tensor<f32>)");
}

TEST(Text, MhloSpellingsBecomeStablehlo) {
  const Program program(in_function(R"(
    %0 = "mhlo.reverse"(%a) {dimensions = dense<0> : tensor<1xi64>} : (tensor<2xf32>) -> tensor<2xf32>
    %1 = "mhlo.compare"(%s, %s) {comparison_direction = #mhlo<comparison_direction LT>}
        : (tensor<f32>, tensor<f32>) -> tensor<i1>)"));
  EXPECT_EQ(spell(program.op(0)), "stablehlo.reverse(%0) {dimensions = [0]} -> %1: tensor<2xf32>");
  EXPECT_EQ(spell(program.op(1)),
            "stablehlo.compare(%0, %0) {comparison_direction = LT} -> %1: tensor<i1>");
}

TEST(Text, ConstantsReadAlikeInEverySpelling) {
  EXPECT_EQ(constant("dense<[1, -2]> : tensor<2xi16>"), "dense<1, -2> : tensor<2xi16>");
  for (const auto& [plain, other] : std::vector<std::pair<std::string, std::string>>{
           {"dense<[1, -2]> : tensor<2xi16>", R"(dense<"0x0100FEFF"> : tensor<2xi16>)"},
           {"dense<1.0> : tensor<2xf32>", "dense<[0x3F800000, 1.0e+00]> : tensor<2xf32>"},
           {"dense<1.0> : tensor<2xf32>", R"(dense<"0x0000803F"> : tensor<2xf32>)"},
           {"dense<-1> : tensor<i8>", "dense<255> : tensor<i8>"},
           {"dense<[true, false, true]> : tensor<3xi1>", R"(dense<"0x05"> : tensor<3xi1>)"},
           {"dense<[true, false, true]> : tensor<3xi1>", R"(dense<"0x010001"> : tensor<3xi1>)"},
       }) {
    EXPECT_EQ(constant(plain), constant(other)) << other;
  }
}

TEST(Text, AFloatOutOfRangeBecomesZeroOrInfinityByItsValue) {
  const auto value = [](const std::string& literal) {
    const Program program(
        in_function("%c = stablehlo.constant dense<" + literal + "> : tensor<f64>"));
    return program.op(0).attributes.find("value")->elements->at(0).to_double();
  };
  const std::string zeros(500, '0');
  for (const std::string& tiny : {"0." + zeros + "1", "-0." + zeros + "1e+9", "1.0e-9" + zeros}) {
    EXPECT_EQ(value(tiny), 0) << tiny;
  }
  for (const std::string& huge : {"1" + zeros + ".0", "1" + zeros + ".0e-9", "0.1E9" + zeros}) {
    EXPECT_EQ(value(huge), std::numeric_limits<double>::infinity()) << huge;
  }
}

TEST(Text, BytecodeThatWasSavedAsTextIsToldApart) {
  for (const char* third : {"\u00EF", "\uFFFD", "\u2229"}) {
    EXPECT_THAT(refusal(fmt::format("ML{}R", third)), HasSubstr("saved as text"));
  }
}

TEST(Text, EachSpellingOfBoundsIsOneType) {
  const Program program(R"(func.func @main(%a: tensor<?x?xf32, #stablehlo.bounds<3, ?>>,
      %b: tensor<?x?xf32, #mhlo.type_extensions<bounds = [3, -1]>>) { return })");
  EXPECT_EQ(program.argument(0).type, program.argument(1).type);
  EXPECT_THAT(program.argument(0).type->bounds, testing::ElementsAre(3, kDynamic));
}

TEST(Text, AResourceGivesItsDataAfterItsAlignment) {
  EXPECT_EQ(spell(Program(sample("resource.mlir")).op(0).attributes.find("value")),
            "dense<1, 2> : tensor<2xi32>");
}

TEST(Text, LocationsNameArgumentsAndTraceOps) {
  const Program program(sample("network.mlir"));
  EXPECT_EQ(program.argument(0).location_name, "params['dense']");
  EXPECT_THAT(program.file->origins[program.op(0).location.origin], StartsWith("make_samples.py:"));
}

TEST(Text, ASeparatorLineSplitsTheFileAndKeepsItsLineNumbers) {
  SourceFile file = {"test.mlir",
                     "module {}\r\n// -----\r\n// ----------\nmodule {}\n// -----\nbad"};
  const std::vector<Part> parts = split(file);
  ASSERT_EQ(parts.size(), 3);
  EXPECT_EQ(to_string(read(file, parts[1]).root().location), "test.mlir:4:1");
  EXPECT_THAT([&] { read(file, parts[2]); },
              testing::ThrowsMessage<Error>(StartsWith("test.mlir:6:1: error: unknown op 'bad'")));
}

TEST(Text, ReadsFilesAsEditorsAndShellsSaveThem) {
  const std::u16string wide = u"module attributes {name = \"é😀\"} {\r\n}\r\n";
  for (const std::string& contents :
       {std::string("\xEF\xBB\xBFmodule attributes {name = \"é😀\"} {\r\n}\r\n"),
        utf16(u"\uFEFF" + wide, false), utf16(u"\uFEFF" + wide, true), utf16(wide, false),
        utf16(wide, true)}) {
    EXPECT_EQ(spell(Program(contents).module.root().attributes.find("name")), "\"é😀\"");
  }
}

TEST(Text, KeepsBytesThatAreNotUtf8) {
  for (const std::string mark : {"", "\xEF\xBB\xBF"}) {
    const Program program(mark + "// \xFF\nmodule attributes {name = \"caf\xE9\"} {}");
    EXPECT_EQ(spell(program.module.root().attributes.find("name")), "\"caf\xE9\"");
  }
}

TEST(Text, DamagedUtf16IsRefusedAndNotCutShort) {
  for (const auto& [unit, cause] :
       {std::pair{u'\xD800', "is damaged near byte"}, {u'\0', "1:10"}}) {
    const std::string contents = utf16(u"module {}" + std::u16string(1, unit) + u" more", false);
    EXPECT_THAT([&] { const Program program(contents); },
                testing::ThrowsMessage<Error>(testing::HasSubstr(cause)));
  }
}

TEST(Text, AMistakeIsNamedAtItsLine) {
  for (const auto& [line, cause] : std::vector<std::pair<std::string, std::string>>{
           {"%0 = stablehlo.relu %a : tensor<2xf32>", "unknown op 'stablehlo.relu'"},
           {"%0 = stablehlo.add %a, %b : tensor<2xf32>", "%b is not defined"},
           {"%0 = stablehlo.add %a, %s : tensor<2xf32>", "uses %s as tensor<2xf32>"},
           {"%a = stablehlo.abs %s : tensor<f32>", "%a is already defined"},
           {"%0:2 = stablehlo.abs %s : tensor<f32>", "has 1 results, but names for 2"},
           {"%0 = stablehlo.abs %s : tensor<float32>", "unknown type 'float32'"},
           {"%0 = stablehlo.constant dense<[1, 2]> : tensor<3xi8>", "has 2 elements"},
           {"%0 = stablehlo.constant dense<300> : tensor<i8>", "300 does not fit in i8"},
           {R"(%0 = stablehlo.constant dense<"0x0G"> : tensor<i8>)", "hexadecimal digits"},
           {R"(%0 = stablehlo.constant dense<"0x000000"> : tensor<2xi8>)", "has 3 bytes"},
           {"%0 = stablehlo.constant dense_resource<__elided__> : tensor<i8>", "elided"},
           {"%0 = stablehlo.abs %s : tensor<f32> loc(#gone)", "#gone is not defined"},
           {"%0 = stablehlo.abs %s {x = 1, x = 2} : tensor<f32>", "'x' is given twice"},
           {"return", "has to end its region"},
       }) {
    EXPECT_THAT(refusal(in_function(line)), AllOf(StartsWith("test.mlir:2:"), HasSubstr(cause)));
  }
}

TEST(Text, AFileCutAnywhereIsRefused) {
  const std::string whole = in_function(
      "%0 = stablehlo.slice %a [0:1] {k = [1.5, \"x\"]} "
      ": (tensor<2xf32>) -> tensor<1xf32> loc(\"f.py\":1:2)");
  for (size_t size = whole.find('{') + 1; size <= whole.rfind('}'); ++size) {
    EXPECT_THAT(refusal(whole.substr(0, size)), HasSubstr("error: ")) << size;
  }
}

TEST(Limits, EachKindOfNestingIsBounded) {
  for (const auto& [start, level] : std::vector<std::pair<std::string, std::string>>{
           {"", "module {"},
           {"#a = ", "["},
           {"#a = ", "{a = "},
           {"!a = ", "tuple<"},
           {"!a = ", "("},
           {"#a = loc(", "fused["},
       }) {
    EXPECT_THAT(refusal(start + repeat(level, 100'000)), HasSubstr("nests deeper")) << level;
  }
  EXPECT_THAT(refusal("#a = loc(#a)\nmodule {} loc(#a)"), HasSubstr("nests deeper"));
}

TEST(Limits, RankAndSizeAreBounded) {
  EXPECT_EQ(refusal("!a = tensor<" + repeat("1x", kMaxRank) + "f32>"), "accepted");
  EXPECT_THAT(refusal("!a = tensor<" + repeat("1x", kMaxRank + 1) + "f32>"), HasSubstr("rank 65"));
  EXPECT_THAT(refusal("!a = tensor<4294967296x4294967296xf32>"), HasSubstr("more elements"));
}

TEST(Limits, AFewBytesCannotAskForMuchMemory) {
  std::string doubling = "!t0 = tuple<>\n";
  for (int i = 0; i < 60; ++i) doubling += fmt::format("!t{0} = tuple<!t{1}, !t{1}>\n", i + 1, i);
  EXPECT_THAT(refusal(doubling), HasSubstr("expand to more than"));
  EXPECT_THAT(refusal(R"("a.b"() {dimensions = dense<0> : tensor<9999999999xi64>} : () -> ())"),
              HasSubstr("expand to more than"));
  EXPECT_THAT(refusal("#a = dense<[0]> : tensor<9999999999999xi64>"), HasSubstr("has 1 elements"));
}

TEST(Limits, TheLengthOfAFunctionIsNotBounded) {
  constexpr int kOps = 50'000;
  std::string body = "%0 = stablehlo.abs %s : tensor<f32>\n";
  for (int i = 1; i < kOps; ++i) {
    body += fmt::format("%{} = stablehlo.abs %{} : tensor<f32>\n", i, i - 1);
  }
  const Program program(in_function(body));
  EXPECT_EQ(program.op(kOps - 1).operands[0]->definition, &program.op(kOps - 2));
}

}  // namespace
}  // namespace tenon::mlir
