#include <algorithm>
#include <numeric>

#include "reference/scalar_ops.h"
#include "reference/tensor_ops.h"
#include "support/polling.h"

namespace tenon::reference {
namespace {

// The running totals of a Reduce or a Scan.
class Totals {
 public:
  explicit Totals(const Operation& operation)
      : operation_(operation), totals_(operation.results.size()) {
    const auto op = operation.region->only_op();
    const bool rounds = op == ScalarOp::Add || op == ScalarOp::Multiply;
    if (rounds && operation.results[0].element().is_float()) op_in_double_ = op;
  }

  void reset() {
    const size_t n = totals_.size();
    for (size_t k = 0; k < n; ++k) totals_[k] = operation_.operands[n + k]->at(0);
    if (op_in_double_) totals_[0] = convert(totals_[0], kF64);
  }

  void add(int64_t position) {
    count_steps();
    if (op_in_double_) {
      const Scalar operands[] = {totals_[0], convert(operation_.operands[0]->at(position), kF64)};
      totals_[0] = evaluate(*op_in_double_, operands, kF64);
      return;
    }
    const size_t n = totals_.size();
    for (size_t k = 0; k < n; ++k) {
      operation_.region->parameter(k) = totals_[k];
      operation_.region->parameter(n + k) = operation_.operands[k]->at(position);
    }
    std::ranges::copy(operation_.region->run(), totals_.begin());
  }

  void store(int64_t position) const {
    for (size_t k = 0; k < totals_.size(); ++k) {
      Tensor& result = operation_.results[k];
      result.set(position, convert(totals_[k], result.element()));
    }
  }

 private:
  const Operation& operation_;
  std::vector<Scalar> totals_;
  std::optional<ScalarOp> op_in_double_;
};

// Where each run of elements along `axes` begins.
std::vector<int64_t> run_starts(const Extents& extents, const Axes& axes) {
  return offsets_along(extents, other_axes(extents.size(), axes));
}

// A merge sort, which stays in bounds even if a program's comparator is not a strict weak order.
template <typename GoesBefore>
void stable_sort(std::vector<int64_t>& items, const GoesBefore& goes_before) {
  const size_t size = items.size();
  std::vector<int64_t> merged(size);
  for (size_t width = 1; width < size; width *= 2) {
    for (size_t begin = 0; begin < size; begin += 2 * width) {
      const auto at = [&](size_t k) { return items.begin() + std::min(begin + k * width, size); };
      std::merge(at(0), at(1), at(1), at(2), merged.begin() + begin, [&](int64_t a, int64_t b) {
        count_steps();
        return goes_before(a, b);
      });
    }
    items.swap(merged);
  }
}

// A number that orders the values of a type as IEEE's totalOrder does.
uint64_t total_order_key(Scalar x) {
  const uint64_t sign = uint64_t{1} << (x.type.bits - 1);
  if (x.type.is_signed()) return x.bits ^ sign;
  if (!x.type.is_float() || !x.type.format().is_signed) return x.bits;
  return (x.bits & sign) != 0 ? ~x.bits & (sign - 1) : x.bits | sign;
}

}  // namespace

void apply(const graph::Reduce& reduce, const Operation& operation) {
  if (operation.results[0].size() == 0) return;
  const Extents& extents = operation.operands[0]->shape();
  const std::vector<int64_t> run = offsets_along(extents, reduce.axes);
  Totals totals(operation);
  int64_t position = 0;
  for (int64_t start : run_starts(extents, reduce.axes)) {
    totals.reset();
    for (int64_t offset : run) totals.add(start + offset);
    totals.store(position++);
  }
}

void apply(const graph::Scan& scan, const Operation& operation) {
  if (operation.results[0].size() == 0) return;
  const Extents& extents = operation.operands[0]->shape();
  std::vector<int64_t> run = offsets_along(extents, {scan.axis});
  if (scan.reverse) std::ranges::reverse(run);
  Totals totals(operation);
  for (int64_t start : run_starts(extents, {scan.axis})) {
    totals.reset();
    for (int64_t offset : run) {
      totals.add(start + offset);
      totals.store(start + offset);
    }
  }
}

void apply(const graph::Sort& sort, const Operation& operation) {
  if (operation.results[0].size() == 0) return;
  const auto tensors = operation.operands;
  const std::vector<int64_t> run = offsets_along(tensors[0]->shape(), {sort.axis});
  for (int64_t start : run_starts(tensors[0]->shape(), {sort.axis})) {
    std::vector<int64_t> order = run;
    stable_sort(order, [&](int64_t a, int64_t b) {
      for (size_t k = 0; k < tensors.size(); ++k) {
        operation.region->parameter(2 * k) = tensors[k]->at(start + a);
        operation.region->parameter(2 * k + 1) = tensors[k]->at(start + b);
      }
      return operation.region->run()[0].bits != 0;
    });
    for (size_t k = 0; k < tensors.size(); ++k) {
      for (size_t i = 0; i < run.size(); ++i) {
        operation.results[k].set(start + run[i], tensors[k]->at(start + order[i]));
      }
    }
  }
}

void apply(const graph::TopK&, const Operation& operation) {
  const Tensor& x = *operation.operands[0];
  Tensor& values = operation.results[0];
  Tensor& positions = operation.results[1];
  const int64_t length = x.shape().back();
  const int64_t count = values.shape().back();
  TENON_ASSERT(count <= length);
  for (int64_t row = 0; row * count < values.size(); ++row) {
    const auto element = [&](int64_t i) { return x.at(row * length + i); };
    std::vector<int64_t> order(length);
    std::iota(order.begin(), order.end(), 0);
    stable_sort(order, [&](int64_t a, int64_t b) {
      return total_order_key(element(a)) > total_order_key(element(b));
    });
    for (int64_t i = 0; i < count; ++i) {
      values.set(row * count + i, element(order[i]));
      positions.set(row * count + i, Scalar::from_int(kI32, order[i]));
    }
  }
}

}  // namespace tenon::reference
