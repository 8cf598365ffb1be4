// Finds the keys that a comparator orders by, however its logic is spelled.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower::sorting {

// Such a float is a sign and a magnitude, and its NaNs lie beyond its infinities.
inline bool has_infinities(ElementType type) {
  return type.is_float() && type.format().non_finite == NonFinite::Ieee;
}

struct Key {
  ElementType element;
  bool descends = false;
  // Of a float: the two zeros are equal, and so are all NaNs, which are above every number.
  // Otherwise floats are in IEEE's total order.
  bool is_numeric = false;
  std::optional<size_t> operand;  // of the Sort, if the key is that as it stands
};

struct Keys {
  std::vector<Key> list;  // most significant first
  graph::Values operands;
  graph::Block formula;  // from an element of each of `operands` to the keys
};

// Gives nothing unless the first key in which two elements differ decides their order, and equal
// ones have none. A plain `<` of floats is no order where there are NaNs, and is taken as numeric.
std::optional<Keys> find_keys(const Kernel& k, const graph::Op& sort);

}  // namespace tenon::lower::sorting
