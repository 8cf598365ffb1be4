// Names many locations, without counting a file's lines again for each.
#pragma once

#include <unordered_map>

#include "support/diagnostics.h"

namespace tenon {

// A path as a module may hold it. One that tells where it is on its machine, being absolute or
// leaving the working folder, is cut down to the file's name. A line and a column may follow.
std::string_view without_private_folders(std::string_view path);

class LineIndex {
 public:
  struct Position {
    size_t line, column;  // from 1
  };

  // The location is in a text file.
  Position position(const Location& location);
  // The same as to_string(location), and so without private folders.
  std::string name(const Location& location);
  // With the path as it was given, for reports that go no further than the user.
  std::string full_name(const Location& location);
  // The line of the code that made the program, if that is known, and otherwise the full name.
  std::string users_name(const Location& location);

 private:
  std::unordered_map<const SourceFile*, std::vector<size_t>> line_starts_;
};

}  // namespace tenon
