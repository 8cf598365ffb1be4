// A variable of the loop IR, whose values are Exprs.
#pragma once

#include "lower/math/expr.h"

namespace tenon::lower::math {

class Running {
 public:
  explicit Running(Expr first)
      : first_(first), variable_(first.builder().variable(first.value())) {}

  Expr get() const { return first_.with(first_.builder().read(variable_)); }
  void set(Expr x) const { first_.builder().write(variable_, x.value()); }
  void add_product(Expr a, Expr b) const { set(multiply_add(a, b, get())); }

 private:
  Expr first_;
  loops::Variable variable_;
};

}  // namespace tenon::lower::math
