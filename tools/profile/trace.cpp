#include <nlohmann/json.hpp>

#include "tools/profile/report.h"

namespace tenon::tools {

std::string to_trace(const Report& report) {
  using Json = nlohmann::ordered_json;
  Json events = Json::array();
  events.push_back(
      {{"name", "process_name"}, {"ph", "M"}, {"pid", 1}, {"args", {{"name", report.function}}}});
  for (const Launch& launch : report.launches) {
    const double microseconds = launch.start * 1e6;
    const KernelTotal& kernel = report.kernels[launch.kernel];
    const Json facts = {{"source", launch.location},
                        {"peak", kernel.peak()},
                        {"of_limit", report.limits.least_seconds(kernel.work) / kernel.seconds}};
    events.push_back({{"name", kernel.name},
                      {"cat", "kernel"},
                      {"ph", "X"},
                      {"pid", 1},
                      {"tid", 1},
                      {"ts", microseconds},
                      {"dur", launch.seconds * 1e6},
                      {"args", facts}});
    events.push_back({{"name", "arena"},
                      {"ph", "C"},
                      {"pid", 1},
                      {"ts", microseconds},
                      {"args", {{"bytes", launch.arena_bytes}}}});
  }
  // Names come from users' programs, and need not be UTF-8.
  return Json{{"traceEvents", events}}.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace tenon::tools
