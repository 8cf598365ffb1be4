#include "graph/verifier.h"

#include <algorithm>

#include "graph/fourier.h"
#include "graph/linear_algebra.h"
#include "graph/printer.h"
#include "graph/stages.h"
#include "graph/syntax.h"

namespace tenon::graph {
namespace {

// Whether two sizes can be equal. Only the entry checks know if unlike polynomials are.
bool may_equal(const Dim& a, const Dim& b) {
  return a.offset() == b.offset() || !std::ranges::equal(a.terms(), b.terms());
}

bool may_equal(std::span<const Dim> a, std::span<const Dim> b) {
  return std::ranges::equal(a, b, [](const Dim& x, const Dim& y) { return may_equal(x, y); });
}

bool may_equal(const Type& a, const Type& b) {
  return a.element == b.element && may_equal(a.shape, b.shape);
}

bool are_distinct_axes(const Axes& axes, int rank) {
  return std::ranges::all_of(axes, [&](int axis) {
    return axis >= 0 && axis < rank && std::ranges::count(axes, axis) == 1;
  });
}

// Whether a Dim mentions only the module's sizes and the first `rank` axes.
bool is_in_scope(const Dim& dim, const Module& module, size_t rank) {
  return std::ranges::all_of(dim.terms(), [&](const Dim::Term& term) {
    return std::ranges::all_of(term.monomial->atoms, [&](const Atom* atom) {
      const Symbol innermost = atom->symbol;
      return innermost.kind == Symbol::Size ? innermost.index < module.size_count
                                            : innermost < axis(rank);
    });
  });
}

class FunctionVerifier {
 public:
  FunctionVerifier(const Module& module, const Function& function)
      : module_(module), function_(function), homes_(function.types.size(), kUndefined) {}

  void verify() { verify_block(function_.body); }

 private:
  using Span = std::span<const Value>;

  static constexpr int kUndefined = -1;
  static constexpr int kOutOfScope = -2;

  void require(bool holds, std::string_view rule) const {
    if (!holds) throw BrokenRule{rule, op_};
  }

  // Scopes.

  bool exists(Value value) const { return static_cast<size_t>(value) < homes_.size(); }
  int& home(Value value) { return homes_[static_cast<size_t>(value)]; }

  void define(Value value) {
    require(exists(value) && home(value) == kUndefined, "a value is defined once");
    home(value) = fusion_depth_;
    const Type& defined = type(value);
    require(!defined.element.is_complex(), "complex numbers are held as their parts");
    require(defined.layout.batch_rank + defined.layout.row_rank <= defined.rank(),
            "a layout fits its shape");
    for (const Dim& size : defined.shape) {
      require(!size.is_constant() || size.offset() >= 0, "sizes are not negative");
      verify_dim(size, 0);
    }
  }

  void use(Value value) {
    require(exists(value) && home(value) >= 0, "a value is defined before its uses");
    require(home(value) == fusion_depth_, "a fusion sees only its parameters");
  }

  void verify_block(const Block& block) {
    const Op* owner = op_;
    for (Value parameter : block.parameters) define(parameter);
    for (const Op& op : block.ops) verify_op(op);
    op_ = owner;
    for (Value result : block.results) use(result);

    for (Value parameter : block.parameters) home(parameter) = kOutOfScope;
    for (const Op& op : block.ops) {
      for (Value result : op.results) home(result) = kOutOfScope;
    }
  }

  void verify_op(const Op& op) {
    op_ = &op;
    for (Value operand : op.operands) use(operand);
    fusion_depth_ += op.is<Fusion>();
    for (const Block& region : op.regions) verify_block(region);
    fusion_depth_ -= op.is<Fusion>();
    for (Value result : op.results) define(result);
    std::visit([this](const auto& kind) { this->verify_kind(kind); }, op.kind);
  }

  // Pieces that several ops share.

  const Type& type(Value value) const { return function_.type(value); }
  const Type& operand(size_t number) const { return type(op_->operands[number]); }
  const Type& result(size_t number = 0) const { return type(op_->results[number]); }
  Span operands() const { return op_->operands; }

  void require_counts(size_t operands, size_t results, size_t regions = 0) const {
    require(op_->operands.size() == operands, "the op has the right number of operands");
    require(op_->results.size() == results, "the op has the right number of results");
    require(op_->regions.size() == regions, "the op has the right number of regions");
  }

  void verify_dim(const Dim& dim, size_t rank) const {
    require(is_in_scope(dim, module_, rank),
            "a symbol is a size of the module or an axis in scope");
  }

  void verify_map(const IndexMap& map, size_t from_rank, size_t to_rank) const {
    require(map.size() == to_rank, "an index has one entry for each axis");
    for (const Dim& entry : map) verify_dim(entry, from_rank);
  }

  void require_axis(int axis, const Type& of) const {
    require(axis >= 0 && axis < of.rank(), "the axis exists");
  }

  void require_same_element(const Type& a, const Type& b) const {
    require(a.element == b.element, "the element types match");
  }

  void require_shape(const Type& type, std::span<const Dim> shape) const {
    require(may_equal(type.shape, shape), "the shapes match");
  }

  bool is_scalar(Value value, ElementType element) const {
    return type(value).shape.empty() && type(value).element == element;
  }

  // `values` belong to this function, and `others` to `owner`.
  void require_same_types(Span values, Span others, const Function& owner) const {
    require(std::ranges::equal(values, others,
                               [&](Value a, Value b) { return may_equal(type(a), owner.type(b)); }),
            "the values handed over have the types that are expected");
  }

  void require_signature(const Block& region, Span parameters, Span results) const {
    require_same_types(region.parameters, parameters, function_);
    require_same_types(region.results, results, function_);
  }

  void verify_starts(const std::vector<Start>& starts, const Type& accessed,
                     const Shape& moved) const {
    const Span values = operands().last(starts.size());
    for (size_t k = 0; k < starts.size(); ++k) {
      require_axis(starts[k].axis, accessed);
      verify_dim(starts[k].limit, 0);
      require(type(values[k]).element.is_integer(), "a start is an integer");
      if (!type(values[k]).shape.empty()) require_shape(type(values[k]), moved);
    }
  }

  void verify_overwrites(const std::vector<int>& overwrites) const {
    require((overwrites.empty() || overwrites.size() == op_->results.size()) &&
                std::ranges::all_of(overwrites,
                                    [&](int k) { return k >= -1 && k < std::ssize(operands()); }),
            "each result overwrites one operand, or none");
  }

  void verify_scalar_region(size_t parameters, size_t results) const {
    const Block& region = op_->regions[0];
    require(region.parameters.size() == parameters && region.results.size() == results,
            "the region has the right number of parameters and results");
    for (const Op& op : region.ops) {
      require(op.is<Constant, Iota, Elementwise>() && type(op.results[0]).shape.empty(),
              "the region holds only scalar arithmetic");
    }
  }

  // The region maps (elements of the results, elements of `incoming`) to elements of the results.
  void verify_combiner(Span incoming) const {
    const size_t n = incoming.size();
    verify_scalar_region(2 * n, n);
    const Block& region = op_->regions[0];
    for (size_t k = 0; k < n; ++k) {
      require(is_scalar(region.parameters[k], result(k).element) &&
                  is_scalar(region.parameters[n + k], type(incoming[k]).element) &&
                  is_scalar(region.results[k], result(k).element),
              "the region combines scalars of the tensors' types");
    }
  }

  // Returns the number of tensors in a Reduce or a Scan.
  size_t verify_accumulation() const {
    const size_t n = op_->results.size();
    require(n > 0, "the op has a result");
    require_counts(2 * n, n, 1);
    verify_combiner(operands().first(n));
    for (size_t k = 0; k < n; ++k) {
      require_shape(operand(k), operand(0).shape);
      require(is_scalar(op_->operands[n + k], result(k).element),
              "an initial value is a scalar of its result's type");
    }
    return n;
  }

  // The ops.

  void verify_kind(const Constant& constant) const {
    require_counts(0, 1);
    require(constant.tensor != nullptr && constant.tensor->element() == result().element &&
                std::ranges::equal(constant.tensor->shape(), result().shape,
                                   [](int64_t a, const Dim& b) { return may_equal(a, b); }),
            "a constant has its tensor's type");
  }

  void verify_kind(const Weight& weight) const {
    require_counts(0, 1);
    const auto number = static_cast<size_t>(weight.id);
    require(number < module_.weights.size(), "the weight exists");
    require(may_equal(module_.weights[number].type, result()), "a weight has its declared type");
  }

  void verify_kind(const Iota& iota) const {
    require_counts(0, 1);
    require(result().element.is_integer(), "an iota is an integer");
    verify_dim(iota.value, result().rank());
  }

  void verify_kind(const Elementwise& elementwise) const {
    const int arity = info(elementwise.op).arity;
    require_counts(arity, 1);
    ElementType elements[3];
    for (int k = 0; k < arity; ++k) {
      require_shape(operand(k), result().shape);
      elements[k] = operand(k).element;
    }
    require(is_well_typed(elementwise.op, std::span(elements).first(arity), result().element),
            "the operation takes these element types");
  }

  void verify_kind(const View& view) const {
    require_counts(1, 1);
    require_same_element(operand(0), result());
    verify_map(view.source, result().rank(), operand(0).rank());
  }

  void verify_kind(const Pad& pad) const {
    require_counts(2, 1);
    require_same_element(operand(0), result());
    require(is_scalar(op_->operands[1], result().element), "the fill is a scalar");
    require(operand(0).rank() == result().rank(), "padding keeps the rank");
    verify_map(pad.low, 0, result().rank());
    verify_map(pad.step, 0, result().rank());
  }

  void verify_kind(const Concatenate& concatenate) const {
    require_counts(std::max<size_t>(operands().size(), 1), 1);
    require_axis(concatenate.axis, result());
    Dim total = 0;
    Shape expected = result().shape;
    for (Value piece : operands()) {
      require_axis(concatenate.axis, type(piece));
      require_same_element(type(piece), result());
      expected[concatenate.axis] = type(piece).shape[concatenate.axis];
      require_shape(type(piece), expected);
      total = total + expected[concatenate.axis];
    }
    require(may_equal(total, result().shape[concatenate.axis]), "the pieces fill the result");
  }

  void verify_kind(const Gather& gather) const {
    require_counts(1 + gather.starts.size(), 1);
    require_same_element(operand(0), result());
    verify_map(gather.source, result().rank(), operand(0).rank());
    verify_starts(gather.starts, operand(0), result().shape);
  }

  void verify_kind(const Scatter& scatter) const {
    const size_t n = op_->results.size();
    require(n > 0, "the op has a result");
    require_counts(2 * n + scatter.starts.size(), n, op_->regions.empty() ? 0 : 1);
    require_same_types(operands().first(n), op_->results, function_);
    for (size_t k = 0; k < n; ++k) {
      require_shape(operand(k), operand(0).shape);
      require_shape(operand(n + k), operand(n).shape);
      if (op_->regions.empty()) require_same_element(operand(n + k), operand(k));
    }
    verify_map(scatter.target, operand(n).rank(), operand(0).rank());
    verify_starts(scatter.starts, operand(0), operand(n).shape);
    if (!op_->regions.empty()) verify_combiner(operands().subspan(n, n));
  }

  void verify_kind(const Reduce& reduce) const {
    const size_t n = verify_accumulation();
    const int rank = operand(0).rank();
    require(std::ranges::is_sorted(reduce.axes) && are_distinct_axes(reduce.axes, rank),
            "the axes exist, and are in increasing order");
    const Shape kept = pick(operand(0).shape, other_axes(rank, reduce.axes));
    for (size_t k = 0; k < n; ++k) require_shape(result(k), kept);
  }

  void verify_kind(const Scan& scan) const {
    const size_t n = verify_accumulation();
    require_axis(scan.axis, operand(0));
    for (size_t k = 0; k < n; ++k) require_shape(result(k), operand(0).shape);
  }

  void verify_kind(const Sort& sort) const {
    const size_t n = op_->results.size();
    require(n > 0, "the op has a result");
    require_counts(n, n, 1);
    require_axis(sort.axis, operand(0));
    require_same_types(operands(), op_->results, function_);
    verify_scalar_region(2 * n, 1);
    const Block& region = op_->regions[0];
    require(is_scalar(region.results[0], kBool), "a comparator gives a Bool");
    for (size_t k = 0; k < 2 * n; ++k) {
      require_shape(operand(k / 2), operand(0).shape);
      require(is_scalar(region.parameters[k], operand(k / 2).element),
              "a comparator takes two scalars of each tensor");
    }
  }

  void verify_kind(const TopK&) const {
    require_counts(1, 2);
    require(operand(0).rank() > 0 && operand(0).rank() == result().rank(), "top_k keeps the rank");
    require_same_element(operand(0), result());
    require(result(1).element == kI32, "positions are i32");
    Shape expected = operand(0).shape;
    expected.back() = result().shape.back();
    require_shape(result(0), expected);
    require_shape(result(1), expected);
  }

  void verify_kind(const Dot& dot) const {
    require_counts(2, 1);
    const Shape& lhs = operand(0).shape;
    const Shape& rhs = operand(1).shape;
    const Axes lhs_used = join(dot.lhs_batch, dot.lhs_contracting);
    const Axes rhs_used = join(dot.rhs_batch, dot.rhs_contracting);
    require(are_distinct_axes(lhs_used, lhs.size()) && are_distinct_axes(rhs_used, rhs.size()),
            "the axes exist, and none is named twice");
    require(dot.lhs_batch.size() == dot.rhs_batch.size() &&
                may_equal(pick(lhs, lhs_used), pick(rhs, rhs_used)),
            "paired axes have one size");
    require(!result().element.is_bool(), "a dot is not Bool");
    require_shape(result(), join(pick(lhs, join(dot.lhs_batch, other_axes(lhs.size(), lhs_used))),
                                 pick(rhs, other_axes(rhs.size(), rhs_used))));
  }

  void verify_kind(const Attention&) const {
    require_counts(3, 1, 1);
    const int rank = result().rank();
    require(rank >= 2 && operand(0).rank() == rank && operand(1).rank() == rank,
            "attention works on matrices of one rank");
    const auto matrices = [&](const Dim& rows, const Dim& columns) {
      return join(Shape(result().shape.begin(), result().shape.end() - 2), {rows, columns});
    };
    const Dim& queries = result().shape[rank - 2];
    const Dim& keys = operand(1).shape[rank - 2];
    require_shape(operand(0), matrices(queries, operand(1).shape.back()));
    require_shape(operand(1), matrices(keys, operand(0).shape.back()));
    require_shape(operand(2), matrices(keys, result().shape.back()));

    const Block& region = op_->regions[0];
    require(region.parameters.size() == 1 && region.results.size() == 1,
            "the region maps scores to scores");
    require_shape(type(region.parameters[0]), matrices(queries, keys));
    require_shape(type(region.results[0]), matrices(queries, keys));
  }

  void verify_kind(const AttentionGradient&) const {
    const size_t count = op_->operands.size() == 6 ? 6 : 5;
    require_counts(count, 3, 0);
    const Shape &q = operand(0).shape, &v = operand(2).shape;
    require(q.size() == 4 && v.size() == 4, "attention works on batches of heads");
    const std::array<Shape, 6> shapes = {
        q,  {q[0], v[1], q[2], q[3]}, {q[0], v[1], q[2], v[3]}, {q[0], q[1], q[2], v[3]},
        {}, {q[0], q[2], q[1], v[1]}};
    const ElementType element = operand(0).element;
    require(element == kF32 || element == kF64, "it is of f32 or f64");
    for (size_t i = 0; i < count; ++i) {
      require_shape(operand(i), shapes[i]);
      if (i < 3) require_shape(result(i), shapes[i]);
      require(operand(i).element == element && result(i % 3).element == element,
              "all have one type");
    }
  }

  void verify_kind(const syntax::Is<Fourier, LinearAlgebra> auto& kind) const {
    std::vector<Type> given;
    for (const Value value : operands()) given.push_back(type(value));
    const std::vector<Type> made = result_types(kind, given);
    require(!made.empty(), "the op takes such operands");
    require_counts(given.size(), made.size());
    for (size_t i = 0; i < made.size(); ++i)
      require(may_equal(result(i), made[i]), "the results' types follow from the operands'");
  }

  void verify_kind(const Winograd&) const {
    require_counts(2, 1, 0);
    require(operand(0).rank() == 4 && operand(1).rank() == 4 && result().rank() == 4,
            "a Winograd convolution works on images");
    const Shape& made = result().shape;
    const Dim side = operand(1).shape[0];
    require(side == 3 || side == 4 || side == 6, "its tiles are 2 or 4 wide");
    const Dim tile = max(side - 2, 2);
    const auto covered = [&](const Dim& size) { return ceil_div(size, tile) * tile + 2; };
    require_shape(operand(0),
                  Shape{made[0], covered(made[1]), covered(made[2]), operand(1).shape[2]});
    const Dim outputs = ceil_div(made[3], kPanelWidth) * kPanelWidth;
    require_shape(operand(1), Shape{side, side, operand(0).shape[3], outputs});
  }

  void verify_kind(const WinogradGradient&) const {
    require_counts(2, 1, 0);
    require(operand(0).rank() == 4 && operand(1).rank() == 4 && result().rank() == 5,
            "a Winograd gradient works on images");
    const Shape& g = operand(1).shape;
    const Dim channels = operand(0).shape[3];
    require(mod(g[1], 2) == 0 && mod(g[2], 2) == 0, "its images are whole tiles");
    require_shape(operand(0), Shape{g[0], g[1] + 2, g[2] + 2, channels});
    require_shape(result(), Shape{result().shape[0], g[3], 3, 3, channels});
  }

  void verify_kind(const Call& call) const {
    require(static_cast<size_t>(call.callee) < &function_ - module_.functions.data(),
            "a callee comes before its callers");
    const Function& callee = module_.function(call.callee);
    require_counts(callee.body.parameters.size(), callee.body.results.size());
    require_same_types(operands(), callee.body.parameters, callee);
    require_same_types(op_->results, callee.body.results, callee);
  }

  void verify_kind(const CustomCall& call) const {
    require(!op_->results.empty() && op_->regions.empty(), "it has results and no regions");
    if (!call.kernel) return;
    const Entry& signature = call.kernel->signature;
    require_counts(signature.inputs.size() + call.kernel->constants.size() + call.has_side_effects,
                   signature.results.size() + call.has_side_effects);
    require(call.sizes.size() == signature.sizes.size(), "each of a kernel's sizes has a value");
  }

  void verify_kind(const Assert& assertion) const {
    require_counts(assertion.message.size(), 1);
    for (size_t i = 0; i < operands().size(); ++i) {
      require(type(operands()[i]) == Type{i == 0 ? kBool : kI64},
              "it takes a Bool and then i64 scalars");
    }
  }

  void verify_kind(const While&) const {
    require_counts(op_->results.size(), op_->results.size(), 2);
    require_same_types(operands(), op_->results, function_);
    const Block& condition = op_->regions[0];
    require_same_types(condition.parameters, operands(), function_);
    require(condition.results.size() == 1 && is_scalar(condition.results[0], kBool),
            "a condition gives one Bool");
    require_signature(op_->regions[1], operands(), operands());
  }

  void verify_kind(const Case& branches) const {
    verify_overwrites(branches.overwrites);
    require(!operands().empty() && is_scalar(operands()[0], kI32), "the index is an i32 scalar");
    require(!op_->regions.empty(), "a case has a branch");
    for (const Block& branch : op_->regions) {
      require_signature(branch, operands().subspan(1), op_->results);
    }
  }

  void verify_kind(const Fusion& fusion) const {
    require_counts(operands().size(), op_->results.size(), 1);
    require_signature(op_->regions[0], operands(), op_->results);
    for (const Dim& size : fusion.domain) verify_dim(size, 0);
    require(are_distinct_axes(fusion.inner, fusion.domain.size()), "the inner axes exist");
    require(fusion.outputs.empty() || fusion.outputs.size() == op_->results.size(),
            "each result has an output map");
    for (const IndexMap& output : fusion.outputs) {
      for (const Dim& entry : output) verify_dim(entry, fusion.domain.size());
    }
    verify_overwrites(fusion.overwrites);
  }

  void verify_kind(const Copy&) const {
    require_counts(1, 1);
    require_same_types(operands(), op_->results, function_);
  }

  const Module& module_;
  const Function& function_;
  const Op* op_ = nullptr;
  std::vector<int> homes_;  // by value: the number of fusions around its definition
  int fusion_depth_ = 0;
};

// What an entry's function takes for `ports`, or gives for them.
std::vector<Type> inner_types(const Module& module, const Entry& entry,
                              const std::vector<Port>& ports) {
  std::vector<Type> types;
  for (const Port& port : ports) {
    if (port.element.is_complex()) {
      types.push_back({port.element == kComplex64 ? kF32 : kF64, join(port.shape, {2})});
    } else {
      types.push_back({port.element, port.shape});
    }
  }
  for (int global : entry.globals) types.push_back(module.globals[global].type);
  return types;
}

void verify_entry(const Module& module, const Entry& entry) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw BrokenRule{rule};
  };
  const auto is_index = [](int number, const auto& list) {
    return number >= 0 && number < std::ssize(list);
  };

  require(static_cast<size_t>(entry.function) < module.functions.size(), "its function exists");
  for (int global : entry.globals) require(is_index(global, module.globals), "its globals exist");

  const Function& function = module.function(entry.function);
  const auto have_types = [&](const Values& values, const std::vector<Port>& ports) {
    return std::ranges::equal(values, inner_types(module, entry, ports),
                              [&](Value a, auto& b) { return may_equal(function.type(a), b); });
  };
  require(have_types(function.body.parameters, entry.inputs), "parameters match the inputs");
  require(have_types(function.body.results, entry.results), "results match their ports");

  for (const Port& input : entry.inputs) {
    if (!input.donated_to) continue;
    require(is_index(*input.donated_to, entry.results), "a donation names a result");
    const Port& result = entry.results[*input.donated_to];
    require(input.element == result.element && may_equal(input.shape, result.shape),
            "a donated input has its result's type");
  }
  for (const SizeBinding& size : entry.sizes) {
    require(size.symbol < Symbol{Symbol::Size, module.size_count}, "it binds the module's sizes");
    require(is_index(size.input, entry.inputs), "a size comes from an input");
    const Port& input = entry.inputs[size.input];
    require(size.axis ? is_index(*size.axis, input.shape)
                      : input.shape.empty() && input.element.is_integer(),
            "a size is a dimension or an integer scalar");
  }

  const auto require_sizes = [&](const std::vector<Dim>& dims) {
    for (const Dim& dim : dims) require(is_in_scope(dim, module, 0), "its symbols are sizes");
  };
  for (const Port& port : entry.inputs) require_sizes(port.shape);
  for (const Port& port : entry.results) require_sizes(port.shape);
  for (const EntryCheck& check : entry.checks)
    require_sizes(join({check.nonnegative}, check.details));
}

// A broken op may lack what the printer reads.
std::string describe_broken(const Function& function, const Op& op) {
  const auto exists = [&](Value x) { return static_cast<size_t>(x) < function.types.size(); };
  const bool is_printable = std::ranges::all_of(op.results, exists) &&
                            !(op.is<Constant>() && op.as<Constant>()->tensor == nullptr);
  return fmt::format("\n  {}  // {}", is_printable ? to_string(function, op) : op.name(),
                     to_string(op.location));
}

}  // namespace

std::optional<BrokenRule> find_broken_rule(const Module& module, const Function& function) try {
  FunctionVerifier(module, function).verify();
  return std::nullopt;
} catch (const BrokenRule& broken) {
  return broken;
}

std::optional<BrokenRule> find_broken_rule(const Module& module, const Entry& entry) try {
  verify_entry(module, entry);
  return std::nullopt;
} catch (const BrokenRule& broken) {
  return broken;
}

void verify(const Module& module) {
  for (const Function& function : module.functions) {
    if (const auto broken = find_broken_rule(module, function)) {
      TENON_BUG("invalid graph in @{}: {}{}", function.name, broken->rule,
                broken->op ? describe_broken(function, *broken->op) : "");
    }
  }
  for (const Entry& entry : module.entries) {
    if (const auto broken = find_broken_rule(module, entry))
      TENON_BUG("invalid entry \"{}\": {}", entry.name, broken->rule);
  }
  if (const auto broken = find_broken_stage_rule(module))
    TENON_BUG("invalid stages: {}", broken->rule);
}

}  // namespace tenon::graph
