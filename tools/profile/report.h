// What `tenon profile` finds out, and the three ways in which it is shown.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "profile/work.h"

namespace tenon::tools {

// Each is a rate for one second. Bytes are read as fast as a buffer of their total size can be.
struct Limits {
  double flops, weight_bytes, other_bytes;
  std::map<std::string_view, double> narrow_flops;  // of the dot instructions that are used

  double least_seconds(const profile::Work& work) const;
};

// All that one kernel does in a call. What is not known is NaN.
struct KernelTotal {
  std::string name, location, result;  // of the place where it takes longest
  size_t launches = 0;
  double seconds = 0;
  profile::Work work;

  std::string peak() const;  // the name of what limits its products
};

struct Launch {
  size_t kernel;  // in Report::kernels
  std::string location;
  double start, seconds;
  double arena_bytes;
};

struct Report {
  std::string function, variant;
  int threads;
  size_t calls;
  Limits limits;
  std::vector<KernelTotal> kernels;  // the slowest first
  std::vector<Launch> launches;      // of one typical call

  double seconds() const;
  std::string summary() const;
  // The first row has the headings.
  std::vector<std::vector<std::string>> table() const;
};

// The columns before this one are figures, and the others are text.
inline constexpr size_t kFirstTextColumn = 6;

std::string to_text(const Report& report);
std::string to_trace(const Report& report);  // Chrome's trace events, which Perfetto opens
std::string to_html(const Report& report);

}  // namespace tenon::tools
