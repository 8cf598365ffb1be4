#include "tests/native/all_sizes.h"

#include "tests/native/trials.h"
#include "tests/programs/generator.h"

namespace tenon::testing {
namespace {

constexpr int64_t kAwkwardSizes[] = {1, 3, 7, 17, 33};

uint64_t seed_of_current_test() {
  const std::string_view name = ::testing::UnitTest::GetInstance()->current_test_info()->name();
  uint64_t seed = 0;
  for (const char letter : name) seed = seed * 31 + letter;
  return seed;
}

// A quick run gives each program one target, in turn.
bool passes(std::span<const diff::Example> examples, uint64_t turn) {
  for (size_t k = 0; k < (is_full_run() ? targets().size() : 1); ++k) {
    const auto agrees = agrees_with_reference(examples, targets()[(turn + k) % targets().size()]);
    EXPECT_TRUE(agrees);
    if (!agrees) return false;
  }
  return true;
}

}  // namespace

void test_all_sizes(const std::function<Values(Program&)>& build) {
  uint64_t seed = seed_of_current_test();
  for (const int64_t size : kAwkwardSizes) {
    Program program(++seed, false, size);
    diff::Example example = program.finish(build(program));
    program.draw(example);
    if (!passes({&example, 1}, seed)) return;
  }

  Program program(++seed, true);
  std::vector<diff::Example> examples(2 * std::size(kAwkwardSizes), program.finish(build(program)));
  for (size_t k = 0; k < examples.size(); ++k) program.draw(examples[k], kAwkwardSizes[k / 2]);
  EXPECT_TRUE(agrees_with_reference(examples, "host"));
  if (!::testing::Test::HasFailure()) passes(examples, seed);
}

}  // namespace tenon::testing
