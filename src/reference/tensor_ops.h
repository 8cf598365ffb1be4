// The graph ops that compute tensors from tensors. graph/ops.h states what each means.
#pragma once

#include <span>
#include <vector>

#include "graph/ops.h"
#include "reference/positions.h"
#include "reference/scalar_region.h"

namespace tenon::reference {

// What one execution of an op works on.
struct Operation {
  std::span<const Tensor* const> operands;
  std::span<Tensor> results;  // of the right types, and zero
  const Sizes& sizes;
  ScalarRegion* region;  // if the op has one
};

// elementwise.cpp
void apply(const graph::Iota& iota, const Operation& operation);
void apply(const graph::Elementwise& elementwise, const Operation& operation);

// movement.cpp
void apply(const graph::View& view, const Operation& operation);
void apply(const graph::Pad& pad, const Operation& operation);
void apply(const graph::Concatenate& concatenate, const Operation& operation);
void apply(const graph::Gather& gather, const Operation& operation);
void apply(const graph::Scatter& scatter, const Operation& operation);

// reductions.cpp
void apply(const graph::Reduce& reduce, const Operation& operation);
void apply(const graph::Scan& scan, const Operation& operation);
void apply(const graph::Sort& sort, const Operation& operation);
void apply(const graph::TopK& top_k, const Operation& operation);
void apply(const graph::AttentionGradient& gradient, const Operation& operation);

// contractions.cpp
void apply(const graph::Dot& dot, const Operation& operation);
void apply(const graph::WinogradGradient& gradient, const Operation& operation);
void apply(const graph::Winograd&, const Operation& operation);

// fourier.cpp
void apply(const graph::Fourier& fourier, const Operation& operation);

// linear_algebra.cpp
void apply(const graph::LinearAlgebra& algebra, const Operation& operation);

// The halves of Attention, before and after its region: q k^T, and softmax(scores) v.
void attention_scores(const Tensor& queries, const Tensor& keys, Tensor& scores);
void attention_average(const graph::Attention& attention, const Tensor& scores,
                       const Tensor& values, Tensor& result);

}  // namespace tenon::reference
