// Running totals take one pass along their axis, with neighbouring rows in the lanes of a vector.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

struct ScanPlan {
  Nest rows;
};

ScanPlan plan_scan(const Accesses& accesses, int along);

}  // namespace tenon::plan
