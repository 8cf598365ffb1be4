// An fp16 model computes in f32 between its ops, as it does on ONNX Runtime's CPU provider.
//
// Every value has the type that the model declares. But an f16 result is made by rounding an f32
// one, and the next op takes that instead, so the rounding is dead unless the value is stored: as a
// result of a graph, or as the state of a loop. Weights and inputs are widened where they are used.
#pragma once

#include <unordered_set>

#include "import/onnx/knowledge.h"
#include "import/onnx/node.h"

namespace tenon::onnx {

class Precision {
 public:
  explicit Precision(const Knowledge& knowledge) : knowledge_(knowledge) {}

  // The f32 tensor that an f16 one was rounded from, or else x itself.
  Expr unrounded(Expr x) const;

  // A Cast to f16 does round, unless an op computes on its result.
  void note_cast(Expr result) { casts_.insert(result.value()); }
  bool is_computed(Expr x) const;

  // Widens the node's inputs as OpDefinition::Elements says. If it did, gives the type that the
  // node's f32 results are to be rounded to. `is_stored` says that one is a result of its graph.
  std::optional<ElementType> widen_inputs(Node& node, int elements, bool is_stored) const;

 private:
  std::optional<ElementType> narrow_type(const Node& node, int elements, bool is_stored) const;

  const Knowledge& knowledge_;
  std::unordered_set<Value> casts_;
};

}  // namespace tenon::onnx
