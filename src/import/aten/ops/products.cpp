#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily product_ops() { return {}; }

}  // namespace tenon::aten
