// The message of an entry check.
#pragma once

#include "graph/graph.h"

namespace tenon::graph {

// With the details in their places.
inline std::string describe(const EntryCheck& check) {
  std::string message = check.message;
  for (size_t i = 0; i < check.details.size(); ++i) {
    const std::string mark = fmt::format("{{{}}}", i);
    for (size_t at = message.find(mark); at != std::string::npos; at = message.find(mark)) {
      message.replace(at, mark.size(), tenon::to_string(check.details[i]));
    }
  }
  return message;
}

}  // namespace tenon::graph
