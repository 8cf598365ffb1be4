#include "loops/prover.h"

#include <gmock/gmock.h>

#include <random>

#include "loops/hoisting.h"
#include "loops/integer_sets.h"
#include "loops/lemmas.h"
#include "loops/parser.h"
#include "loops/printer.h"
#include "loops/verifier.h"

namespace tenon::loops {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::SizeIs;

Program kernel(std::string_view body) {
  return parse(fmt::format(
      "assume (0 <= s0, 0 <= s1) func @f {{ argument x: i32[s0] argument y: i32[s1] {} }}", body));
}

std::vector<std::string> objections(const Program& program) {
  verify(program.functions.back(), program);
  return find_objections(program.functions.back(), program);
}

// Also sees that the checks are valid IR, and leave nothing more to object to.
std::string with_checks(std::string_view body) {
  Program program = kernel(body);
  EXPECT_GT(prove_in_bounds(program.functions[0], program).checked, 0);
  EXPECT_THAT(objections(program), IsEmpty());
  return to_string(program);
}

TEST(Prover, ProvesBothFactorsOfATileProduct) {
  const auto product = [](std::string_view left, std::string_view right) {
    return objections(kernel(fmt::format(
        "variable $0: i32x4 guard (s0 + 3 <= s1) {{ tile_product ($0) for i1 in [0, s0) {{ }} "
        "(x[{}]) by (y[{}]) }}",
        left, right)));
  };
  EXPECT_THAT(product("i1", "i1 + lane"), IsEmpty());
  EXPECT_THAT(product("i1 + 1", "i1 + lane"), ElementsAre(HasSubstr("load of x")));
  EXPECT_THAT(product("i1", "i1 + 2*lane"), ElementsAre(HasSubstr("load of y")));
}

TEST(Prover, AcceptsWhatLoopsGuardsMasksAndClampsKeepInRange) {
  for (std::string_view body : {
           "for i1 in [0, s0) { %0: i32 = load x[s0 - 1 - i1] }",
           "for i1 in [0, div(s0, 8)) { %0: i32x8 = load x[8*i1 + lane] }",
           "for i1 in [0, div(s0 + 7, 8)) {"
           "  %0: i32x8 = load x[8*i1 + lane] active min(8, s0 - 8*i1) }",
           "guard (s0 <= 3) {} else { %0: i32 = load x[3] }",
           "guard (1 <= s0) { %0: i32 = constant 9 bind i1 = %0 within [0, s0 - 1]"
           "  %1: i32 = load x[i1] }",
           R"(check (5 <= s0) "too short" %0: i32 = load x[4])",
           "%0: i32 = load x[0] active min(s0, 1)",
           "for i1 in [0, 0) { %0: i32 = load x[-1] }",
           "prefetch x[s0]",
       }) {
    EXPECT_THAT(objections(kernel(body)), IsEmpty()) << body;
  }
}

TEST(Prover, ObjectsToEachWayOfLeavingABuffer) {
  for (std::string_view body : {
           "%0: i32 = load x[0]",
           "for i1 in [0, s0 + 1) { %0: i32 = load x[i1] }",
           "for i1 in [0, s0) { %0: i32 = load x[i1 - 1] }",
           "for i1 in [0, s0) { %0: i32 = load x[i1] store %0 to y[i1] }",
           "for i1 in [0, div(s0 + 7, 8)) { %0: i32x8 = load x[8*i1 + lane] }",
           "%0: i32x8 = load x[lane] active s0",
           "guard (4 <= s0) { %0: i32 = load x[3] } else { %1: i32 = load x[3] }",
           "guard (s0 <= 3, s1 <= 3) {} else { %0: i32 = load x[3] }",
           "%0: i32 = constant 9 bind i1 = %0 within [0, s0 - 1] %1: i32 = load x[i1]",
           R"(for i1 in [0, s1) { check (5 <= s0) "too short" } %0: i32 = load x[4])",
           R"(check (5 <= s0) active min(s1, 1) "too short" %0: i32 = load x[4])",
           "%0: i32 = load x[0] active min(s0, 1) %1: i32 = load x[0]",
           "guard (1 <= s0) { %0: i32 = load x[div(max(s1, 0), s1) - 1] }",
       }) {
    EXPECT_THAT(objections(kernel(body)), SizeIs(1)) << body;
  }
}

TEST(Prover, ChecksEachAxisOnItsOwn) {
  EXPECT_THAT(objections(kernel("stack m: f32[4, 4] %0: f32 = load m[0, 4]")),
              ElementsAre("in f, a load of m[0, 4] is outside axis 1 of [4, 4]"));
}

TEST(Prover, ACheckNamesItsPlaceInTheSourceProgram) {
  const SourceFile source = {"model.mlir", "first line\n  second line\n"};
  Program program = kernel("%0: i32 = load x[3] %1: i32 = load y[3]");
  Function& function = program.functions[0];
  function.location = {&source, 0};
  function.body[1].location = {&source, 13};
  EXPECT_THAT(objections(program),
              ElementsAre("model.mlir:1:1: in f, a load of x[3] is outside axis 0 of [s0]",
                          "model.mlir:2:3: in f, a load of y[3] is outside axis 0 of [s1]"));
}

TEST(Prover, ChecksThatALaunchPassesEnoughMemory) {
  const auto launch_with = [](std::string_view buffer) {
    return objections(
        parse(fmt::format("assume (0 <= s0) func @f {{ argument v: f32[s0, 4] }}"
                          "func @main {{ table t: {} = 0 launch @f(t) }}",
                          buffer)));
  };
  EXPECT_THAT(launch_with("f32[4*s0]"), IsEmpty());
  EXPECT_THAT(launch_with("f32[s0 + 1, 5]"), IsEmpty());
  EXPECT_THAT(launch_with("f32[s0, 3]"), ElementsAre(HasSubstr("too small")));
  EXPECT_THAT(launch_with("f16[s0, 4]"), ElementsAre(HasSubstr("too small")));
}

TEST(Prover, HoistsACheckOutOfItsLoopsAndLanes) {
  EXPECT_THAT(
      with_checks(
          "for i1 in [0, 3) { for i2 in [0, 2) { %0: i32x4 = load x[8*i1 + 4*i2 + lane] }}"),
      HasSubstr("y: i32[s1]\n  check (24 <= s0)"));
}

TEST(Prover, AHoistedCheckPassesWhenItsLoopIsEmpty) {
  EXPECT_THAT(with_checks("for i1 in [0, s0) { %0: i32 = load y[i1 + 5] }"),
              HasSubstr("\n  check (0 <= max(-s0 + s1 - 5, -s0))"));
}

TEST(Prover, KeepsACheckUnderItsCondition) {
  EXPECT_THAT(with_checks("%0: i1 = constant true"
                          " for i1 in [0, 4) { if %0 { %1: i32 = load x[i1] } }"),
              HasSubstr("if %0 {\n      check (i1 + 1 <= s0)"));
}

TEST(Prover, ChecksEachLaneOfAnIndexFromData) {
  EXPECT_THAT(with_checks("for i1 in [0, 4) { %0: i32x4 = constant 7 bind i2 = %0 within [0, 9]"
                          " %1: i32x4 = load x[i2] active 3 }"),
              HasSubstr("\n    check (i2 + 1 <= s0) lanes 4 active 3"));
}

TEST(Prover, IslSettlesWhatEliminationCannot) {
  // Twice i1 is at most s0, and 3*i1 at least s0 + 1, so s0 is not 3: a fact of the integers only.
  const Program program = kernel(
      "for i1 in [0, 9) { guard (2*i1 <= s0, s0 + 1 <= 3*i1, 3 <= s0) { %0: i32 = load x[3] } }");
  EXPECT_THAT(objections(program), IsEmpty());
}

// An index that reaches both ends of an axis, and leaves it if anything is added at `@`.
struct TightIndex {
  std::string_view kind, size, tiles, body;
};

constexpr TightIndex kTightIndices[] = {
    {"a bound that a guard simplifies", "s0", "s0*div(s1 + 15, 16)",
     "guard (1 <= s1, s1 <= 15) { %0: i32 = load x[i0 + @] }"},
    {"a divisor that a guard simplifies", "min(s0, div(63, max(s1, 1)))",
     "s2*min(s0, div(63, max(s1, 1)))",
     "guard (1 <= s1, 1 <= s2) { %0: i32 = load x[div(i0, s2) + @] }"},
    {"a size with one value", "3", "1",
     "guard (3 <= s0, s0 <= 3) { for i1 in [0, 27) { %0: i32 = load x[div(div(i1, s0), 3) + @] }}"},
    {"a common factor", "s2", "1",
     "guard (1 <= s0, s0*s1 <= s0*s2) { for i1 in [0, s1) { %0: i32 = load x[i1 + @] } }"},
    {"merged axes", "s0*s1", "2*s0 + div(3*s0 + 1, 2)",
     "guard (div(3*s0 + 1, 2) <= i0) { for i1 in [0, s1) {"
     "  %0: i32 = load x[s1*div(i0 - div(3*s0 + 1, 2), 2) + i1 + @] } }"},
    {"merged axes with a remainder", "s0*s1", "12*s0*s1",
     "%0: i32 = load x[s1*div(div(i0, s1), 12) + i0 - s1*div(i0, s1) + @]"},
    {"a scaled quotient", "6*s0", "12*div(s0*s1 + 23, 24)",
     "for i1 in [0, min(s0*s1 - 24*div(i0, 12), 24)) {"
     "  %0: i32 = load x[div(i0, 2) - 6*div(i0, 12) + 6*div(24*div(i0, 12) + i1, s1) + @] }"},
};

TEST(Prover, ProvesProductsOfSizesUpToTheLastElement) {
  for (const TightIndex& each : kTightIndices) {
    const auto shifted = [&](std::string_view shift) {
      std::string body(each.body);
      return objections(parse(fmt::format(
          "assume (0 <= s0, 0 <= s1, 0 <= s2) func @f tiles {} {{ argument x: i32[{}] {} }}",
          each.tiles, each.size, body.replace(body.find("+ @"), 3, shift))));
    };
    EXPECT_THAT(shifted(""), IsEmpty()) << each.kind;
    EXPECT_THAT(shifted("+ 1"), SizeIs(1)) << each.kind;
    EXPECT_THAT(shifted("- 1"), SizeIs(1)) << each.kind;
  }
}

// Small random Dims of s0 and i1, whose claims can be settled by trying every value.
class RandomClaims : public testing::Test {
 protected:
  static constexpr Symbol kSize = {Symbol::Size, 0};
  static constexpr Symbol kCounter = {Symbol::Loop, 1};
  static constexpr int kLargestSize = 9;

  RandomClaims() { facts_.assume_in_range(kSize, 0, kLargestSize + 1); }

  Dim random_dim(int depth) {
    if (depth == 0)
      return std::array<Dim, 3>{kSize, kCounter, int(random_() % 7) - 2}[random_() % 3];
    const Dim a = random_dim(depth - 1);
    const Dim b = random_dim(depth - 1);
    return std::array{a + b,
                      a - b,
                      a * b,
                      min(a, b),
                      max(a, b),
                      floor_div(a, 2 + random_() % 3),
                      floor_div(a, kSize + 1),
                      floor_div(a, kSize),
                      floor_div(a * b, b),
                      floor_div(a, b)}[random_() % 10];
  }

  static int64_t value(const Dim& dim, int size, int64_t counter = 0) {
    return dim.evaluate([&](Symbol symbol) { return symbol == kSize ? size : counter; });
  }
  static bool holds(const Dim& dim, int size, int counter = 0) {
    return value(dim, size, counter) >= 0;
  }

  static bool holds_throughout(const Dim& dim, int size) {
    for (int counter = 0; counter < size; ++counter) {
      if (!holds(dim, size, counter)) return false;
    }
    return true;
  }

  std::mt19937 random_{1};
  Facts facts_;
};

TEST_F(RandomClaims, NeitherProverProvesAFalsehood) {
  facts_.assume_in_range(kCounter, 0, kSize);
  int proofs = 0;
  for (int trial = 0; trial < 400; ++trial) {
    const Dim goal = random_dim(1 + trial % 3);
    if (!facts_.proves_nonnegative(goal) && !isl_proves_nonnegative(facts_, goal)) continue;
    ++proofs;
    for (int size = 0; size <= kLargestSize; ++size) {
      EXPECT_TRUE(holds_throughout(goal, size)) << to_string(goal) << " at " << size;
    }
  }
  EXPECT_GT(proofs, 100);
}

TEST_F(RandomClaims, LemmasProveNoFalsehood) {
  facts_.assume_in_range(kCounter, 0, kSize);
  int proofs = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const Dim fact = random_dim(1 + trial % 2), goal = random_dim(1 + trial % 3);
    const Facts::Scope scope(facts_);
    facts_.assume_nonnegative(fact);
    if (!lemmas_prove_nonnegative(facts_, goal)) continue;
    ++proofs;
    for (int size = 0; size <= kLargestSize; ++size) {
      EXPECT_TRUE(holds_throughout(max(goal, -fact - 1), size))
          << to_string(goal) << " given " << to_string(fact) << " at " << size;
    }
  }
  EXPECT_GT(proofs, 200);
}

TEST_F(RandomClaims, SubstitutingAndSimplifyingKeepTheValue) {
  for (int trial = 0; trial < 2000; ++trial) {
    const Dim index = random_dim(1 + trial % 3), position = random_dim(trial % 2);
    const Dim moved = facts_.simplify(index.substitute(kCounter, position));
    for (int size = 0; size <= kLargestSize; ++size) {
      EXPECT_EQ(value(moved, size), value(index, size, value(position, size)))
          << to_string(index) << " at " << to_string(position) << " and " << size;
    }
  }
}

TEST_F(RandomClaims, AHoistedCheckFailsExactlyWhenSomeIterationWould) {
  int hoisted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const Dim goal = random_dim(1 + trial % 3);
    const auto ends = for_whole_range({goal}, kCounter, 0, kSize, facts_);
    if (!ends) continue;
    ++hoisted;
    for (int size = 0; size <= kLargestSize; ++size) {
      EXPECT_EQ(std::ranges::all_of(*ends, [&](const Dim& end) { return holds(end, size); }),
                holds_throughout(goal, size))
          << to_string(goal) << " at " << size;
    }
  }
  EXPECT_GT(hoisted, 500);
}

}  // namespace
}  // namespace tenon::loops
