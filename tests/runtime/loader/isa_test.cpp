// The tables of instruction sets, and caps made from them.
#include "runtime/loader/isa_cap.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

TEST(Isa, AFeatureImpliesSomethingOfItsOwnArchitecture) {
  for (const isa::Feature& feature : isa::kFeatures) {
    EXPECT_EQ(isa::closure(feature) == isa::bit(feature), feature.implies.empty()) << feature.name;
    for (const isa::Feature& other : isa::kFeatures) {
      if ((isa::closure(feature) & isa::bit(other)) == 0) continue;
      EXPECT_EQ(other.architecture, feature.architecture) << feature.name;
    }
  }
}

TEST(Isa, ALevelHasAllThatItsFeaturesImply) {
  for (const isa::Level& level : isa::kLevels) {
    for (const isa::Feature& feature : isa::kFeatures) {
      if ((level.features & isa::bit(feature)) == 0) continue;
      EXPECT_EQ(isa::closure(feature) & ~level.features, 0) << level.name << " " << feature.name;
    }
  }
}

// Which of a few features the cap allows, or why it is refused.
std::string allowed_by(const char* text) {
  IsaCap cap;
  if (Status status = cap.read(text); status.failed()) return status.message();
  std::string list;
  for (const char* feature : {"sse4.2", "avx", "avx2", "avx512f", "avxvnni"}) {
    if (cap.allows(feature)) list += std::string(list.empty() ? "" : " ") + feature;
  }
  return list;
}

class X86Cap : public testing::Test {
  void SetUp() override {
    if (tenon_cpu_architecture() != isa::kX86) GTEST_SKIP() << "this is not an x86-64";
  }
};

TEST_F(X86Cap, AllowsItsLevelAndItsSuffixes) {
  EXPECT_EQ(allowed_by("x86-64"), "");
  EXPECT_EQ(allowed_by("SSE4_2"), "sse4.2");
  EXPECT_EQ(allowed_by("x86_64-v3"), "sse4.2 avx avx2");
  EXPECT_EQ(allowed_by("avx512"), "sse4.2 avx avx2 avx512f");
  EXPECT_EQ(allowed_by("x86-64+avx"), "sse4.2 avx");
  EXPECT_EQ(allowed_by("avx2+bmi+avxvnni"), "sse4.2 avx avx2 avxvnni");
  EXPECT_EQ(allowed_by("host"), "sse4.2 avx avx2 avx512f avxvnni");
}

TEST_F(X86Cap, AWrongNameIsAnsweredWithTheRightOnes) {
  for (const char* level : {"avx3", "+avx", "aarch64-linux", "x86-64-v3 "}) {
    EXPECT_THAT(allowed_by(level), testing::HasSubstr("x86-64-v3 (or avx2), x86-64-v4")) << level;
  }
  for (const char* feature : {"avx2+", "avx2++fma", "avx2+dotprod", "host+what"}) {
    EXPECT_THAT(allowed_by(feature), testing::HasSubstr("avxvnni, avx512vnni")) << feature;
  }
  EXPECT_THAT(allowed_by("portable+avx"), testing::HasSubstr("portable code has no features"));
}

}  // namespace
}  // namespace tenon::runtime
