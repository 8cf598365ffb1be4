#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily creation_ops() { return {}; }

}  // namespace tenon::aten
