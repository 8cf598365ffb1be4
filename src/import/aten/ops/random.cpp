#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily random_ops() { return {}; }

}  // namespace tenon::aten
