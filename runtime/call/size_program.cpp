#include "runtime/call/size_program.h"

#include <algorithm>

namespace tenon::runtime {
namespace {

using schema::SizeOp;

int64_t combine(SizeOp op, int64_t a, int64_t b) {
  if (a == kOverflowed || b == kOverflowed) return kOverflowed;
  int64_t result = 0;
  switch (op) {
    case SizeOp::Add: return __builtin_add_overflow(a, b, &result) ? kOverflowed : result;
    case SizeOp::Multiply: return __builtin_mul_overflow(a, b, &result) ? kOverflowed : result;
    case SizeOp::FloorDiv: return b < 1 ? a : a / b - (a % b < 0 ? 1 : 0);
    case SizeOp::Min: return std::min(a, b);
    default: return std::max(a, b);
  }
}

}  // namespace

bool evaluate_sizes(const schema::Function& function, std::span<const int64_t> symbols,
                    std::span<int64_t> sizes) {
  const auto& steps = *function.sizes();
  for (size_t i = 0; i < sizes.size(); ++i) {
    const schema::SizeStep& step = *steps[i];
    switch (step.op()) {
      case SizeOp::Constant: sizes[i] = step.a(); break;
      case SizeOp::Symbol: sizes[i] = symbols[step.a()]; break;
      default: sizes[i] = combine(step.op(), sizes[step.a()], sizes[step.b()]);
    }
  }
  return std::ranges::count(sizes, kOverflowed) == 0;
}

}  // namespace tenon::runtime
