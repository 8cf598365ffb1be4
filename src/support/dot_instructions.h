// The instructions that multiply several narrow elements in each 32-bit lane, and add them up.
#pragma once

#include <span>
#include <string_view>

#include "support/element_type.h"

namespace tenon {

struct DotInstruction {
  std::string_view name;
  std::string_view feature;  // that brings it
  ElementType first, second, sum;
  double cost = 1;  // of a register of sums, in multiply-adds
  // Otherwise an addition follows it, and the products wait in a register.
  bool accumulates = true;
  // With 2, it multiplies two rows by two columns, two words deep.
  int rows = 1;

  // The steps of a product's depth that it wants side by side in a word.
  int interleave() const { return 32 / first.bits; }
  double cost_of_step() const { return cost / (interleave() * rows); }
  // Its operands commute.
  bool takes(ElementType a, ElementType b) const {
    return (a == first && b == second) || (a == second && b == first);
  }
};

// Of all targets.
std::span<const DotInstruction> all_dot_instructions();

}  // namespace tenon
