#include "optimize/patterns/generate_small_matrices.h"

#include <algorithm>

#include "graph/linear_algebra.h"
#include "graph/rewrite.h"
#include "plan/linear_algebra.h"
#include "runtime/abi/abi.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Only a tridiagonal system has vectors first.
Shape shape_of_matrices(const Function& function, const Op& op) {
  return function.type(op.operands.size() > 2 ? op.operands.back() : op.operands[0]).shape;
}

// A call as JAX makes it. Its matrices are column-major, so the graph has their transposes, and its
// options are letters in the order of their names. One that is malformed stays, for LAPACK to
// refuse.
class LapackCall {
 public:
  LapackCall(Rewriter& r, const Op& op, const ValueMap<int>& uses)
      : r_(r),
        op_(op),
        uses_(uses),
        shape_(shape_of_matrices(r.function(), op)),
        batch_(shape_.begin(), shape_.end() - 2) {
    for (const CustomCall::Attribute& option : op.as<CustomCall>()->attributes) {
      const auto* letter = std::get_if<int64_t>(&option);
      options_ += letter && *letter >= 'A' && *letter <= 'Z' ? static_cast<char>(*letter) : '?';
    }
  }

  Replacement generate() {
    if (calls("potrf", 1, 2, {"LU"}))
      return finish(run({LinearAlgebra::Cholesky, options_[0] == 'U'}, {matrices(0)}));
    if (calls("getrf", 1, 3, {})) return finish(run({LinearAlgebra::Lu}, {matrices(0)}));
    if (calls("geqrf", 1, 2, {})) return finish(run({LinearAlgebra::Qr}, {matrices(0)}));
    if (calls("orgqr", 2, 1, {}) && is_listed(1, 1))
      return finish(run({LinearAlgebra::Orthogonal}, {matrices(0), listed(1)}));
    if (calls("trsm", 2, 1, {"NU", "LR", "NTC", "LU"}) && is_listed(1, 2)) return solve();
    if (calls("gtsv", 4, 5, {}) && is_listed(0, 1) && is_listed(1, 1) && is_listed(2, 1))
      return only(
          3, run({LinearAlgebra::Tridiagonal}, {matrices(3), listed(0), listed(1), listed(2)}));
    if (calls("syevd", 1, 3, {"NV", "LU"}))
      return only(1, run({LinearAlgebra::Eigenvalues, options_[1] == 'U'}, {matrices(0)}));
    if (calls("gesdd", 1, 5, {"ASN"}) || calls("gesvd", 1, 5, {"ASN"})) {
      const bool is_wide = min(shape_.back(), shape_.end()[-2]) != shape_.end()[-2];
      return only(1, run({LinearAlgebra::SingularValues}, {matrices(0, is_wide)}));
    }
    return std::nullopt;
  }

 private:
  bool calls(std::string_view routine, size_t operands, size_t results,
             const std::vector<std::string_view>& choices) const {
    const char letter = r_.element(op_.operands[0]) == kF32 ? 's' : 'd';
    return op_.as<CustomCall>()->target ==
               fmt::format("{}{}{}_ffi", abi::kLapackPrefix, letter, routine) &&
           op_.operands.size() == operands && op_.results.size() == results &&
           std::ranges::equal(choices, options_, [](std::string_view allowed, char option) {
             return allowed.find(option) != std::string_view::npos;
           });
  }

  bool is_listed(size_t operand, size_t item_rank) const {
    const Shape shape = r_.shape(op_.operands[operand]);
    return shape.size() == batch_.size() + item_rank &&
           std::equal(batch_.begin(), batch_.end(), shape.begin());
  }

  // With the batch as one axis.
  Value listed(size_t operand) {
    const Shape shape = r_.shape(op_.operands[operand]);
    return r_.reshape(
        op_.operands[operand],
        join({element_count(batch_)}, Shape(shape.begin() + std::ssize(batch_), shape.end())));
  }
  Value transposed(Value list) { return r_.transpose(list, {0, 2, 1}); }
  Value matrices(size_t operand, bool transposes = false) {
    return transposes ? listed(operand) : transposed(listed(operand));
  }

  // No values, if LAPACK is better.
  Values run(LinearAlgebra algebra, const Values& operands) {
    std::vector<Type> given;
    for (const Value operand : operands) given.push_back(r_.type(operand));
    const std::vector<Type> made = result_types(algebra, given);
    if (made.empty() || !plan::beats_lapack(algebra.routine, given)) return {};
    return r_.append(algebra, operands, made);
  }

  Value unlisted(Value list) {
    if (r_.type(list).rank() == 3) list = transposed(list);
    const Shape shape = r_.shape(list);
    return r_.reshape(list, join(batch_, Shape(shape.begin() + 1, shape.end())));
  }

  Replacement if_as_declared(const Values& results) const {
    const auto has_type = [&](Value made, Value declared) {
      return r_.type(made) == r_.type(declared);
    };
    return std::ranges::equal(results, op_.results, has_type) ? Replacement(results) : std::nullopt;
  }

  Replacement finish(Values lists) {
    for (Value& list : lists) list = unlisted(list);
    return if_as_declared(lists);
  }

  // x a = b is a' x' = b'.
  Replacement solve() {
    const bool is_on_right = options_[1] == 'R', transposes = (options_[2] != 'N') != is_on_right;
    Values x = run({LinearAlgebra::Solve, (options_[3] == 'U') != transposes, options_[0] == 'U'},
                   {matrices(0, transposes), matrices(1, is_on_right)});
    if (is_on_right && !x.empty()) x[0] = transposed(x[0]);
    return finish(x);
  }

  // For a call of which only one result and the last, its fault, are used. A routine that gives no
  // fault gives NaNs instead.
  Replacement only(size_t number, const Values& lists) {
    if (lists.empty()) return std::nullopt;
    Values results;
    for (const Value result : op_.results) {
      if (result != op_.results[number] && result != op_.results.back() && uses_[result] > 0)
        return std::nullopt;
      results.push_back(r_.splat({r_.element(result)}, r_.shape(result)));
    }
    results[number] = unlisted(lists[0]);
    if (lists.size() > 1) results.back() = unlisted(lists[1]);
    return if_as_declared(results);
  }

  Rewriter& r_;
  const Op& op_;
  const ValueMap<int>& uses_;
  const Shape shape_, batch_;
  std::string options_;
};

bool may_call_lapack(const Function& function, const Op& op) {
  const auto* call = op.as<CustomCall>();
  return call && !call->kernel && call->target.starts_with(abi::kLapackPrefix) &&
         !op.operands.empty() && shape_of_matrices(function, op).size() >= 2;
}

}  // namespace

void generate_small_matrices(Module& module) {
  for (Function& function : module.functions) {
    bool has_calls = false;
    for_each_op(function.body, [&](const Op& op) { has_calls |= may_call_lapack(function, op); });
    if (!has_calls) continue;
    const ValueMap<int> uses = count_uses(function.body);
    rewrite(function, [&](Rewriter& r, const Op& op) {
      return may_call_lapack(function, op) ? LapackCall(r, op, uses).generate() : std::nullopt;
    });
  }
}

}  // namespace tenon::optimize
