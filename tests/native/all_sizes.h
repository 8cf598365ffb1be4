// Tests one kind of program over many shapes.
#pragma once

#include "tests/programs/layers.h"
#include "tests/programs/program.h"

namespace tenon::testing {

// Builds the program with each awkward size as its first, and once with symbolic sizes that then
// take each of them. Its other sizes are drawn, from a seed that the current test's name decides.
void test_all_sizes(const std::function<Values(Program&)>& build);

}  // namespace tenon::testing

// A test whose body builds a program in `p` and returns its results.
#define TEST_ALL_SIZES(suite, name)                          \
  Values build_##suite##name(Program& p);                    \
  TEST(suite, name) { test_all_sizes(build_##suite##name); } \
  Values build_##suite##name(Program& p)
