// Random valid programs, of every op and type, whose results do not depend on the back end.
#pragma once

#include <ranges>

#include "tenon/compiler.h"
#include "tests/full_run.h"
#include "tests/programs/program.h"

namespace tenon::testing {

// Successive calls of one program, with new sizes and inputs. The seed alone decides them.
std::vector<diff::Example> random_calls(uint64_t seed, int count);

inline diff::Example random_example(uint64_t seed) { return random_calls(seed, 1)[0]; }

// Mostly the defaults.
CompileOptions random_options(uint64_t seed);

// The first `quick_count` seeds, or ten times as many in a full run, unless the environment has
// TENON_SEEDS="FIRST COUNT".
std::ranges::iota_view<uint64_t, uint64_t> chosen_seeds(uint64_t quick_count);
std::string how_to_repeat(uint64_t seed);

}  // namespace tenon::testing
