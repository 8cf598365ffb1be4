#include "import/stablehlo/translator.h"

#include <utility>

#include "import/stablehlo/constraints/signature.h"

namespace tenon::stablehlo {
namespace {

using mlir::Operation;

// Specializing and inlining copy callees. Past this many ops, and this many for each op of the
// program, the copies are multiplying without end.
constexpr size_t kFreeOps = 1'000'000;
constexpr size_t kCopiesPerOp = 16;

// A formula can double with each op, and a count of elements with each axis.
constexpr int64_t kMaxFormulaParts = 1000;
constexpr size_t kMaxCountTerms = 4096;

void check_formulas(const Shape& shape) {
  Dim count = 1;
  for (const Dim& size : shape) {
    if (size.is_constant()) continue;
    for (const Dim::Term& term : size.terms()) {
      if (Dim(term).complexity() <= kMaxFormulaParts) continue;
      fail({}, "the formula for a size has more parts than the limit of {}", kMaxFormulaParts);
    }
    if ((count.terms().size() + 1) * (size.terms().size() + 1) > kMaxCountTerms) {
      fail({}, "the formula for the count of elements has more terms than the limit of {}",
           kMaxCountTerms);
    }
    count = count * size;
  }
}

const Operation& terminator(const mlir::Region& region) { return *region.operations.back(); }

}  // namespace

Expr Frame::add_parameter(graph::Type type) {
  return {builder, function.body.parameters.emplace_back(function.new_value(std::move(type)))};
}

Translator::Translator(const Program& program, Sizes& sizes, Frame& frame)
    : program_(program), sizes_(sizes), frame_(&frame) {}

Translator::Translator(const Program& program, Sizes& sizes, Frame& entry, graph::Module& module,
                       bool tracks_sizes)
    : program_(program),
      sizes_(sizes),
      frame_(&entry),
      module_(&module),
      tracks_sizes_(tracks_sizes) {}

void Translator::verify(const Program& program, const Operation& function) {
  Sizes sizes;
  Frame frame("", sizes.facts());
  check_function_types(function);
  Translator(program, sizes, frame).verify_region(function.regions[0]);
}

void Translator::verify_region(const mlir::Region& region) {
  for (const Operation* op : region.operations) {
    if (is_return(*op)) break;
    sizes_ = {};
    try {
      translate(*op);
    } catch (const Unsupported&) {
      if (op->name == "stablehlo.custom_call") throw;
    }
    frame_->function.body.ops.clear();
    for (const mlir::Region& inner : op->regions) verify_region(inner);
  }
}

Arrays Translator::placeholders(const mlir::Type& type) {
  Arrays arrays;
  for (const mlir::Type* leaf : leaves(type)) {
    Array& x = arrays.emplace_back(Array{Element(*leaf), {leaf->shape.begin(), leaf->shape.end()}});
    for (int i = 0; i < x.rank(); ++i) {
      if (leaf->shape[i] != mlir::kDynamic) continue;
      x.shape[i] = unknown_size();
      if (const auto limit = bound(*leaf, i)) sizes_.assume_nonnegative(*limit - x.shape[i]);
    }
    for (const graph::Type& part : part_types({x})) {
      x.parts.emplace_back(builder(), frame_->function.new_value(part));
    }
  }
  return arrays;
}

Arrays Translator::lookup(const std::vector<const mlir::Value*>& values) {
  Arrays arrays;
  for (const mlir::Value* value : values) {
    const bool is_opaque =
        only_verifies() && !(value->definition && value->definition->name == "stablehlo.constant" &&
                             values_.contains(value));
    for (Array& x : is_opaque ? placeholders(*value->type) : Arrays(values_.at(value))) {
      arrays.push_back(std::move(x));
    }
  }
  return arrays;
}

void Translator::bind(const std::vector<const mlir::Value*>& values, Arrays arrays) {
  auto next = std::make_move_iterator(arrays.begin());
  for (const mlir::Value* value : values) {
    const auto end = next + std::ssize(leaves(*value->type));
    values_[value].assign(next, end);
    next = end;
  }
}

void Translator::translate(const Operation& op) {
  const OpDefinition* definition = find_op(op);
  if (!definition) refuse_op(op);
  if (++translated_count_ > kFreeOps + kCopiesPerOp * program_.op_count()) {
    fail(op.location, "the calls of this program expand to more than {} ops", translated_count_);
  }
  if (depth_ > kMaxCallDepth) {
    fail(op.location, "calls and regions nest more than {} deep", kMaxCallDepth);
  }
  const std::vector<graph::Op>& built = builder().block().ops;
  const size_t first_new = built.size();
  bind(op.results, apply(*definition, op, lookup(op.operands), Attributes(op)));
  if (!tracks_sizes_) return;
  for (size_t i = first_new; i < built.size(); ++i) known().evaluate(built[i]);
}

Arrays Translator::apply(const OpDefinition& definition, const Operation& op, Arrays operands,
                         Attributes attributes) {
  const Location outer = std::exchange(builder().location, op.location);
  try {
    Op context(*this, op, definition, std::move(operands), attributes);
    check_signature(context);
    if (definition.traits & kDequantizes) dequantize_operands(context);
    Arrays results = conform_results(context, definition.translate(context));
    for (const Array& result : results) check_formulas(result.shape);
    builder().location = outer;
    return results;
  } catch (const Error& error) {
    if (error.has_location()) throw;
    fail(op.location, "in {}, {}", short_name(op.name), error.message());
  }
}

Arrays Translator::inline_region(const mlir::Region& region, const Arrays& arguments) {
  if (!only_verifies()) {
    bind(region.arguments, arguments);
    ++depth_;
    for (const Operation* op : region.operations) {
      if (!is_return(*op)) translate(*op);
    }
    --depth_;
  }
  return lookup(terminator(region).operands);
}

Arrays Translator::call(const Operation& function, const Arrays& arguments) {
  if (only_verifies()) {
    Arrays results;
    for (const mlir::Type* type : function_type(function).results) {
      results = join(std::move(results), placeholders(*type));
    }
    return results;
  }
  check_function_types(function);
  const bool holds_checks = comparisons_ && (program_.traits_within(function) & kCompares);
  const bool may_pass_shards = program_.partitions() > 1 && scope == Scope::Rank;
  if (frame_->inlines_calls || holds_checks || may_pass_shards)
    return inline_region(function.regions[0], arguments);

  const bool is_stateful = program_.traits_within(function) & kStateful;
  const Arrays state = is_stateful ? frame_->state : Arrays();
  std::string key = symbol_name(function);
  for (const Array& x : arguments) {
    const std::optional<Dims> elements = known().sizes(x.parts[0].value());
    key += '\0' + tenon::to_string(x.shape) + (elements ? tenon::to_string(*elements) : "");
  }
  auto found = specializations_.find(key);
  if (found == specializations_.end()) {
    found = specializations_.emplace(key, specialize(function, arguments, state)).first;
  }

  const Specialization& callee = found->second;
  const Values parts = builder().append(graph::Call{callee.id}, all_values(join(arguments, state)),
                                        part_types(callee.results));
  for (size_t i = 0; i < parts.size(); ++i) {
    if (callee.known_results[i]) known().set(parts[i], *callee.known_results[i]);
  }
  Arrays results = regroup(callee.results, exprs_of(builder(), parts));
  if (is_stateful) frame_->state.assign(results.end() - std::ssize(state), results.end());
  results.resize(results.size() - state.size());
  return results;
}

Translator::Specialization Translator::specialize(const Operation& function,
                                                  const Arrays& arguments, const Arrays& state) {
  const auto callee = std::make_unique<Frame>(symbol_name(function), sizes_.facts());
  const auto receive = [&](Arrays arrays) {
    for (Array& x : arrays) {
      for (Expr& part : x.parts) {
        const std::optional<Dims> elements = known().sizes(part.value());
        part = callee->add_parameter(builder().type(part.value()));
        if (elements) callee->known.set(part.value(), *elements);
      }
    }
    return arrays;
  };
  const Arrays parameters = receive(arguments);
  callee->state = receive(state);

  Frame* const caller = std::exchange(frame_, callee.get());
  Specialization result;
  result.results = inline_region(function.regions[0], parameters);
  result.results = join(std::move(result.results), callee->state);
  name_sizes(function);
  frame_ = caller;

  callee->function.body.results = all_values(result.results);
  for (Array& x : result.results) x.parts.clear();  // they end with the callee's builder
  for (const Value part : callee->function.body.results) {
    result.known_results.push_back(callee->known.sizes(part));
  }
  result.id = static_cast<graph::FunctionId>(module_->functions.size());
  module_->functions.push_back(std::move(callee->function));
  return result;
}

void Translator::name_sizes(const Operation& function) {
  const auto& arguments = function.regions[0].arguments;
  for (size_t i = 0; i < arguments.size(); ++i) {
    const mlir::Attribute* name = argument_attribute(function, i, "jax.global_constant");
    if (!name || name->text.empty() || values_.at(arguments[i]).size() != 1) continue;
    const std::optional<Dims> elements =
        known().sizes(values_.at(arguments[i])[0].parts[0].value());
    if (!elements || elements->size() != 1 || !elements->front().symbol()) continue;
    size_names_.emplace(*elements->front().symbol(), name->text);
  }
}

void Translator::collect_checks(std::vector<Comparison>& comparisons) {
  comparisons_ = &comparisons;
  checked_block_ = &builder().block();
}

std::vector<Comparison>* Translator::comparisons() {
  return &builder().block() == checked_block_ ? comparisons_ : nullptr;
}

}  // namespace tenon::stablehlo
