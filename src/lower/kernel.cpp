#include "lower/kernel.h"

#include <algorithm>
#include <numeric>
#include <ranges>

#include "graph/indexing.h"
#include "lower/piecewise.h"
#include "lower/quantization.h"
#include "plan/cost_model.h"

namespace tenon::lower {

Kernel::Kernel(loops::Function& function, const graph::Function& source, const graph::Op& fusion,
               const Target& target, Facts facts)
    : Builder(function, std::move(facts)),
      source(source),
      fusion(*fusion.as<graph::Fusion>()),
      members(fusion.regions[0]),
      target(target) {
  const auto add_argument = [&](std::string name, const graph::Type& type) {
    const auto number = static_cast<uint32_t>(function.buffers.size());
    return add_buffer({std::move(name), type.stored_element(), type.stored_shape(),
                       loops::Buffer::Argument, number});
  };
  for (const graph::Value parameter : members.parameters) {
    parameters_.emplace(parameter,
                        add_argument(fmt::format("in{}", parameters_.size()), type_of(parameter)));
  }
  for (size_t i = 0; i < fusion.results.size(); ++i) {
    const int operand = this->fusion.overwrites[i];
    results_.push_back(operand >= 0
                           ? parameters_.at(members.parameters[operand])
                           : add_argument(fmt::format("out{}", i), type_of(fusion.results[i])));
  }
  graph::for_each_op(members, [&](const graph::Op& op) {
    for (const graph::Value made : op.results) definitions_.emplace(made, &op);
  });
}

const graph::Op* Kernel::definition(graph::Value tensor) const {
  const auto found = definitions_.find(tensor);
  return found == definitions_.end() ? nullptr : found->second;
}

int Kernel::native_lanes(ElementType element) const { return plan::native_lanes(target, element); }

void Kernel::bind(graph::Value tensor, Value element) {
  made_[tensor].push_back({std::nullopt, element, scope()});
}

void Kernel::bind(graph::Value tensor, const Index& index, Value element) {
  made_[tensor].push_back({facts().simplify(index), element, scope()});
}

void Kernel::hold(graph::Value tensor, loops::BufferId scratch,
                  std::function<Index(const Index&)> place) {
  const loops::Buffer& buffer = function().buffer(scratch);
  held_.insert_or_assign(tensor, Held{scratch, {buffer.element, buffer.shape}, std::move(place)});
}

Value Kernel::element(graph::Value tensor, const Index& index) {
  const Index simple = facts().simplify(index);
  std::vector<Made>& known = made_[tensor];
  while (!known.empty() && !is_open(known.back().scope)) known.pop_back();
  for (const Made& made : std::views::reverse(known)) {
    if ((!made.index || made.index == simple) && is_open(made.scope)) return made.element;
  }
  const graph::Op* op = definition(tensor);
  const Location user = op ? move_to(op->location) : Location();
  const Value element = make(tensor, simple);
  if (op) move_to(user);
  known.push_back({simple, element, scope()});
  return element;
}

Values Kernel::elements(const graph::Values& tensors, const Index& index) {
  Values made;
  for (const graph::Value tensor : tensors) made.push_back(element(tensor, index));
  return made;
}

Value Kernel::make(graph::Value tensor, const Index& index) {
  const graph::Op* op = definition(tensor);
  if (!op && type_of(tensor).is_quantized()) return dequantize(*this, *origin(tensor, index));
  if (!op || held_.contains(tensor)) return load(address(tensor, index));
  if (op->is<graph::Constant>() && index.empty())
    return constant(op->as<graph::Constant>()->tensor->at(0));
  if (const auto* iota = op->as<graph::Iota>())
    return index_value(apply_map(iota->value, index), type_of(tensor).element);
  if (const auto* view = op->as<graph::View>())
    return element(op->operands[0], apply_map(view->source, index));
  if (op->is<graph::Elementwise>()) return apply(*op, elements(op->operands, index));
  if (op->is<graph::Copy>()) return element(op->operands[0], index);
  if (op->is<graph::Gather>()) return element(op->operands[0], gathered_index(*op, index, index));
  if (op->is<graph::Pad>()) return padded_element(*this, *op, index);
  if (op->is<graph::Concatenate>()) return concatenated_element(*this, *op, index);
  TENON_BUG("no generator has made the result of this {}", op->name());
}

Value Kernel::apply(const graph::Op& elementwise, Values operands) {
  const ElementType made = type_of(elementwise.results[0]).element;
  if (elementwise.is(ScalarOp::Convert)) return convert(operands[0], made);
  if (elementwise.is(ScalarOp::Bitcast)) return bitcast(operands[0], made);
  return compute(elementwise.as<graph::Elementwise>()->op, std::move(operands));
}

Value Kernel::start(const graph::Op& op, size_t number, const Index& index) {
  const graph::Value starts = op.operands[number];
  return element(starts, type_of(starts).rank() == 0 ? Index{} : index);
}

Dim Kernel::clamped(Value start, const Dim& limit) {
  for (const BoundStart& bound : starts_) {
    if (bound.start == start && bound.limit == limit && is_open(bound.scope)) return bound.symbol;
  }
  return starts_.emplace_back(start, limit, bind_index(start, 0, limit), scope()).symbol;
}

Index Kernel::gathered_index(const graph::Op& gather, const Index& index, const Index& of_starts) {
  const auto& [map, starts] = *gather.as<graph::Gather>();
  Index moved = apply_map(map, index);
  for (size_t i = 0; i < starts.size(); ++i) {
    Dim& along = moved[starts[i].axis];
    along = along + clamped(start(gather, i + 1, of_starts), starts[i].limit);
  }
  return moved;
}

std::optional<Kernel::Origin> Kernel::follow(graph::Value tensor, const Index& index,
                                             const Gathering& gathered) const {
  const Index simple = facts().simplify(index);
  const graph::Op* op = definition(tensor);
  if (const auto held = held_.find(tensor); held != held_.end())
    return Origin{held->second.buffer, held->second.type, held->second.place(simple)};
  if (!op) return Origin{parameters_.at(tensor), type_of(tensor), simple};
  if (!op->is<graph::View, graph::Gather>()) return std::nullopt;
  const auto* view = op->as<graph::View>();
  return follow(op->operands[0], view ? apply_map(view->source, simple) : gathered(*op, simple),
                gathered);
}

std::optional<Kernel::Origin> Kernel::origin(graph::Value tensor, const Index& index) {
  return follow(tensor, index, [&](const graph::Op& gather, const Index& at) {
    // A prefetch may look past the tensor's end, where there are no starts to read.
    const Shape& shape = type_of(gather.results[0]).shape;
    Index within;
    for (size_t a = 0; a < at.size(); ++a) within.push_back(max(0, min(at[a], shape[a] - 1)));
    return gathered_index(gather, at, within);
  });
}

std::optional<Kernel::Origin> Kernel::probe(graph::Value tensor, const Index& index) const {
  return follow(tensor, index, [&](const graph::Op& gather, const Index& at) {
    const auto& [map, starts] = *gather.as<graph::Gather>();
    Index moved = apply_map(map, at);
    for (size_t i = 0; i < starts.size(); ++i) {
      const graph::Op* spread = definition(gather.operands[i + 1]);
      Index read = type_of(gather.operands[i + 1]).rank() == 0 ? Index{} : at;
      if (spread && spread->is<graph::View>())
        read = apply_map(spread->as<graph::View>()->source, at);
      // A square stands for the data: it has no stride along whatever they depend on.
      Dim& along = moved[starts[i].axis];
      along = along + starts[i].limit;
      for (const Dim& each : read) along = along + each * each;
    }
    return moved;
  });
}

Address Kernel::address(graph::Value tensor, const Index& index) {
  const std::optional<Origin> found = origin(tensor, index);
  TENON_ASSERT(found && !found->type.is_quantized());
  return {found->buffer, found->type.stored_index(found->index)};
}

Dim Kernel::position(const Address& address) {
  return linearize(address.index, function().buffer(address.buffer).shape);
}

Values Kernel::call(const graph::Block& region, const Values& arguments) {
  std::unordered_map<graph::Value, Value> locals;
  for (size_t i = 0; i < arguments.size(); ++i) locals.emplace(region.parameters[i], arguments[i]);
  const auto look_up = [&](const graph::Values& scalars) {
    Values found;
    for (const graph::Value scalar : scalars) {
      found.push_back(locals.contains(scalar) ? locals.at(scalar) : element(scalar, {}));
    }
    return found;
  };
  for (const graph::Op& op : region.ops) {
    if (op.is<graph::Elementwise>()) locals.emplace(op.results[0], apply(op, look_up(op.operands)));
  }
  return look_up(region.results);
}

void Kernel::store_results(const Index& point, const std::vector<size_t>& numbers) {
  // A result may take an operand's buffer, so nothing is stored until all has been read.
  std::vector<std::pair<Address, Value>> stores;
  for (const size_t number : numbers) {
    const Index index = apply_map(fusion.outputs[number], point);
    stores.emplace_back(Address{result(number), index}, element(members.results[number], index));
  }
  for (const auto& [to, value] : stores) store(to, value);
}

void Kernel::store_results(const Index& point) {
  std::vector<size_t> all(results_.size());
  std::iota(all.begin(), all.end(), 0);
  store_results(point, all);
}

loops::BufferId Kernel::temporary(std::string name, ElementType element, Shape shape) {
  const auto number = static_cast<uint32_t>(function().buffers.size());
  return add_buffer({std::move(name), element, std::move(shape), loops::Buffer::Argument, number});
}

loops::BufferId Kernel::scratch(std::string name, ElementType element, Shape shape) {
  const std::vector<loops::Buffer>& buffers = function().buffers;
  if (std::ranges::count(buffers, name, &loops::Buffer::name) > 0)
    name += fmt::format("_{}", buffers.size());
  return add_buffer({std::move(name), element, std::move(shape), loops::Buffer::Scratch});
}

}  // namespace tenon::lower
