// Expressions to loop IR. Each integer operation is done in the narrowest width that holds either
// all of its values or all of the bits that are needed of it.
#pragma once

#include "kernel/demand.h"
#include "kernel/emit/workspace.h"

namespace tenon::kernel {

// A statement's operands, ready to be emitted any number of times.
struct NarrowedOperands {
  explicit NarrowedOperands(const Exprs& operands);

  Exprs roots;
  Demands widths;
};

// One evaluation of a statement's operands. What they share is computed once.
class ValueEmitter {
 public:
  ValueEmitter(Workspace& workspace, const NarrowedOperands& operands)
      : w_(workspace), b_(workspace.b), integers_(workspace.integers), widths_(operands.widths) {}

  Number emit(const Expr& x);
  // Gives the symbol of a Let its value.
  void bind(const Node& let);
  // Binds the Lets around a place, and gives its Load.
  const Node& locate(const Expr& place);

 private:
  Number compute(const Node& node);
  Number compute_integer(const Node& node);
  Number convert(const Node& node);
  Number shift(const Node& node);
  Number choose_lazily(const Node& select);
  void choose_in_each_lane(const Node& select, const std::vector<loops::Variable>& result);
  Number fold(const Node& fold, int number);
  Number call(const Node& node);
  loops::Value call_once(const Node& node, std::vector<loops::Value> numbers);

  // The operands in a width that holds them all exactly, and `also`.
  std::vector<Number> exactly(const Exprs& operands, const Type& also);
  Number as(const Expr& x, const Node& user);
  loops::Value truth_of(const Dim& condition);
  loops::Value wanted_lanes();

  // What is computed within is forgotten afterwards.
  void scoped(const std::function<void()>& body);
  void remember(const Node& node, std::vector<Number> numbers);

  Workspace& w_;
  loops::Builder& b_;
  IntegerBuilder& integers_;
  const Demands& widths_;
  std::unordered_map<const Node*, std::vector<Number>> known_;
  std::vector<const Node*> known_order_;
  std::optional<loops::Value> mask_;  // within a side of a select that only some lanes take
};

}  // namespace tenon::kernel
