#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily loss_ops() { return {}; }

}  // namespace tenon::aten
