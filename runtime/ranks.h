// A module that runs as several processes.
#pragma once

#include "runtime/module_file.h"

namespace tenon::runtime {

// Asks the collectives' library which rank this process is. Fails unless the job has `count`.
Status find_own_rank(uint32_t count, int& rank);

}  // namespace tenon::runtime
