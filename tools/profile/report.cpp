#include "tools/profile/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <ranges>

#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

std::string figure(double value, std::string_view unit = "") {
  return std::isfinite(value) ? fmt::format("{:.1f}{}", value, unit) : "-";
}

// A name from a model must not steer the terminal, or break a row.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, '?');
  return text;
}

}  // namespace

double Limits::least_seconds(const profile::Work& work) const {
  double arithmetic = work.flops / flops;
  for (const auto& [name, part] : work.narrow)
    arithmetic += part.flops / narrow_flops.at(name) - part.flops / flops;
  return std::max(work.weight_bytes / weight_bytes + work.other_bytes / other_bytes, arithmetic);
}

std::string KernelTotal::peak() const {
  if (!work.narrow.empty()) return fmt::to_string(fmt::join(std::views::keys(work.narrow), "+"));
  return std::isnan(work.flops) ? "-" : "f32";
}

double Report::seconds() const {
  double total = 0;
  for (const KernelTotal& kernel : kernels) total += kernel.seconds;
  return total;
}

std::string Report::summary() const {
  std::string peaks = fmt::format("{:.0f} GFLOP/s", limits.flops / 1e9);
  for (const auto& [name, rate] : limits.narrow_flops)
    peaks += fmt::format(", {:.0f} with {}", rate / 1e9, name);
  return fmt::format(
      "{}: {} in kernels, the median of {} calls; {} on {} thread{}\n"
      "Limits: {}; {:.0f} GB/s for the weights, and {:.0f} GB/s for other tensors",
      printable(function), format_time(seconds() * 1e3), calls, variant, threads,
      threads == 1 ? "" : "s", peaks, limits.weight_bytes / 1e9, limits.other_bytes / 1e9);
}

std::vector<std::vector<std::string>> Report::table() const {
  std::vector<std::vector<std::string>> rows = {{"Time", "Of all", "Launches", "GFLOP/s", "GB/s",
                                                 "Of limit", "Peak", "Kernel", "Result", "Source"}};
  const double total = seconds();
  for (const KernelTotal& kernel : kernels) {
    const auto& [name, location, result, launches, seconds, work] = kernel;
    rows.push_back({format_time(seconds * 1e3), figure(100 * seconds / total, "%"),
                    std::to_string(launches), figure(work.flops / seconds / 1e9),
                    figure(work.bytes() / seconds / 1e9),
                    figure(100 * limits.least_seconds(work) / seconds, "%"), kernel.peak(),
                    printable(name), result, printable(location)});
  }
  return rows;
}

std::string to_text(const Report& report) {
  const auto rows = report.table();
  std::vector<size_t> widths(rows[0].size());
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string text = report.summary() + "\n\n";
  for (const auto& row : rows) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      const std::string padding(widths[i] - row[i].size(), ' ');
      text += (i < kFirstTextColumn ? padding + row[i] : row[i] + padding) + "  ";
    }
    text += row.back() + "\n";
  }
  return text;
}

}  // namespace tenon::tools
