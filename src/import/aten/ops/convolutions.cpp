#include "import/aten/ops/table.h"

namespace tenon::aten {

OpFamily convolution_ops() { return {}; }

}  // namespace tenon::aten
