// A Plan holds every decision about one kernel's loops, as data: it can be printed, and compared in
// a test. Each family has a function that plans it from a description of the work and the Target.
// Emitters follow the Plan, and decide nothing.
#pragma once

#include <variant>

#include "plan/attention.h"
#include "plan/chains.h"
#include "plan/fourier.h"
#include "plan/integer_winograd.h"
#include "plan/linear_algebra.h"
#include "plan/moves.h"
#include "plan/product.h"
#include "plan/rows.h"
#include "plan/scan.h"
#include "plan/scatter.h"
#include "plan/sort.h"
#include "plan/transpose.h"
#include "plan/windows.h"
#include "plan/winograd.h"

namespace tenon::plan {

using Plan =
    std::variant<RowsPlan, ProductPlan, WindowsPlan, ChainedProductsPlan, ChainedWindowsPlan,
                 WinogradPlan, IntegerWinogradPlan, WinogradGradientPlan, FourierPlan,
                 LinearAlgebraPlan, AttentionPlan, AttentionGradientPlan, TransposePlan, ScanPlan,
                 ScatterPlan, SortPlan, ConcatenatePlan, NestPlan>;

// How many kernels carry it out, one after another: more than one, if it splits a reduction.
int phases_of(const Plan& plan);
// If each launch of a phase joins parts in pairs: how many there are. It repeats until one is left.
std::optional<Dim> paired_parts_of(const Plan& plan, int phase);

// A line for each decision, indented, as "  name: value".
std::string to_string(const Plan& plan);

}  // namespace tenon::plan
