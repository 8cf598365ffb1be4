// Shows how loading or packing is getting on, on standard error.
#pragma once

#include "tenon/runtime.h"

namespace tenon::tools {

// A terminal gets one line that is rewritten. A log gets a line for each tenth, or nothing. Work
// that is over at once shows nothing either way.
class Progress {
 public:
  enum Audience : uint8_t { Terminal, TerminalOrLog };

  Progress(const char* activity, Audience audience);
  Progress(const Progress&) = delete;
  ~Progress();

  tenon_progress callback();

 private:
  void show(uint64_t done, uint64_t total);

  bool is_terminal_;
  bool is_silent_;
  const char* activity_;
  uint64_t shown_percent_ = 0;
  bool has_open_line_ = false;
};

}  // namespace tenon::tools
