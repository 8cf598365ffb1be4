// Finds the line that a person would open to see where an op came from.
#pragma once

#include <mutex>
#include <string_view>

#include "support/line_index.h"

namespace tenon::codegen {

struct SourceLine {
  std::string_view path;
  unsigned line;  // 0 if unknown
};

// Any number of threads may share one.
class SourceLines {
 public:
  explicit SourceLines(bool keeps_folders) : keeps_folders_(keeps_folders) {}

  // It is in the program, if that is a text file, and otherwise in the code that made the program.
  SourceLine find(const Location& location) const;

 private:
  SourceLine find_as_given(const Location& location) const;

  bool keeps_folders_;
  mutable std::mutex mutex_;
  mutable LineIndex index_;
};

}  // namespace tenon::codegen
