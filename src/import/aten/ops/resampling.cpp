#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily resampling_ops() { return {}; }

}  // namespace tenon::aten
