#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily indexing_ops() { return {}; }

}  // namespace tenon::aten
