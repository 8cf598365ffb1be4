// Parameters, buffers and constants. PyTorch saves each as strides over the bytes of a storage.
#pragma once

#include "import/aten/syntax.h"
#include "import/common/expr.h"

namespace tenon::aten {

// A dense tensor within the storage, of which the program's tensor is a view. The parts of complex
// numbers lie along a last axis.
struct StoredForm {
  StoredForm(const std::string& name, const syntax::TensorType& type);

  graph::Type type() const { return {element, {shape.begin(), shape.end()}}; }
  // The program's tensor, or its two parts, from one of this type.
  importing::Exprs unfold(importing::Expr stored) const;

  ElementType element;
  std::vector<int64_t> shape;
  int64_t first_byte = 0, bytes = 0;

 private:
  bool is_complex_;
  Shape unfolded_;
  IndexMap source_;
};

}  // namespace tenon::aten
