// The table of graph ops. Each struct holds an op's attributes, and its comment is the op's
// meaning. `i` is a position in the result. Importers decompose everything else into these.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "support/scalar_op.h"
#include "support/shape.h"
#include "support/tensor.h"

namespace tenon::graph {

enum class FunctionId : uint32_t {};
enum class WeightId : uint32_t {};

// () -> the tensor. A splat is a View of a scalar Constant.
struct Constant {
  static constexpr std::string_view kName = "constant";
  std::shared_ptr<const Tensor> tensor;
  friend bool operator==(const Constant& a, const Constant& b) { return *a.tensor == *b.tensor; }
};

// () -> one of the module's weights.
struct Weight {
  static constexpr std::string_view kName = "weight";
  WeightId id;
  bool operator==(const Weight&) const = default;
};

// () -> result[i] = value(i), wrapped to the integer result type. Sizes become data this way too.
struct Iota {
  static constexpr std::string_view kName = "iota";
  Dim value;
  bool operator==(const Iota&) const = default;
};

// (operands of the result's shape) -> result[i] = op(operands[i]...)
struct Elementwise {
  static constexpr std::string_view kName = "elementwise";
  ScalarOp op;
  bool operator==(const Elementwise&) const = default;
};

// (x) -> result[i] = x[source(i)], which is in range. This is broadcast, transpose, reshape, slice,
// reverse and sliding window, and any chain of them.
struct View {
  static constexpr std::string_view kName = "view";
  IndexMap source;
  bool operator==(const View&) const = default;
};

// (x, scalar fill) -> result[low + j * step] = x[j], and fill elsewhere. `low` may be negative.
struct Pad {
  static constexpr std::string_view kName = "pad";
  Index low;
  Index step;
  bool operator==(const Pad&) const = default;
};

// (pieces...) -> the pieces, end to end along the axis.
struct Concatenate {
  static constexpr std::string_view kName = "concatenate";
  int axis;
  bool operator==(const Concatenate&) const = default;
};

// An integer operand that moves an access along `axis`, by 0 to `limit`. It is a scalar, or has one
// element for each element that is moved.
struct Start {
  int axis;
  Dim limit;
  bool operator==(const Start&) const = default;
};

// (x, starts...) -> result[i] = x[source(i) + starts[i]], with each start clamped to its range.
struct Gather {
  static constexpr std::string_view kName = "gather";
  IndexMap source;
  std::vector<Start> starts;
  bool operator==(const Gather&) const = default;
};

// (n tensors, n updates, starts...) -> the n tensors, after this for each position u of the
// updates, in row-major order: tensors[target(u) + starts[u]] = updates[u]. With a region, the new
// elements are region(n old elements, n updates). No two positions share a target(u) unless they
// differ on an axis that `target` ignores.
struct Scatter {
  static constexpr std::string_view kName = "scatter";
  enum OutOfRange : uint8_t { Clamp, Drop };
  IndexMap target;
  std::vector<Start> starts;
  OutOfRange out_of_range;
  bool operator==(const Scatter&) const = default;
};

// (n tensors, n scalar initial values) -> n tensors without `axes`, which are in increasing order.
// The region maps (n accumulators, n elements) to n accumulators.
struct Reduce {
  static constexpr std::string_view kName = "reduce";
  Axes axes;
  bool operator==(const Reduce&) const = default;
};

// As Reduce, but keeps every running total along the axis, each including its own element.
struct Scan {
  static constexpr std::string_view kName = "scan";
  int axis;
  bool reverse;
  bool operator==(const Scan&) const = default;
};

// (n tensors) -> the n tensors, stably sorted together along the axis. The region maps
// (a0, b0, a1, b1...) to whether a goes before b.
struct Sort {
  static constexpr std::string_view kName = "sort";
  int axis;
  bool operator==(const Sort&) const = default;
};

// (x) -> (values, i32 positions) of the largest elements along the last axis, in IEEE total order,
// largest first, and earliest first among equals. The result's shape says how many.
struct TopK {
  static constexpr std::string_view kName = "top_k";
  bool operator==(const TopK&) const = default;
};

// (lhs, rhs) -> [batch..., other lhs axes..., other rhs axes...]. Both operands, of any types, are
// converted to accumulator_type(result), which is not Bool.
struct Dot {
  static constexpr std::string_view kName = "dot";
  Axes lhs_batch, rhs_batch;
  Axes lhs_contracting, rhs_contracting;
  // The program lets each group of lhs, along the depth, be rounded to integers of so many bits.
  std::optional<int> lhs_bits;
  bool operator==(const Dot&) const = default;
};

// (q [..., queries, d], k [..., keys, d], v [..., keys, e]) -> softmax(region(q k^T)) v, of shape
// [..., queries, e]. The region scales and masks the scores elementwise, as whole tensors.
struct Attention {
  static constexpr std::string_view kName = "attention";
  bool guards_nan = false;  // a row of weights that is NaN, as when no key is visible, counts as 0
  bool operator==(const Attention&) const = default;
};

// (q [n, queries, h, d], k [n, keys, h, d], v [n, keys, h, e], g [n, queries, h, e], scalar scale,
// and perhaps bias [n, h, queries, keys]) -> the gradients of q, k and v, given the gradient g of
// softmax(scale * q k^T + bias) v for each n and h. A query whose logits are all -inf has weights
// of 0. All have one type, f32 or f64.
struct AttentionGradient {
  static constexpr std::string_view kName = "attention_gradient";
  bool operator==(const AttentionGradient&) const = default;
};

// (x [n, h, w, c], u [t + 2, t + 2, c, o]) -> the convolution [n, rows, columns, o] of x with the
// 3x3 kernel whose transform is u, a tile of t by t at a time, as winograd.h says. x covers whole
// tiles, and u whole panels, within the last of which the result may end. If u is [3, 3, c, o], it
// is the kernel itself, and t is 2.
struct Winograd {
  static constexpr std::string_view kName = "winograd";
  bool operator==(const Winograd&) const = default;
};

// (x [n, h + 2, w + 2, c], g [n, h, w, o]) -> [parts, o, 3, 3, c], whose sum over the parts is the
// gradient of a 3x3 kernel over x, given the gradient g of its result. h and w are even. The tiles
// of 2 by 2 go to the parts in order, as many to each but the last ones.
struct WinogradGradient {
  static constexpr std::string_view kName = "winograd_gradient";
  bool operator==(const WinogradGradient&) const = default;
};

// (real parts, imaginary parts, and the same of roots [n]) -> [a, n, b, 2]: the Fourier transform
// of [a, n, b] along its middle axis, not divided by n. Root j is exp(-2 pi i j / n). n is a
// constant with small factors, as fourier.h says, and all have one type, f32 or f64.
struct Fourier {
  static constexpr std::string_view kName = "fourier";
  enum Kind : uint8_t {
    Forward,
    Inverse,
    FromReal,  // takes no imaginary parts, and gives the first n / 2 + 1 frequencies. n is even
    ToReal,    // the inverse of that, which gives [a, n, b]
  };
  Kind kind;
  bool operator==(const Fourier&) const = default;
};

// Works on each of a list of matrices a [count, m, n], of f32 or f64, and leaves its results as the
// LAPACK routine that is named does. r is min(m, n), and a fault [count] is i32.
struct LinearAlgebra {
  static constexpr std::string_view kName = "linear_algebra";
  enum Routine : uint8_t {
    Cholesky,        // potrf: (a) -> (a with the factor as its triangle, fault)
    Lu,              // getrf: (a) -> (both factors, i32 pivots [count, r], fault)
    Qr,              // geqrf: (a) -> (R above the reflectors, their scales [count, r])
    Orthogonal,      // orgqr: (reflectors, scales) -> the first n columns of Q
    Solve,           // trsm: (a, b [count, m, k]) -> the x of a x = b, for a's triangle
    Tridiagonal,     // gtsv: (a, three diagonals [count, m]) -> (x, fault). a is the right side
    Eigenvalues,     // syev: (a) -> [count, n] in increasing order, for a's triangle mirrored
    SingularValues,  // gesvd: (a) -> [count, n] in decreasing order, where m >= n
  };
  Routine routine;
  bool is_upper = false;  // which triangle counts
  bool is_unit = false;   // its diagonal counts as ones
  bool operator==(const LinearAlgebra&) const = default;
};

// (arguments...) -> the callee's results. Calls do not recurse.
struct Call {
  static constexpr std::string_view kName = "call";
  FunctionId callee;
  bool operator==(const Call&) const = default;
};

struct CustomKernel;

// (arguments...) -> what a kernel makes of them, or else the host function `target`. A call that
// has side effects takes and gives one more scalar, which keeps it alive and in order.
struct CustomCall {
  static constexpr std::string_view kName = "custom_call";
  using Attribute = std::variant<int64_t, double, std::string>;
  std::string target;
  std::shared_ptr<const CustomKernel> kernel;
  std::vector<Dim> sizes;             // the values of the kernel's Size symbols
  std::vector<Attribute> attributes;  // a host function gets these after the tensors
  bool has_side_effects = false;
  bool operator==(const CustomCall&) const = default;
};

// (Bool scalar, i64 scalars...) -> a Bool that means nothing, and that nothing uses. Unless the
// first operand holds, the call ends with an error: the message's pieces, with the numbers between
// them.
struct Assert {
  static constexpr std::string_view kName = "assert";
  std::vector<std::string> message;
  bool operator==(const Assert&) const = default;
};

// (initial state...) -> final state. The regions map the state to a Bool, and to the next state.
struct While {
  static constexpr std::string_view kName = "while";
  bool operator==(const While&) const = default;
};

// (i32 index, arguments...) -> the results of that region, or of the last if there is no such one.
struct Case {
  static constexpr std::string_view kName = "case";
  // Once buffers are ordered: for each result, the operand whose buffer it takes, or -1.
  std::vector<int> overwrites;
  bool operator==(const Case&) const = default;
};

// (operands...) -> the results of the region, which sees only its parameters and is one kernel.
struct Fusion {
  static constexpr std::string_view kName = "fusion";
  Shape domain;                   // what the kernel iterates over
  Axes inner;                     // the domain's axes that each reduction passes over in turn
  std::vector<IndexMap> outputs;  // for each result, the element that a point of the domain makes
  std::vector<int> overwrites;    // for each result, the operand whose buffer it takes, or -1
  bool operator==(const Fusion&) const = default;
};

// (x) -> x, in a buffer of its own, and in the result's layout. Of weights alone, it asks for a new
// weight that lies in this order.
struct Copy {
  static constexpr std::string_view kName = "copy";
  bool operator==(const Copy&) const = default;
};

using OpKind = std::variant<Constant, Weight, Iota, Elementwise, View, Pad, Concatenate, Gather,
                            Scatter, Reduce, Scan, Sort, TopK, Dot, Attention, Call, While, Case,
                            Fusion, Copy, CustomCall, Winograd, Assert, AttentionGradient,
                            WinogradGradient, Fourier, LinearAlgebra>;

}  // namespace tenon::graph
