// Turns expressions into indices. An index is always a Dim; what is read from data, a Let binds.
#pragma once

#include "kernel/node.h"

namespace tenon::kernel {

// Each binding is a Let whose body is yet to come.
Expr within_bindings(const Exprs& bindings, Expr body);

// For the end of a loop.
Dim as_bound(const Expr& x, Exprs& bindings);

// For an axis of an array. Unless it is sure to be in range, it is checked when it runs.
Dim as_checked_index(const Expr& x, const Array& array, size_t axis, const Location& location,
                     Exprs& bindings);

// A formula of vars, for a shape.
Dim as_size(const Expr& x);

// The value of a Dim over declared symbols.
Expr expr_of(const Dim& dim);

Expr element_of(const ArrayRef& array, const std::shared_ptr<const Definition>& source,
                const Exprs& index, const Location& location);

}  // namespace tenon::kernel
