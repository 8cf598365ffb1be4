#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily reduction_ops() { return {}; }

}  // namespace tenon::aten
