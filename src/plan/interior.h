// Pads, clamps, reflections and rolls differ from a plain read only near the edges of a domain.
#pragma once

#include "plan/accesses.h"

namespace tenon::plan {

// The conditions, each nonnegative, under which all accesses are plain; or none, if too few points
// would meet them. Leaves the positions as they are there.
std::vector<Dim> split_off_interior(Accesses& accesses);

}  // namespace tenon::plan
