// Names many locations, without counting a file's lines again for each.
#pragma once

#include <unordered_map>

#include "support/diagnostics.h"

namespace tenon {

class LineIndex {
 public:
  struct Position {
    size_t line, column;  // from 1
  };

  // The location is in a text file.
  Position position(const Location& location);
  // The same as to_string(location).
  std::string name(const Location& location);

 private:
  std::unordered_map<const SourceFile*, std::vector<size_t>> line_starts_;
};

}  // namespace tenon
