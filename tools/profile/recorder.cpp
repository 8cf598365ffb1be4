#include "tools/profile/recorder.h"

#include "profile/sites.h"
#include "tenon/host_function.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

constexpr size_t kMostVisits = 100'000;
constexpr int64_t kNoSite = -1;

}  // namespace

struct Recorder::Run {
  Recording recording;
  Stopwatch watch;
  int64_t site = kNoSite;
  double entered = 0;
};

Recorder::Recorder(size_t site_count) : site_count_(site_count) {
  register_function(profile::kMarkFunction, [this](int64_t site) {
    if (run_ != nullptr) pass(site);
  });
}

Recorder::~Recorder() { tenon_unregister_function(profile::kMarkFunction); }

void Recorder::pass(int64_t site) {
  auto& [recording, watch, last, entered] = *run_;
  const double now = watch.milliseconds() / 1e3;
  if (last != kNoSite) {
    recording.seconds.at(last) += now - entered;
    ++recording.launches[last];
    if (recording.visits.size() < kMostVisits) {
      recording.visits.push_back(last);
      recording.starts.back() = entered;
      recording.starts.push_back(now);
    }
  }
  last = site;
  entered = now;
}

Recording Recorder::record(Call& call) {
  call.rewind();
  Run run = {{std::vector<double>(site_count_), std::vector<size_t>(site_count_), {}, {0}}};
  run_ = &run;
  call.run();
  pass(kNoSite);
  run_ = nullptr;
  return std::move(run.recording);
}

}  // namespace tenon::tools
