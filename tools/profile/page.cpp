// One HTML file with SVG charts in it. It has no script, and asks for nothing else.

#include <algorithm>
#include <cmath>
#include <map>
#include <ranges>

#include "tools/data/files.h"
#include "tools/profile/report.h"
#include "tools/runner/timing.h"

namespace tenon::tools {
namespace {

constexpr std::string_view kHead = R"(<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<style>
:root { color-scheme: light dark; --ink: #2a72c8; --line: #8884 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 62em; margin: 2em auto; padding: 0 1em }
h1, td:last-child { overflow-wrap: anywhere }
p { white-space: pre-line }
svg { width: 100%; font-size: 13px; fill: currentColor }
.grid { stroke: var(--line) }
.roof { fill: none; stroke: currentColor; stroke-width: 1.5 }
.weights { stroke-dasharray: 5 4 }
.data { fill: var(--ink); fill-opacity: .6 }
.data:hover { fill-opacity: 1 }
table { border-collapse: collapse; width: 100%; font-size: 13px; font-variant-numeric: tabular-nums }
th, td { padding: .2em .6em; border-bottom: 1px solid var(--line); text-align: left }
.figure { text-align: right; white-space: nowrap }
</style>
)";

constexpr double kLeft = 80, kRight = 880, kTop = 20;
constexpr size_t kNamedKernels = 5;
constexpr size_t kMostBars = 800;

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    const bool is_markup = std::string_view("<>&\"'").find(c) != std::string_view::npos;
    escaped += is_markup ? fmt::format("&#{};", int{c}) : std::string(1, c);
  }
  return escaped;
}

class Chart {
 public:
  Chart(double height, std::string_view across, std::string_view up) : bottom_(kTop + height) {
    svg_ = fmt::format(R"(<svg viewBox="0 0 920 {}" role="img" aria-label="{} against {}">)",
                       bottom_ + 50, up, across);
    add(R"(<text x="{}" y="{}" text-anchor="middle">{}</text>)", x(0.5), bottom_ + 42, across);
    add(R"svg(<text transform="translate(14 {}) rotate(-90)" text-anchor="middle">{}</text>)svg",
        y(0.5), up);
  }

  // From a share of an axis.
  static double x(double share) { return std::lerp(kLeft, kRight, share); }
  double y(double share) const { return std::lerp(bottom_, kTop, share); }

  template <typename... Arguments>
  void add(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    svg_ += fmt::format(format, std::forward<Arguments>(arguments)...) + "\n";
  }
  void tick_across(double share, const std::string& label) {
    add(R"(<path class="grid" d="M{0:.1f} {1}V{2}"/><text x="{0:.1f}" y="{3}" text-anchor="middle">{4}</text>)",
        x(share), kTop, bottom_, bottom_ + 18, label);
  }
  void tick_up(double share, const std::string& label) {
    add(R"(<path class="grid" d="M{1} {0:.1f}H{2}"/><text x="{3}" y="{0:.1f}" dy="4" text-anchor="end">{4}</text>)",
        y(share), kLeft, kRight, kLeft - 6, label);
  }

  std::string finish() const { return svg_ + "</svg>\n"; }

 private:
  double bottom_;
  std::string svg_;
};

// A logarithmic axis of whole powers of ten.
struct Decades {
  int first = INT32_MAX, last = INT32_MIN;

  void cover(double value) {
    first = std::min(first, static_cast<int>(std::floor(std::log10(value))));
    last = std::max(last, static_cast<int>(std::floor(std::log10(value))) + 1);
  }
  double share(double value) const { return (std::log10(value) - first) / (last - first); }
};

std::string roofline(const Report& report) {
  struct Point {
    const KernelTotal* kernel;
    double intensity, gigaflops;
  };
  const Limits& limits = report.limits;
  std::map<std::string_view, double> peaks = limits.narrow_flops;
  peaks["f32"] = limits.flops;
  const double peak = std::ranges::max(std::views::values(peaks)) / 1e9;
  Decades across, up;
  up.cover(peak);
  up.cover(limits.flops / 1e10);
  for (const double rate : {limits.weight_bytes, limits.other_bytes}) {
    for (const auto& [name, flops] : peaks) across.cover(flops / rate);
  }
  std::vector<Point> points;
  for (const KernelTotal& kernel : report.kernels) {
    const Point point = {&kernel, kernel.work.flops / kernel.work.bytes(),
                         kernel.work.flops / kernel.seconds / 1e9};
    if (!std::isnormal(point.intensity) || !std::isnormal(point.gigaflops)) continue;
    points.push_back(point);
    across.cover(point.intensity);
    up.cover(point.gigaflops);
  }

  Chart chart(380, "Operations for each byte", "GFLOP/s");
  for (int power = across.first; power <= across.last; ++power)
    chart.tick_across(across.share(std::pow(10, power)), fmt::format("{:g}", std::pow(10, power)));
  for (int power = up.first; power <= up.last; ++power)
    chart.tick_up(up.share(std::pow(10, power)), fmt::format("{:g}", std::pow(10, power)));
  const auto x = [&](double intensity) { return Chart::x(across.share(intensity)); };
  const auto y = [&](double gigaflops) { return chart.y(up.share(gigaflops)); };
  for (const auto& [style, rate] :
       {std::pair("roof", limits.other_bytes / 1e9), {"roof weights", limits.weight_bytes / 1e9}}) {
    const double start = std::max(std::pow(10, across.first), std::pow(10, up.first) / rate);
    chart.add(R"(<path class="{}" d="M{:.1f} {:.1f}L{:.1f} {:.1f}H{}"/>)", style, x(start),
              y(start * rate), x(peak / rate), y(peak), kRight);
  }
  for (const auto& [name, flops] : peaks) {
    chart.add(
        R"(<path class="roof" d="M{0:.1f} {1:.1f}H{2}"/><text x="{2}" y="{1:.1f}" dy="-4" text-anchor="end">{3}</text>)",
        x(flops / std::max(limits.weight_bytes, limits.other_bytes)), y(flops / 1e9), kRight, name);
  }
  std::vector<std::pair<double, double>> labels;
  const double total = report.seconds();
  for (const auto& [kernel, intensity, gigaflops] : points) {
    const double radius = 3 + 18 * std::sqrt(kernel->seconds / total);
    chart.add(
        R"(<circle class="data" cx="{:.1f}" cy="{:.1f}" r="{:.1f}"><title>{}: {}&#10;{}</title></circle>)",
        x(intensity), y(gigaflops), radius, escape(kernel->name),
        format_time(kernel->seconds * 1e3), escape(kernel->location));
    const std::pair label(x(intensity), y(gigaflops) + radius + 14);
    const auto is_near = [&](auto other) {
      return std::abs(other.first - label.first) < 90 && std::abs(other.second - label.second) < 16;
    };
    if (labels.size() == kNamedKernels || std::ranges::any_of(labels, is_near)) continue;
    labels.push_back(label);
    chart.add(R"(<text x="{:.1f}" y="{:.1f}" text-anchor="middle">{}</text>)", label.first,
              label.second, escape(kernel->name));
  }
  return chart.finish();
}

std::string arena(const Report& report) {
  const std::vector<Launch>& launches = report.launches;
  const double most =
      launches.empty() ? 0 : std::ranges::max(launches, {}, &Launch::arena_bytes).arena_bytes;
  if (most == 0) return "<p>This call keeps nothing there.</p>\n";
  const double end = launches.back().start + launches.back().seconds;
  Chart chart(220, "Time", "");
  for (const double share : {0.0, 0.25, 0.5, 0.75, 1.0}) {
    chart.tick_across(share, format_time(share * end * 1e3));
    chart.tick_up(share, format_bytes(static_cast<uint64_t>(share * most)));
  }
  // Launches too brief to see share a bar, which is as tall as the tallest.
  for (auto first = launches.begin(), last = first; first != launches.end(); first = last) {
    last = std::find_if(first + 1, launches.end(), [&](const Launch& next) {
      return next.start - first->start >= end / kMostBars;
    });
    const Launch& tallest = *std::ranges::max_element(first, last, {}, &Launch::arena_bytes);
    chart.add(
        R"(<path class="data" shape-rendering="crispEdges" d="M{:.1f} {}V{:.1f}H{:.1f}V{}z"><title>{}: {}&#10;{}</title></path>)",
        Chart::x(first->start / end), chart.y(0), chart.y(tallest.arena_bytes / most),
        Chart::x(last == launches.end() ? 1 : last->start / end), chart.y(0),
        escape(report.kernels[tallest.kernel].name),
        format_bytes(static_cast<uint64_t>(tallest.arena_bytes)), escape(tallest.location));
  }
  return chart.finish();
}

std::string table(const Report& report) {
  std::string html = "<table>\n";
  const char* tag = "th";
  for (const auto& row : report.table()) {
    html += "<tr>";
    for (size_t i = 0; i < row.size(); ++i)
      html += fmt::format("<{0}{1}>{2}</{0}>", tag,
                          i < kFirstTextColumn ? R"( class="figure")" : "", escape(row[i]));
    html += "</tr>\n";
    tag = "td";
  }
  return html + "</table>\n";
}

}  // namespace

std::string to_html(const Report& report) {
  return fmt::format(R"({0}<title>Profile of {1}</title>
<h1>Profile of {1}</h1>
<p>{2}</p>
<h2>Roofline</h2>
<p>A circle is a kernel, and its area follows its time. The dashed roof is for reading weights, and the solid one for other tensors. Each kind of arithmetic has a level of its own.</p>
{3}<h2>Tensors alive in the arena</h2>
{4}<h2>Kernels</h2>
{5}</html>
)",
                     kHead, escape(report.function), escape(report.summary()), roofline(report),
                     arena(report), table(report));
}

}  // namespace tenon::tools
