// Makes numbers of a model's strings and maps, since compiled code has nothing else. Each input and
// output that this changes gets a format, which tells callers what its numbers stand for:
//
//   strings(TABLE)  i64 positions in the table. A caller numbers other strings from its end on.
//   map(TABLE)      An input: the values of a map, in the order of its keys. Those are the input
//                   NAME.keys, as positions in the table, or as themselves if the table is null.
//   maps(KEYS)      An output: a row of values for each map.
//
// A table or a list of keys is JSON. One table serves all of a model, so strings can be moved and
// compared as they are.
#pragma once

#include "import/onnx/syntax.h"

namespace tenon::onnx {

// Needs: each node comes after those that it uses. Throws Error for an op that looks inside a
// string.
void encode_as_numbers(syntax::Model& model);

}  // namespace tenon::onnx
