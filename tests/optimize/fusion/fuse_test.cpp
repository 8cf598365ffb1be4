// What is too long to write out in fuse.txt.
#include "graph/parser.h"
#include "tests/optimize/optimized.h"

namespace tenon::testing {
namespace {

TEST(Fuse, ALongChainIsCutIntoKernelsOfBoundedSize) {
  std::string text = "func @main(%0: f32[s0, 48]) {";
  for (int k = 0; k < 1000; ++k) text += fmt::format(" %{} = sin %{}", k + 1, k);
  const Optimized made(example_of(graph::parse(text + " yield %1000 }")), Passes().through("fuse"));
  EXPECT_EQ(made.count("sin"), 1000);
  EXPECT_GT(made.count("fusion"), 2);
  EXPECT_LT(made.count("fusion"), 20);
}

}  // namespace
}  // namespace tenon::testing
