#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily norm_ops() { return {}; }

}  // namespace tenon::aten
