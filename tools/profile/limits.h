// Measures the most that this machine can do, with the threads and the code that the options give.
#pragma once

#include <map>
#include <string_view>

#include "plan/factors.h"
#include "support/target.h"
#include "tools/cli/options.h"
#include "tools/profile/report.h"

namespace tenon::tools {

// The sizes decide which cache, if any, holds each kind of tensor. Each of `narrow` gets a peak.
Limits measure_limits(const Options& options, const Target& target, int threads,
                      double weight_bytes, double other_bytes,
                      const std::map<std::string_view, plan::Factors>& narrow);

}  // namespace tenon::tools
