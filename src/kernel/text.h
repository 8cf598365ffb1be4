// Indices and expressions as a user would write them.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

// How to write what is not declared, or is to be written otherwise.
struct Spelling {
  std::map<Symbol, std::string> symbols;
  std::map<uint64_t, std::string> arrays;
  bool is_cpp = false;
};

std::string spell(const Dim& dim, const Spelling& spelling = {});
std::string spell(const std::vector<Dim>& index, const Spelling& spelling = {});
// That the Dim is at least zero.
std::string spell_condition(const Dim& condition, const Spelling& spelling = {});

// A large part that is used twice is given a name, and a line in `definitions`.
std::vector<std::string> spell(const Exprs& roots, const Spelling& spelling,
                               std::vector<std::string>& definitions);

// The sign of an infix op, or null.
const char* infix_sign(Op op);

}  // namespace tenon::kernel
