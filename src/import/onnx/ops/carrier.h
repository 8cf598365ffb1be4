// Takes values across the border of a branch or a loop that runs in stages, where only tensors
// pass.
#pragma once

#include "import/onnx/node.h"
#include "import/onnx/sequence.h"

namespace tenon::onnx {

// A sequence goes as a stack, in the one form that suits every side and every step. That is found
// by trying, with a form that grows more general each time.
class Carrier {
 public:
  // Before anything of the branch or the loop is built.
  explicit Carrier(const Node& node);

  // Calls `build`, which packs and unpacks, until it gives something and has changed no form.
  Exprs settle(const std::function<std::optional<Exprs>()>& build);

  Exprs pack(const Exprs& values);
  Exprs unpack(const Exprs& tensors) const;

 private:
  struct Members {
    ElementType element;
    std::vector<std::optional<Dim>> sizes;  // those that all have, and are known outside
    bool operator==(const Members&) const = default;
  };
  struct Form {
    bool is_sequence;
    std::optional<Members> members;  // once there is one
    bool operator==(const Form&) const = default;
  };

  void admit(Form& form, const Stack& stack) const;
  Exprs tensors_of(const Members& members, const std::optional<Stack>& stack) const;

  const Node& node_;
  std::optional<Symbol> newest_outside_;
  std::vector<Form> forms_;
  bool has_packed_ = false;
};

}  // namespace tenon::onnx
