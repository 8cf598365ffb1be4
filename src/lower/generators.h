// One generator for each family of kernels. Each writes the whole body of `k`.
#pragma once

#include "lower/kernel.h"

namespace tenon::lower {

// Elementwise work and reductions, in any mixture: norms and softmax among them.
void generate_rows(Kernel& k);

// Pooling and depthwise convolutions. It writes nothing, and says so, if the fusion is neither.
bool try_to_generate_windows(Kernel& k);

// Nothing but a transpose of one operand. Likewise.
bool try_to_generate_transpose(Kernel& k);

// These go on to make the fusion's results from the op's.
void generate_matmul(Kernel& k, const graph::Op& dot);
void generate_winograd(Kernel& k, const graph::Op& winograd);
void generate_attention(Kernel& k, const graph::Op& attention);

// The op is the fusion's last.
void generate_attention_gradient(Kernel& k, const graph::Op& gradient);
void generate_concatenate(Kernel& k, const graph::Op& concatenate);
void generate_quantize(Kernel& k, const graph::Op& copy);
void generate_scatter(Kernel& k, const graph::Op& scatter);
void generate_winograd_gradient(Kernel& k, const graph::Op& gradient);
void generate_scan(Kernel& k, const graph::Op& scan);
void generate_sort(Kernel& k, const graph::Op& sort);
void generate_top_k(Kernel& k, const graph::Op& top_k);

}  // namespace tenon::lower
