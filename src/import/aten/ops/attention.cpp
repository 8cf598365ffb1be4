#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily attention_ops() { return {}; }

}  // namespace tenon::aten
