// Keeps the promise that a schedule cannot change a result.
#pragma once

#include "kernel/schedule/plan.h"

namespace tenon::kernel {

// Asks isl for two iterations that touch one element, at least one of them to write it, and that
// the stage's loops would run in the wrong order or at once. Refuses the stage unless there are
// none.
void check_dependences(const StagePlan& stage, const Plan& plan);

// Renames the symbols that an access's binders bind, for a second visit to it. `first` keeps copies
// apart.
Substitution second_visit(const std::vector<Access::Binder>& binders, uint32_t first);

// That two lists are equal, as inequalities.
std::vector<Dim> equalities(std::span<const Dim> a, std::span<const Dim> b);
// That they are equal before `position`, where a is less.
std::vector<Dim> precedes_at(std::span<const Dim> a, std::span<const Dim> b, size_t position);

}  // namespace tenon::kernel
