// The ops that only torch.export leaves in a program. torch.compile decomposes them, or leaves them
// to PyTorch. Each family is the file of its name.
#pragma once

#include "import/aten/translator.h"

namespace tenon::aten {

// These, and all of op_table().
const OpTable& exported_op_table();

OpFamily composite_ops();
OpFamily control_flow_ops();
OpFamily data_size_ops();
OpFamily fourier_ops();
OpFamily layer_ops();
OpFamily number_ops();
OpFamily random_ops();
OpFamily recurrent_ops();
OpFamily view_ops();
// These take the place of op_table()'s ops of the same names, and go on to call them.
OpFamily measuring_ops();
OpFamily softmax_ops();

// Translates a node as one of op_table()'s ops, with these arguments in the place of its own.
using Arguments = std::vector<std::pair<std::string, syntax::Argument>>;
Exprs translate_as(const Node& node, std::string_view op, const Arguments& changes = {});

inline syntax::Argument integer_argument(int64_t value) {
  return {.kind = syntax::Argument::Integer, .integer = value};
}
inline syntax::Argument real_argument(double value) {
  return {.kind = syntax::Argument::Real, .real = value};
}

}  // namespace tenon::aten
