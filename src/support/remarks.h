// Each decision against a fast path is a remark, for the user who asks why a program is slow.
#pragma once

#include <set>

#include "support/line_index.h"

namespace tenon {

// While one lives, it collects its thread's remarks.
class Remarks {
 public:
  Remarks();
  Remarks(const Remarks&) = delete;
  ~Remarks();

  // In the order in which they were first made, as "PLACE: remark: WHY" and "  help: REMEDY".
  const std::string& text() const { return text_; }

 private:
  friend void remark(const Location& location, std::string_view why, std::string_view remedy);

  LineIndex lines_;
  std::string text_;
  std::set<std::string> made_;
  Remarks* outer_;
};

// `remedy` says what would take the fast path.
void remark(const Location& location, std::string_view why, std::string_view remedy);

}  // namespace tenon
