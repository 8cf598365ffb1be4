// One generator for each family of kernels. Each describes its fusion to the planner, writes the
// whole body of `k` as the plan says, and returns the plan. If that has several phases, the
// generator runs once for each.
#pragma once

#include "lower/kernel.h"
#include "plan/plan.h"

namespace tenon::lower {

// Elementwise work and reductions, in any mixture: norms and softmax among them.
plan::Plan generate_rows(Kernel& k);

// Pooling and depthwise convolutions. It writes nothing, and gives nothing, if the fusion is
// neither.
std::optional<plan::Plan> try_to_generate_windows(Kernel& k);

// A product that feeds another, or feeds windows. Likewise.
std::optional<plan::Plan> try_to_generate_chain(Kernel& k);

// Nothing but a transpose of one operand. Likewise.
std::optional<plan::Plan> try_to_generate_transpose(Kernel& k);

// These go on to make the fusion's results from the op's.
plan::Plan generate_matmul(Kernel& k, const graph::Op& dot);
plan::Plan generate_winograd(Kernel& k, const graph::Op& winograd);
plan::Plan generate_attention(Kernel& k, const graph::Op& attention);

// The op is the fusion's last.
plan::Plan generate_attention_gradient(Kernel& k, const graph::Op& gradient);
plan::Plan generate_fourier(Kernel& k, const graph::Op& fourier);
plan::Plan generate_linear_algebra(Kernel& k, const graph::Op& algebra);
plan::Plan generate_concatenate(Kernel& k, const graph::Op& concatenate);
plan::Plan generate_quantize(Kernel& k, const graph::Op& copy);
plan::Plan generate_scatter(Kernel& k, const graph::Op& scatter);
plan::Plan generate_winograd_gradient(Kernel& k, const graph::Op& gradient);
plan::Plan generate_scan(Kernel& k, const graph::Op& scan);
plan::Plan generate_sort(Kernel& k, const graph::Op& sort);

}  // namespace tenon::lower
