#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily control_flow_ops() { return {}; }

}  // namespace tenon::aten
