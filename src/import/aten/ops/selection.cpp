#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily selection_ops() { return {}; }

}  // namespace tenon::aten
