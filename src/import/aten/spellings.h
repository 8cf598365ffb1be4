// The many names of one op: `clip_`, `clamp.out` and `clamp` are all translated as the last.
#pragma once

#include "import/aten/node.h"

namespace tenon::aten {

using OpTable = std::map<std::string_view, const OpDefinition*, std::less<>>;

struct Spelling {
  const OpDefinition* definition;
  std::string op;  // as the table has it
  enum Writes : uint8_t { Nothing, FirstInput, Out } writes = Nothing;
};

std::optional<Spelling> find_op(const OpTable& ops, const std::string& op);

}  // namespace tenon::aten
