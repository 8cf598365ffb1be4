#include "export/stablehlo.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "export/movement.h"
#include "export/numerical.h"
#include "reference/ports.h"
#include "reference/positions.h"
#include "support/line_index.h"

namespace tenon::exporter {
namespace {

using graph::Op;
using graph::Value;

// The other ops have the same name in both.
const std::map<ScalarOp, std::string_view> kRenamed = {
    {ScalarOp::ShiftRightZero, "shift_right_logical"},
    {ScalarOp::ShiftRightSign, "shift_right_arithmetic"},
    {ScalarOp::CountOnes, "popcnt"},
    {ScalarOp::LeadingZeros, "count_leading_zeros"},
    {ScalarOp::Bitcast, "bitcast_convert"},
    {ScalarOp::RoundEven, "round_nearest_even"},
    {ScalarOp::RoundAway, "round_nearest_afz"},
    {ScalarOp::Exp, "exponential"},
    {ScalarOp::Expm1, "exponential_minus_one"},
    {ScalarOp::Log1p, "log_plus_one"},
    {ScalarOp::Erf, "chlo.erf"},
    {ScalarOp::Sin, "sine"},
    {ScalarOp::Cos, "cosine"},
};

const std::map<ScalarOp, std::string_view> kDirections = {{ScalarOp::Equal, "EQ"},
                                                          {ScalarOp::NotEqual, "NE"},
                                                          {ScalarOp::Less, "LT"},
                                                          {ScalarOp::LessEqual, "LE"}};

class FunctionWriter {
 public:
  FunctionWriter(const graph::Module& module, const graph::Function& function,
                 const reference::Sizes& sizes, const reference::WeightSource& weights)
      : module_(module), function_(function), sizes_(sizes), weights_(weights) {}

  std::string write(std::string_view head, const graph::Values& parameters,
                    const std::vector<std::string>& annotations = {}) {
    return out_.function(head, types(parameters), annotations, [&](const Ssas& arguments) {
      define(parameters, arguments);
      return write_ops(function_.body);
    });
  }

 private:
  TensorType type(Value value) const {
    return {function_.type(value).element, sizes_(function_.type(value).shape)};
  }

  std::vector<TensorType> types(const graph::Values& values) const {
    std::vector<TensorType> all;
    for (Value value : values) all.push_back(type(value));
    return all;
  }

  Ssas uses(const graph::Values& values) const {
    Ssas all;
    for (Value value : values) all.push_back(written_.at(value));
    return all;
  }

  void define(const graph::Values& values, const Ssas& written) {
    for (size_t k = 0; k < values.size(); ++k) written_[values[k]] = written[k];
  }

  Ssas write_ops(const graph::Block& block) {
    for (const Op& op : block.ops) {
      if (op.location.file != nullptr) out_.comment(lines_.name(op.location));
      const auto write_kind = [&](const auto& kind) -> Ssas {
        return {this->write(kind, op, uses(op.operands))};
      };
      define(op.results, std::visit(write_kind, op.kind));
    }
    return uses(block.results);
  }

  Ssas write_block(const graph::Block& block, const Ssas& arguments) {
    define(block.parameters, arguments);
    return write_ops(block);
  }

  std::vector<std::string> regions(const Op& op) {
    std::vector<std::string> texts;
    for (const graph::Block& block : op.regions) {
      texts.push_back(out_.region(types(block.parameters), [&](const Ssas& arguments) {
        return write_block(block, arguments);
      }));
    }
    return texts;
  }

  // For an op whose operands, regions and results carry over as they are.
  Ssas write_alike(std::string_view name, const Op& op, std::string_view attributes = {}) {
    return out_.op(name, uses(op.operands), types(op.results), attributes, regions(op));
  }

  void bind(IndexMap& map, std::vector<graph::Start>& starts) const {
    for (Dim& index : map) index = sizes_.bind(index);
    for (graph::Start& start : starts) start.limit = sizes_(start.limit);
  }

  Ssa write(const graph::Constant& constant, const Op&, const Ssas&) {
    return out_.constant(*constant.tensor);
  }

  Ssa write(const graph::Weight& weight, const Op&, const Ssas&) {
    const graph::WeightInfo& info = module_.weights[static_cast<size_t>(weight.id)];
    return out_.constant(info.data ? *info.data : reference::to_parts(weights_(info)));
  }

  Ssa write(const graph::Iota& iota, const Op& op, const Ssas&) {
    const TensorType result = type(op.results[0]);
    return out_.convert(out_.evaluate(sizes_.bind(iota.value), result.shape), result.element);
  }

  Ssa write(const graph::Elementwise& elementwise, const Op& op, const Ssas& x) {
    const ScalarOp kind = elementwise.op;
    if (kDirections.contains(kind)) return out_.compare(kDirections.at(kind), x[0], x[1]);
    if (kind == ScalarOp::Abs && x[0].element.is_unsigned()) return x[0];
    if (kind == ScalarOp::MultiplyAdd) {
      return out_.binary("add", out_.binary("multiply", x[0], x[1]), x[2]);
    }
    if (kind == ScalarOp::CopySign) {
      const Ssa bits =
          out_.op("bitcast_convert", {out_.convert(x[1], kF64)}, TensorType{kI64, x[1].shape});
      const Ssa is_negative = out_.compare("LT", bits, out_.splat({kI64}, bits.shape));
      const Ssa magnitude = out_.op("abs", {x[0]}, x[0]);
      return out_.op("select", {is_negative, out_.op("negate", {magnitude}, x[0]), magnitude},
                     x[0]);
    }
    return write_alike(kRenamed.contains(kind) ? kRenamed.at(kind) : info(kind).name, op)[0];
  }

  Ssa write(graph::View view, const Op& op, const Ssas& x) {
    for (Dim& index : view.source) index = sizes_.bind(index);
    return write_view(out_, x[0], view.source, type(op.results[0]).shape);
  }

  Ssas write(const graph::Pad& pad, const Op& op, const Ssas& x) {
    const Extents low = sizes_(pad.low);
    Extents high = type(op.results[0]).shape;
    Extents interior = sizes_(pad.step);
    for (size_t k = 0; k < low.size(); ++k) {
      --interior[k];
      high[k] -= low[k] + x[0].shape[k] + std::max<int64_t>(x[0].shape[k] - 1, 0) * interior[k];
    }
    return write_alike(
        "pad", op,
        fmt::format("edge_padding_low = {}, edge_padding_high = {}, interior_padding = {}",
                    i64_array(low), i64_array(high), i64_array(interior)));
  }

  Ssas write(const graph::Concatenate& concatenate, const Op& op, const Ssas&) {
    return write_alike("concatenate", op, fmt::format("dimension = {} : i64", concatenate.axis));
  }

  Ssa write(graph::Gather gather, const Op& op, const Ssas& x) {
    bind(gather.source, gather.starts);
    return write_gather(out_, gather, x, type(op.results[0]).shape);
  }

  Ssas write(graph::Scatter scatter, const Op& op, const Ssas& x) {
    bind(scatter.target, scatter.starts);
    return write_scatter(out_, scatter, x, regions(op));
  }

  Ssas write(const graph::Reduce& reduce, const Op& op, const Ssas&) {
    return write_alike("reduce", op, "dimensions = " + i64_array(reduce.axes));
  }

  // As JAX writes it: a window as long as the axis, with padding on one side.
  Ssas write(const graph::Scan& scan, const Op& op, const Ssas& x) {
    Extents window(x[0].shape.size(), 1);
    window[scan.axis] = std::max<int64_t>(x[0].shape[scan.axis], 1);
    std::vector<std::string> padding;
    for (int64_t size : window) {
      padding.push_back(
          fmt::format("[{}, {}]", scan.reverse ? 0 : size - 1, scan.reverse ? size - 1 : 0));
    }
    return write_alike(
        "reduce_window", op,
        fmt::format("window_dimensions = {}, padding = dense<[{}]> : tensor<{}x2xi64>",
                    i64_array(window), fmt::join(padding, ", "), window.size()));
  }

  Ssas write(const graph::Sort& sort, const Op& op, const Ssas&) {
    return write_alike("sort", op,
                       fmt::format("dimension = {} : i64, is_stable = true", sort.axis));
  }

  Ssas write(const graph::TopK&, const Op& op, const Ssas&) {
    return write_alike("chlo.top_k", op,
                       fmt::format("k = {} : i64", type(op.results[0]).shape.back()));
  }

  Ssa write(const graph::Dot& dot, const Op& op, Ssas x) {
    const TensorType result = type(op.results[0]);
    if (x[0].element != x[1].element) {
      for (Ssa& factor : x) factor = out_.convert(factor, accumulator_type(result.element));
    }
    return out_.op(
        "dot_general", x, result,
        fmt::format("dot_dimension_numbers = #stablehlo.dot<lhs_batching_dimensions = {}, "
                    "rhs_batching_dimensions = {}, lhs_contracting_dimensions = {}, "
                    "rhs_contracting_dimensions = {}>",
                    dot.lhs_batch, dot.rhs_batch, dot.lhs_contracting, dot.rhs_contracting));
  }

  Ssa write(const graph::Fourier& fourier, const Op& op, const Ssas& x) {
    return write_fourier(out_, fourier, x, type(op.results[0]));
  }

  Ssas write(const graph::LinearAlgebra& algebra, const Op&, const Ssas& x) {
    return write_linear_algebra(out_, algebra, x);
  }

  Ssas write(const graph::Call& call, const Op& op, const Ssas&) {
    return write_alike("func.call", op,
                       fmt::format("callee = @f{}", static_cast<int>(call.callee)));
  }

  Ssas write(const graph::While&, const Op& op, const Ssas&) { return write_alike("while", op); }

  Ssas write(const graph::Case&, const Op& op, const Ssas& x) {
    std::vector<std::string> branches;
    for (const graph::Block& block : op.regions) {
      branches.push_back(out_.region(
          {}, [&](const Ssas&) { return write_block(block, Ssas(x.begin() + 1, x.end())); }));
    }
    return out_.op("case", {x[0]}, types(op.results), {}, branches);
  }

  Ssas write(const graph::Fusion&, const Op& op, const Ssas& x) {
    return write_block(op.regions[0], x);
  }
  Ssas write(const graph::Copy&, const Op&, const Ssas& x) { return x; }
  // StableHLO has no such op, and the inputs that go with the text have passed it.
  static Ssas write(const graph::Assert&, const Op&, const Ssas& x) { return {x[0]}; }
  static Ssas write(const graph::CustomCall& call, const Op& op, const Ssas&) {
    fail(op.location, "a program with a call of @{} cannot be written out", call.target);
  }
  Ssas write(const graph::Attention&, const Op&, const Ssas&) {
    TENON_BUG("attention has no StableHLO form");
  }
  static Ssas write(const graph::AttentionGradient&, const Op& op, const Ssas&) {
    fail(op.location, "a program with the gradient of attention cannot be written out");
  }
  static Ssas write(const graph::Winograd&, const Op&, const Ssas&) {
    TENON_BUG("a Winograd convolution has no StableHLO form");
  }
  static Ssas write(const graph::WinogradGradient&, const Op&, const Ssas&) {
    TENON_BUG("a Winograd gradient has no StableHLO form");
  }

  const graph::Module& module_;
  const graph::Function& function_;
  const reference::Sizes& sizes_;
  const reference::WeightSource& weights_;
  MlirText out_;
  LineIndex lines_;
  std::map<Value, Ssa> written_;
};

}  // namespace

Exported to_stablehlo(const graph::Module& module, const graph::Entry& entry,
                      const std::vector<Tensor>& inputs, const reference::WeightSource& weights) {
  const reference::Sizes sizes = reference::admit(module, entry, inputs);
  const graph::Function& main = module.function(entry.function);
  std::set<Value> used(main.body.results.begin(), main.body.results.end());
  for (const Op& op : main.body.ops) graph::for_each_use(op, [&](Value v) { used.insert(v); });

  Exported exported;
  graph::Values parameters;
  std::vector<std::string> annotations;
  for (size_t k = 0; k < inputs.size(); ++k) {
    if (!used.contains(main.body.parameters[k])) continue;
    exported.inputs.push_back(inputs[k]);
    parameters.push_back(main.body.parameters[k]);
    const auto result = entry.inputs[k].donated_to;
    annotations.push_back(result ? fmt::format(" {{tf.aliasing_output = {} : i32}}", *result) : "");
  }
  exported.text =
      FunctionWriter(module, main, sizes, weights).write("@main", parameters, annotations);
  for (size_t k = 0; k < static_cast<size_t>(entry.function); ++k) {
    const graph::Function& callee = module.functions[k];
    exported.text += "\n" + FunctionWriter(module, callee, sizes, weights)
                                .write(fmt::format("private @f{}", k), callee.body.parameters);
  }
  return exported;
}

}  // namespace tenon::exporter
