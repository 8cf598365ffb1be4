// Brings a group of matrices into the lanes, runs a routine on them, and writes its results back.
#include <algorithm>

#include "lower/generators.h"
#include "lower/linear_algebra/substitution.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using graph::LinearAlgebra;

class MatrixGroup {
 public:
  MatrixGroup(Kernel& k, const graph::Op& op, LaneGroup group)
      : k_(k), op_(op), group_(std::move(group)) {}

  LaneMatrix operand(size_t number) const {
    const graph::Value list = op_.operands[number];
    LaneMatrix x = matrix_for(list);
    for_each_line(x, [&](const Dim& length, const Locate& locate) {
      read_into_lanes(
          k_, group_, length,
          [&](const Dim& item, const Dim& at) {
            return Values{k_.element(list, index_in(list, item, locate(at)))};
          },
          [&](const Dim& at, size_t) { return x.address(locate(at)[0], locate(at)[1]); });
    });
    return x;
  }

  LaneMatrix result(size_t number) const { return matrix_for(op_.results[number]); }

  // The fusion has only those of the op's results that are used.
  void write(const std::vector<LaneMatrix>& results) const {
    for (size_t number = 0; number < k_.members.results.size(); ++number) {
      const graph::Value list = k_.members.results[number];
      const LaneMatrix& x = results[std::ranges::find(op_.results, list) - op_.results.begin()];
      for_each_line(x, [&](const Dim& length, const Locate& locate) {
        write_from_lanes(
            k_, group_, length,
            [&](const Dim& at) { return x.address(locate(at)[0], locate(at)[1]); },
            [&](const Dim& item, const Dim& at, Value made) {
              k_.store(k_.result(number), index_in(list, item, locate(at)), made);
            });
      });
    }
  }

 private:
  using Locate = std::function<Index(const Dim& position)>;

  // A vector is a column, and a scalar is 1 by 1.
  LaneMatrix matrix_for(graph::Value list) const {
    Shape shape = k_.type_of(list).shape;
    shape.resize(3, 1);
    return {k_, "matrices", k_.type_of(list).element, shape[1], shape[2], group_.lanes};
  }

  Index index_in(graph::Value list, const Dim& item, const Index& within) const {
    Index index = join({item}, within);
    index.resize(k_.type_of(list).rank());
    return index;
  }

  // Short rows go end to end, which fills the vectors.
  void for_each_line(const LaneMatrix& x,
                     const std::function<void(const Dim&, const Locate&)>& body) const {
    if (group_.lanes > 1 && x.columns.constant().value_or(INT64_MAX) < 2 * int64_t{group_.lanes})
      return body(x.rows * x.columns,
                  [&](const Dim& at) { return delinearize(at, {x.rows, x.columns}); });
    k_.loop(0, x.rows,
            [&](const Dim& i) { body(x.columns, [&](const Dim& j) { return Index{i, j}; }); });
  }

  Kernel& k_;
  const graph::Op& op_;
  LaneGroup group_;
};

void run_on_matrices(const MatrixGroup& group, const LinearAlgebra& algebra,
                     const plan::LinearAlgebraPlan& plan) {
  const LaneMatrix a = group.operand(0), lower = algebra.is_upper ? a.transposed() : a;
  const int tile = plan.tile_rows;
  const auto with = [&](const std::vector<LaneMatrix>& results, const auto& routine) {
    routine(results);
    group.write(results);
  };
  switch (algebra.routine) {
    case LinearAlgebra::Cholesky:
      return with({a, group.result(1)},
                  [&](const auto& made) { factor_cholesky(lower, made[1], tile); });
    case LinearAlgebra::Lu:
      return with({a, group.result(1), group.result(2)},
                  [&](const auto& made) { factor_lu(a, made[1], made[2], tile); });
    case LinearAlgebra::Qr:
      return with({a, group.result(1)}, [&](const auto& made) { factor_qr(a, made[1], tile); });
    case LinearAlgebra::Orthogonal:
      return with({a}, [&](const auto&) { form_orthogonal(a, group.operand(1), tile); });
    case LinearAlgebra::Solve:
      return with({group.operand(1)},
                  [&](const auto& made) { substitute(a, algebra, made[0], plan); });
    case LinearAlgebra::Tridiagonal:
      return with({a, group.result(1)}, [&](const auto& made) {
        solve_tridiagonal({group.operand(1), group.operand(2), group.operand(3)}, a, made[1]);
      });
    case LinearAlgebra::Eigenvalues:
      return with({group.result(0)}, [&](const auto& made) { find_eigenvalues(lower, made[0]); });
    case LinearAlgebra::SingularValues:
      return with({group.result(0)}, [&](const auto& made) { find_singular_values(a, made[0]); });
  }
}

// The triangle is read where it lies.
void solve_block_of_columns(Kernel& k, const graph::Op& op, const plan::LinearAlgebraPlan& plan,
                            const Dim& item, const Dim& block) {
  const graph::Type& sides = k.type_of(op.operands[1]);
  const LaneMatrix x(k, "solutions", sides.element, sides.shape[1], plan.tile_columns, plan.lanes);
  const auto for_each_column =
      [&](const std::function<void(const Index& index, const Address& held)>& body) {
        k.loop(0, x.rows, [&](const Dim& i) {
          const Dim first = block * plan.tile_columns;
          for_each_vector(
              k, sides.shape[2], plan.lanes,
              [&](const Dim& column) {
                const Address held = x.address(i, floor_div(column, plan.lanes) - first);
                body({item, i, column}, {held.buffer, join(held.index, {mod(column, plan.lanes)})});
              },
              {{first, plan.tile_columns}});
        });
      };
  // What lies past the last column must not be a subnormal, which some processors are slow on.
  k.guard({(block + 1) * plan.tile_columns * plan.lanes - sides.shape[2] - 1}, [&] {
    k.loop(0, x.rows, [&](const Dim& i) {
      for (int c = 0; c < plan.tile_columns; ++c) x.set(i, c, x.number(0));
    });
  });
  for_each_column([&](const Index& index, const Address& held) {
    k.store(held, k.element(op.operands[1], index));
  });
  substitute(
      [&](const Dim& i, const Dim& j) { return Expr(k, k.element(op.operands[0], {item, i, j})); },
      *op.as<LinearAlgebra>(), x, plan);
  for_each_column(
      [&](const Index& index, const Address& held) { k.store(k.result(0), index, k.load(held)); });
}

}  // namespace

plan::Plan generate_linear_algebra(Kernel& k, const graph::Op& algebra) {
  const LinearAlgebra& form = *algebra.as<LinearAlgebra>();
  std::vector<graph::Type> operands;
  for (const graph::Value operand : algebra.operands) operands.push_back(k.type_of(operand));
  plan::LinearAlgebraPlan plan = plan::plan_linear_algebra(form.routine, operands, k.target);
  run_in_parallel(k, plan.groups, [&](const Index& group) {
    if (plan.is_by_columns) return solve_block_of_columns(k, algebra, plan, group[0], group[1]);
    run_on_matrices({k, algebra, {plan.lanes, group[0] * plan.lanes, operands[0].shape[0]}}, form,
                    plan);
  });
  return plan;
}

}  // namespace tenon::lower
