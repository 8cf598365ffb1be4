#include "tests/optimize/optimized.h"
#include "tests/programs/generator.h"

namespace tenon::testing {
namespace {

TEST(RandomPrograms, MeanTheSameAfterEachPassAndAsText) {
  for (const uint64_t seed : chosen_seeds(150)) {
    SCOPED_TRACE(how_to_repeat(seed));
    const Optimized checked(random_example(seed), Passes{random_options(seed)}.through());
  }
}

}  // namespace
}  // namespace tenon::testing
