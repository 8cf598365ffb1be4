// Custom calls of the user's own kernels and host functions.

#include <algorithm>

#include "graph/entry_check.h"
#include "import/common/reductions.h"
#include "import/stablehlo/translator.h"
#include "runtime/abi/abi.h"
#include "runtime/abi/integer_format.h"

namespace tenon::stablehlo {
namespace {

using graph::CustomCall;
using mlir::Attribute;

// The axes of the `number`th tensor in the order of memory. A layout lists them from minor to
// major.
Axes memory_order(const Op& op, std::string_view name, size_t number, size_t rank) {
  Axes row_major = axis_range(0, static_cast<int64_t>(rank));
  const Attribute* layouts = op.attributes.find(name);
  if (layouts == nullptr || number >= layouts->items.size() || rank < 2) return row_major;
  const Tensor* layout = layouts->items[number]->elements.get();
  Axes order;
  for (int64_t k = layout && layout->element().is_integer() ? layout->size() : 0; k-- > 0;)
    order.push_back(static_cast<int>(std::clamp<int64_t>(layout->at(k).to_int(), -1, INT32_MAX)));
  op.require(std::ranges::is_permutation(order, row_major),
             "has {} that do not list each axis once", name);
  return order;
}

bool can_cross(const Element& element) {
  return element.is(kUnquantized) && element.type.bits % 8 <= 1;
}

// Where a token stands among the tensors, it has a layout too.
std::vector<size_t> tensor_positions(const std::vector<const mlir::Value*>& values) {
  std::vector<size_t> positions;
  for (size_t i = 0; i < values.size(); ++i) {
    const size_t count = leaves(*values[i]->type).size();
    for (size_t k = 0; k < count; ++k) positions.push_back(values.size() == 1 ? k : i);
  }
  return positions;
}

// A dictionary's entries go in the order of their names.
std::vector<CustomCall::Attribute> read_attributes(const Op& op) {
  const Attribute* config = op.attributes.find("mhlo.backend_config");
  if (config == nullptr) config = op.attributes.find("backend_config");
  if (config == nullptr) return {};
  if (config->kind == Attribute::String && !config->text.empty()) return {config->text};
  std::map<std::string, const Attribute*> entries;
  for (const auto& [name, value] : config->fields.entries) entries[name] = value;
  std::vector<CustomCall::Attribute> attributes;
  for (const auto& [name, value] : entries) {
    if (value->kind == Attribute::Integer || value->kind == Attribute::Bool) {
      attributes.emplace_back(value->integer);
    } else if (value->kind == Attribute::Float) {
      attributes.emplace_back(value->real);
    } else if (value->kind == Attribute::String) {
      attributes.emplace_back(value->text);
    } else {
      op.unsupported("has the attribute {}, which is not a number or a string", name);
    }
  }
  return attributes;
}

// Takes out the operands that only give the results' shapes, and returns those shapes.
std::vector<Shape> take_shape_operands(Op& op, size_t result_count) {
  if (!op.attributes.has("indices_of_shape_operands")) return {};
  const Attribute& listed = op.attributes.get("indices_of_shape_operands", Attribute::Elements);
  std::vector<int64_t> positions;
  for (int64_t k = 0;
       listed.elements && listed.elements->element().is_integer() && k < listed.elements->size();
       ++k) {
    positions.push_back(listed.elements->at(k).to_int());
  }
  op.require(positions.size() == result_count && result_count == op.syntax.results.size() &&
                 op.operands.size() == op.syntax.operands.size(),
             "has {} shape operands for {} results", positions.size(), result_count);
  std::vector<Shape> shapes;
  for (const int64_t position : positions) {
    op.require(position >= 0 && position < std::ssize(op.operands), "has no operand {}", position);
    shapes.push_back(op.result_shape_from(position, shapes.size()));
  }
  Arrays kept;
  for (int64_t i = 0; i < std::ssize(op.operands); ++i) {
    if (std::ranges::count(positions, i) == 0) kept.push_back(op.operands[i]);
  }
  op.operands = std::move(kept);
  return shapes;
}

std::vector<graph::Type> declared_results(Op& op) {
  std::vector<const mlir::Type*> declared;
  for (const mlir::Value* result : op.syntax.results)
    declared = join(declared, leaves(*result->type));
  const std::vector<Shape> shapes = take_shape_operands(op, declared.size());
  std::vector<graph::Type> types;
  for (const mlir::Type* type : declared) {
    if (!can_cross(Element(*type))) op.unsupported("gives {}, which a custom call cannot", *type);
    types.push_back({type->element, shapes.empty() ? Shape(type->shape.begin(), type->shape.end())
                                                   : shapes[types.size()]});
  }
  return types;
}

// Ends the call unless each element fits the port's type, as the runtime does for a kernel's
// caller.
void require_format(Builder& b, const Array& x, const graph::Port& port, std::string_view kernel) {
  const runtime::IntegerFormat format(port.format);
  const int64_t bits = static_cast<int64_t>(format.bits), word_bits = port.element.bits;
  const bool has_words = bits > word_bits;
  const int64_t words = has_words ? port.shape.back().constant().value() : 1;
  if (bits == 0 || bits == words * word_bits) return;
  const auto word = [&](int64_t k) {
    if (!has_words) return x.expr();
    const Expr stored = slice(x.expr(), x.rank() - 1, k, 1);
    return format.is_signed ? stored.bitcast(kI64) : stored;
  };

  const int64_t top = (bits - 1) / word_bits, unused = (top + 1) * word_bits - bits;
  const Expr highest = word(top);
  Expr fits = ((highest << unused) >> unused) == highest;
  for (int64_t k = top + 1; k < words; ++k)
    fits = fits & (word(k) == (format.is_signed ? highest >> (word_bits - 1) : 0));
  const Value all_fit = reduce(ScalarOp::Minimum, fits, axis_range(0, x.rank())).value();
  const std::string message =
      fmt::format("an element that is passed as {} of the kernel @{} is outside the range of {}",
                  port.name, kernel, port.format);
  b.append_one(graph::Assert{{message}}, {all_fit}, {kBool});
}

// Binds the kernel's sizes to the operands', and returns the types that it then gives.
std::vector<graph::Type> instantiate(Op& op, CustomCall& call) {
  const graph::Entry& signature = call.kernel->signature;
  op.require(op.operands.size() == signature.inputs.size(),
             "has {} operands, and the kernel @{} takes {}", op.operands.size(), call.target,
             signature.inputs.size());
  for (size_t i = 0; i < op.operands.size(); ++i) {
    const graph::Port& port = signature.inputs[i];
    op.require(op.operands[i].element.type == port.element &&
                   op.operands[i].shape.size() == port.shape.size(),
               "passes {} as {} of the kernel @{}, which is {}{}", op.operands[i], port.name,
               call.target, tenon::to_string(port.element), tenon::to_string(port.shape));
  }
  for (const graph::SizeBinding& size : signature.sizes) {
    call.sizes.push_back(size.axis ? op.operands[size.input].shape[*size.axis]
                                   : op.sizes(size.input, {})[0]);
  }
  const auto bound = [&](std::vector<Dim> dims) {
    for (Dim& dim : dims) dim = dim.substitute([&](Symbol size) { return call.sizes[size.index]; });
    return dims;
  };
  for (size_t i = 0; i < op.operands.size(); ++i) {
    op.operands[i] = op.conform(op.operands[i], bound(signature.inputs[i].shape),
                                "the kernel's " + signature.inputs[i].name);
    require_format(op.builder, op.operands[i], signature.inputs[i], call.target);
  }
  for (const graph::EntryCheck& check : signature.checks) {
    Sizes::Complaint complaint = {check.message, bound(check.details)};
    const bool may_hold = op.translator.sizes().require_nonnegative(bound({check.nonnegative})[0],
                                                                    [&] { return complaint; });
    op.require(may_hold, "cannot call the kernel @{}: {}", call.target,
               graph::describe({0, complaint.message, complaint.details}));
  }
  std::vector<graph::Type> types;
  for (const graph::Port& port : signature.results)
    types.push_back({port.element, bound(port.shape)});
  return types;
}

}  // namespace

Arrays external_call(Op& op) {
  CustomCall call = {op.attributes.text("call_target_name")};
  const CallTargets& targets = op.translator.program().call_targets();
  // The library's functions fill their results, whatever operand those may replace.
  const bool is_lapack =
      call.target.starts_with(abi::kLapackPrefix) && call.target.ends_with("_ffi");
  if (!targets.contains(call.target) && !is_lapack) {
    op.unsupported(
        "@{} is not a target that Tenon offers, a registered function or a declared import; "
        "docs/stablehlo.md lists the targets",
        call.target);
  }
  if (targets.contains(call.target)) call.kernel = targets.at(call.target);
  call.has_side_effects = op.definition.name == kEffectfulCall;
  if (op.translator.frame().inlines_calls) op.unsupported("is within a region of scalars");
  const Attribute* aliases = op.attributes.find("output_operand_aliases");
  if (aliases != nullptr && !aliases->items.empty() && !is_lapack)
    op.unsupported("has output_operand_aliases");
  if (op.translator.only_verifies()) {
    Arrays results;
    for (const mlir::Value* result : op.syntax.results) {
      results = join(std::move(results), op.translator.placeholders(*result->type));
    }
    return results;
  }

  std::vector<graph::Type> types = declared_results(op);
  const std::vector<size_t> operand_positions = tensor_positions(op.syntax.operands);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Array& x = op.operands[i];
    if (!can_cross(x.element)) op.unsupported("takes {}, which a custom call cannot", x);
    x = x.map(transpose, memory_order(op, "operand_layouts", operand_positions[i], x.rank()));
    x = make_array({interleave(x)});
  }
  const std::vector<graph::Type> declared = types;
  std::vector<Axes> orders;
  for (const size_t position : tensor_positions(op.syntax.results)) {
    graph::Type& type = types[orders.size()];
    orders.push_back(memory_order(op, "result_layouts", position, type.shape.size()));
    type.shape = pick(type.shape, orders.back());
    if (type.element.is_complex()) type = {Element(type.element).part(), join(type.shape, {2})};
  }
  call.attributes = read_attributes(op);
  if (call.kernel) {
    op.require(call.attributes.empty(), "has a backend_config, which a kernel cannot take");
    types = instantiate(op, call);
  } else if (op.operands.size() + types.size() + call.attributes.size() > abi::kMostHostArguments) {
    op.unsupported("has more than {} arguments and results", abi::kMostHostArguments);
  }
  for (const graph::Type& type : types) {
    op.require(std::ranges::count(type.shape, Dim(mlir::kDynamic)) == 0,
               "has a result of unknown size, and no indices_of_shape_operands");
  }

  Values operands = all_values(op.operands);
  for (size_t i = 0; call.kernel && i < call.kernel->constants.size(); ++i) {
    operands.push_back(op.builder.constant(*call.kernel->constants[i]));
  }
  Array* effects = nullptr;
  if (call.has_side_effects) {
    effects = &op.translator.frame().state[op.translator.program().mutable_globals().size()];
    operands.push_back(effects->expr().value());
    types.push_back({kU64});
  }
  if (types.empty()) return {};
  Arrays results;
  for (const Value result : op.builder.append(std::move(call), std::move(operands), types)) {
    results.push_back(make_array({Expr(op.builder, result)}));
  }
  if (effects != nullptr) {
    *effects = results.back();
    results.pop_back();
  }
  op.require(results.size() == declared.size(), "gives {} tensors, but declares {}", results.size(),
             declared.size());
  for (size_t i = 0; i < results.size(); ++i) {
    Array& x = results[i];
    const bool is_complex = declared[i].element.is_complex();
    op.require(x.rank() == orders[i].size() + is_complex &&
                   (!is_complex ||
                    (x.shape.back() == 2 && x.element == Element(declared[i].element).part())),
               "gives {}, which does not fit its declared result", x);
    if (is_complex) x = deinterleave(x.expr(), declared[i].element);
    Axes inverse(orders[i].size());
    for (int k = 0; k < std::ssize(inverse); ++k) inverse[orders[i][k]] = k;
    x = x.map(transpose, inverse);
  }
  return results;
}

}  // namespace tenon::stablehlo
