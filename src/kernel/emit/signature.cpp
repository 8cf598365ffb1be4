#include "kernel/emit/signature.h"

#include <algorithm>

#include "graph/entry_check.h"
#include "kernel/constants.h"

namespace tenon::kernel {
namespace {

graph::Port port_of(const Array& array, const Plan& plan) {
  const Storage stored = storage_of(array.type);
  graph::Port port = {plan.names.at(array.id), stored.element, array.shape, plan.location};
  if (stored.words > 1) port.shape.emplace_back(stored.words);
  if (!array.type.is_float() && !array.type.is_bool()) {
    port.format = to_string(array.type.fields ? raw(array.type) : array.type);
  }
  return port;
}

// A dimension gives a var if it is a multiple of that, plus what is known.
void bind_sizes(const Plan& plan, Interface& interface) {
  graph::Entry& entry = interface.signature;
  const auto bind = [&](Symbol var, int input, std::optional<int> axis, const Dim& dim) {
    const std::optional<Dim> stride = dim.stride(var);
    const auto is_unknown = [&](Symbol other) {
      return other != var && !interface.sizes.contains(other);
    };
    if (interface.sizes.contains(var) || !stride || stride->constant().value_or(0) < 1 ||
        std::ranges::any_of(dim.symbols(), is_unknown))
      return false;
    const Symbol own = {Symbol::Size, static_cast<uint32_t>(entry.sizes.size())};
    entry.sizes.push_back({own,
                           dim.symbol()
                               ? info(var).name
                               : fmt::format("{}.shape[{}]", entry.inputs[input].name, *axis),
                           input, axis});
    interface.sizes[var] =
        floor_div(own - substitute(dim.substitute(var, 0), interface.sizes), *stride);
    return true;
  };
  for (int input = 0; input < std::ssize(plan.inputs); ++input) {
    if (!plan.inputs[input]->array)
      bind(plan.inputs[input]->free[0], input, std::nullopt, plan.inputs[input]->dims[0]);
  }
  for (bool has_progressed = true, takes_formulas = false;
       has_progressed || !std::exchange(takes_formulas, true);) {
    has_progressed = false;
    for (int input = 0; input < std::ssize(entry.inputs); ++input) {
      const Shape& shape = entry.inputs[input].shape;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        if (!takes_formulas && !shape[axis].symbol()) continue;
        for (const Symbol var : shape[axis].symbols())
          has_progressed |= bind(var, input, axis, shape[axis]);
      }
    }
  }
}

std::shared_ptr<const tenon::Tensor> constant_of(const Definition& table) {
  const Array& array = *table.results[0];
  tenon::Tensor tensor(storage_of(array.type).element, static_shape(array.shape).value());
  const std::vector<uint64_t> bits = table_bits(table);
  for (int64_t k = 0; k < tensor.size(); ++k)
    tensor.set(k, Scalar::from_bits(tensor.element(), bits[k]));
  return std::make_shared<const tenon::Tensor>(std::move(tensor));
}

}  // namespace

std::vector<ArrayRef> input_arrays(const Plan& plan) {
  std::vector<ArrayRef> arrays;
  for (const Expr& input : plan.inputs) {
    if (input->array) arrays.push_back(input->array);
  }
  return arrays;
}

std::vector<uint64_t> table_bits(const Definition& table) {
  std::vector<uint64_t> all;
  for (const Expr& element : table.values) {
    const std::optional<uint64_t> bits = stored_bits(element, table.results[0]->type);
    if (!bits)
      fail(table.location, "{} cannot be a table of {}: one holds literals of at most 64 bits",
           table.name, table.results[0]->type);
    all.push_back(*bits);
  }
  return all;
}

Interface interface_of(const Plan& plan, const BuildOptions& options) {
  Interface interface = {{.name = options.name}};
  graph::Entry& entry = interface.signature;
  for (const Expr& input : plan.inputs) {
    entry.inputs.push_back(
        input->array ? port_of(*input->array, plan)
                     : graph::Port{info(input->free[0]).name, storage_of(input->type).element});
  }
  for (const uint64_t output : plan.outputs)
    entry.results.push_back(port_of(*plan.arrays.at(output), plan));
  for (const ArrayRef& input :
       options.counts_reads ? input_arrays(plan) : std::vector<ArrayRef>()) {
    entry.results.push_back({plan.names.at(input->id) + "_reads", kI64, input->shape});
  }
  for (const Definition& table : plan.tables) interface.constants.push_back(constant_of(table));

  bind_sizes(plan, interface);
  for (const Symbol var : plan.sizes()) {
    const SymbolInfo& own = info(var);
    if (!interface.sizes.contains(var))
      fail(plan.location, "no input's shape gives the var {}; list it among the inputs", own.name);
    entry.checks.push_back(
        {var, fmt::format("{} would be {{0}}, expected at least 0", own.name), {var}});
    entry.checks.push_back(
        {own.end - 1 - var,
         fmt::format("{} would be {{0}}, more than a var of {} may be", own.name, own.type),
         {var}});
  }
  entry.checks = join(std::move(entry.checks), plan.requirements);
  for (graph::EntryCheck& check : entry.checks) {
    check.nonnegative = substitute(check.nonnegative, interface.sizes);
    check.details = substitute(check.details, interface.sizes);
  }
  for (auto* ports : {&entry.inputs, &entry.results}) {
    for (graph::Port& port : *ports) port.shape = substitute(port.shape, interface.sizes);
  }
  return interface;
}

Substitution fix_sizes(const Plan& plan, const Sizes& sizes) {
  Substitution values;
  for (const Symbol var : plan.sizes()) {
    const auto given = sizes.find(info(var).name);
    if (given == sizes.end())
      fail({}, "the var {} needs a value here; give one in `sizes`", info(var).name);
    if (given->second < 0 || given->second >= info(var).end.offset())
      fail({}, "the var {} cannot be {}", given->first, given->second);
    values[var] = given->second;
  }
  for (const Requirement& requirement : plan.requirements) {
    if (substitute(requirement.nonnegative, values).offset() >= 0) continue;
    fail({}, "{}",
         graph::describe({0, requirement.message, substitute(requirement.details, values)}));
  }
  return values;
}

}  // namespace tenon::kernel
