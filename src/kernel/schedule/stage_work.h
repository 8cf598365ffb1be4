// Describes a stage to the planner, as a fusion of the graph does: a domain, and what each of its
// points reads, writes and costs. The domain is the stage's axes, and then those of its reduction.
#pragma once

#include "kernel/schedule/plan.h"
#include "plan/product.h"
#include "plan/rows.h"

namespace tenon::kernel {

class StageWork {
 public:
  struct Read {
    std::string tensor;
    Index index;
    Dim offset;  // in terms of the domain's axes
    bool is_of_stage;

    bool depends_on(Symbol axis) const;
  };

  // `sizes` has the values of any vars that are known.
  StageWork(const Plan& schedule, const StagePlan& stage, const Target& target,
            const Substitution& sizes);

  int64_t extent(Symbol axis) const;
  double points(const std::vector<Symbol>& axes) const;

  std::vector<Read> reads;  // of the reduction, if there is one
  plan::Accesses accesses;
  bool can_vectorize;

  plan::RowsProblem as_rows() const;
  // `right` is the operand that all rows share, if it can be packed.
  plan::ProductProblem as_product(plan::TileAxes axes, const Read* right) const;

 private:
  const StagePlan& stage_;
  ElementType accumulator_;
};

}  // namespace tenon::kernel
