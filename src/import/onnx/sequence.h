// A sequence of tensors. The graph has no such type, so it is made of tensors while importing.
#pragma once

#include <optional>

#include "import/common/expr.h"

namespace tenon::onnx {

using namespace importing;

// Members of one type and rank, as the layers of a tensor.
struct Stack {
  Expr layers;
  // By axis of a member. If they differ along it, the layers are padded, and this has their sizes.
  std::vector<std::optional<Expr>> sizes;

  static Stack even(Expr layers) {
    return {layers, std::vector<std::optional<Expr>>(layers.rank() - 1)};
  }
  Dim length() const { return layers.size(0); }
};

// It has a list if its length is known while importing, and else a stack. It may have both.
struct Sequence {
  std::optional<Exprs> list;
  std::optional<Stack> stack;
  // If set, the list is only what a step of a loop appends to a sequence of its state, which
  // this tells from all others.
  const Expr* appended_to = nullptr;

  Dim length() const { return list ? Dim(list->size()) : stack->length(); }
};

}  // namespace tenon::onnx
