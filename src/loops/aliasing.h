// Checks what back ends assume about memory: LLVM is told that a kernel's buffers do not alias, and
// sibling launches run at the same time.
#pragma once

#include <span>

#include "loops/loops.h"

namespace tenon::loops {

// What lies behind an entry of a call's buffer table. Entries with different numbers do not
// overlap, unless both are read-only.
struct TableMemory {
  uint64_t number;
  bool is_read_only = false;
};

// Throws InternalError if a launch writes memory that it also reaches by another name, that one of
// its siblings touches, or that is read-only. What a function writes is found from its code.
// Needs: a table for each of the program's entries.
void verify_aliasing(const Program& program, std::span<const std::vector<TableMemory>> tables);

}  // namespace tenon::loops
