#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily signal_ops() { return {}; }

}  // namespace tenon::aten
