#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily pooling_ops() { return {}; }

}  // namespace tenon::aten
