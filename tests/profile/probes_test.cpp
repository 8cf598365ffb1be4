#include "profile/probes.h"

#include <gtest/gtest.h>

#include <optional>
#include <string>

#include "driver/pipeline.h"
#include "plan/factors.h"

namespace tenon::profile {
namespace {

// No one machine can run them all.
TEST(Probes, EachRunsOnTheInstructionThatItIsNamedAfter) {
  for (const char* name :
       {"x86-64-v2", "x86-64-v3", "x86-64-v3+avxvnni", "x86-64-v4+avx512vnni+avx512bf16",
        "aarch64-linux", "aarch64-linux+dotprod", "aarch64-linux+dotprod+i8mm+bf16"}) {
    const CompileOptions options = {.targets = {name}};
    const Target target = targets_of(options)[0];
    for (const std::optional<plan::Factors>& factors :
         {plan::choose_factors(target, kU8, kI8, kI32, false),
          plan::choose_factors(target, kI16, kI16, kI32, false),
          plan::choose_factors(target, kBF16, kBF16, kF32, false),
          std::optional(plan::choose_factors_of_groups(target, unsigned_integer(4)))}) {
      if (!factors) continue;
      const std::string code =
          compile_module(word_dot_probe(target, *factors, 2).module, options, Artifact::Assembly);
      EXPECT_NE(code.find(factors->instruction), std::string::npos)
          << name << ": " << to_string(*factors);
    }
  }
}

}  // namespace
}  // namespace tenon::profile
