// Notes the time at each mark that a profiled program passes.
#pragma once

#include <cstdint>
#include <vector>

#include "tools/runner/engine.h"

namespace tenon::tools {

struct Recording {
  std::vector<double> seconds;  // by site
  std::vector<size_t> launches;
  // Only so many visits are kept one by one. `starts` ends with the end of the last.
  std::vector<uint32_t> visits;
  std::vector<double> starts;
};

class Recorder {
 public:
  // Registers the host function, which must be there before the module is loaded.
  explicit Recorder(size_t site_count);
  Recorder(const Recorder&) = delete;
  ~Recorder();

  Recording record(Call& call);

 private:
  void pass(int64_t site);

  size_t site_count_;
  struct Run;
  Run* run_ = nullptr;
};

}  // namespace tenon::tools
