#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily composite_ops() { return {}; }

}  // namespace tenon::aten
