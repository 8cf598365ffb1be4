// Makes tensors of the sequences and optionals among a model's inputs and outputs. The first tensor
// of each gets a format, whose argument is JSON: {"type": ONNX's code, "shape": [2, null] or null}.
// If the type is that of strings, it also has their table as "strings": see encoding.h.
//
//   sequence(...)           NAME.members, and NAME.sizes, which is i64[length, rank]. The members
//                           are layers, padded to the largest. Those of an output may instead lie
//                           end to end in a vector, and then -1 is the size of an axis that one
//                           lacks.
//   optional(...)           NAME, and the Bool NAME.present. Without a value, NAME means nothing.
//   optional_sequence(...)  Those of a sequence, and NAME.present.
#pragma once

#include "import/onnx/syntax.h"

namespace tenon::onnx {

// Needs: each node comes after those that it uses. Leaves: tenon.Unstack and tenon.Stack stand
// between those tensors and the sequences, and each optional has a Bool that goes where it goes.
void open_containers(syntax::Model& model);

}  // namespace tenon::onnx
