#include "kernel/emit/workspace.h"

namespace tenon::kernel {

using loops::Value;

loops::Buffer Workspace::describe(const Allocate& layout, loops::Buffer::Storage storage) const {
  const Storage stored = storage_of(layout.array->type);
  Shape shape = b.facts().simplify(dims(layout.stored_shape()));
  if (stored.words > 1) shape.emplace_back(stored.words);
  return {layout.array->name, stored.element, shape, storage};
}

Index Workspace::position(const Memory& memory, const Index& index) const {
  Index position = dims(memory.layout.locate(index));
  if (memory.has_lane_axis) position.push_back(b.lanes() > 1 ? Dim(kLane) : 0);
  return position;
}

Value Workspace::active_mask() {
  return b.compute(ScalarOp::Less, {b.index_value(b.lanes() > 1 ? Dim(kLane) : 0, kI32),
                                    b.index_value(b.active_lanes(), kI32)});
}

Number Workspace::in_machine_type(const Number& x, const Type& type) {
  return is_integer(type) ? integers.resize(x, machine_width(type.bits), type.is_signed()) : x;
}

std::vector<loops::Variable> Workspace::make_variables(const Type& type, int lanes) {
  if (type.bits <= 64) return {b.variable(loops::Type{storage_of(type).element, lanes})};
  std::vector<loops::Variable> variables(machine_width(type.bits) / 32);
  for (loops::Variable& variable : variables) variable = b.variable(loops::Type{kU32, lanes});
  return variables;
}

Number Workspace::read(const std::vector<loops::Variable>& variables, const Type& type) {
  Number x = {{}, type.is_signed()};
  for (const loops::Variable variable : variables) x.limbs.push_back(b.read(variable));
  return x;
}

void Workspace::write(const std::vector<loops::Variable>& variables, const Number& x,
                      const Type& type) {
  const Number held = in_machine_type(x, type);
  for (size_t k = 0; k < variables.size(); ++k) b.write(variables[k], held.limbs[k]);
}

Memory::Register& Workspace::find_register(Memory& memory, const Node& element) {
  Index first_lane = position(memory, element.dims);
  for (Dim& dim : first_lane) dim = b.facts().simplify(dim.substitute(kLane, 0));
  TENON_ASSERT(static_shape(first_lane).has_value());
  Memory::Register& found = memory.registers[tenon::to_string(first_lane)];
  if (found.variables.empty())
    found = {make_variables(element.array->type, vector_lanes), b.active_lanes()};
  return found;
}

Number Workspace::load(const Node& element, int bits, bool may_stray) {
  Memory& memory = memories.at(element.array->id);
  const Type& type = element.array->type;
  if (memory.is_in_registers) {
    Number x = read(find_register(memory, element).variables, type);
    for (Value& limb : x.limbs) limb = b.lanes() < vector_lanes ? b.shuffle({limb}, {0}) : limb;
    return x;
  }
  Index index = position(memory, element.dims);
  const Shape shape = b.function().buffer(memory.buffer).shape;
  for (size_t k = 0; may_stray && k < index.size(); ++k)
    index[k] = max(min(index[k], shape[k] - 1), 0);
  if (memory.read_counter) {
    const loops::BufferId counts = memories.at(*memory.read_counter).buffer;
    b.store(counts, index, b.compute(ScalarOp::Add, {b.load(counts, index), b.index_value(1)}));
  }
  if (storage_of(type).words == 1) {
    const Number x = {{b.load(memory.buffer, index)}, type.is_signed()};
    return is_integer(type) && bits > type.bits ? integers.wrap(x, type.bits, type.is_signed()) : x;
  }
  Number x = {{}, type.is_signed()};
  for (int word = 0; 64 * word < std::min(bits, type.bits); ++word) {
    const Number halves =
        integers.resize({{b.load(memory.buffer, join(index, {word}))}}, 96, false);
    x.limbs.insert(x.limbs.end(), {halves.limbs[0], halves.limbs[1]});
  }
  return integers.wrap(x, type.bits, type.is_signed());
}

void Workspace::store(const Node& element, const Number& value) {
  Memory& memory = memories.at(element.array->id);
  const Type& type = element.array->type;
  if (memory.is_in_registers) {
    const Memory::Register& held = find_register(memory, element);
    Number x = in_machine_type(value, type);
    // A reduction's tail leaves out lanes whose totals are still wanted.
    if (b.active_lanes() != held.active && b.active_lanes() != vector_lanes) {
      const Value lanes = b.append(loops::IndexValue{kLane}, {}, {kI32, vector_lanes});
      x = integers.select(b.compute(ScalarOp::Less, {lanes, b.index_value(b.active_lanes(), kI32)}),
                          x, read(held.variables, type));
    }
    return write(held.variables, x, type);
  }
  const Index index = position(memory, element.dims);
  const int words = storage_of(type).words;
  if (words == 1) return b.store(memory.buffer, index, in_machine_type(value, type).value());
  const Number x = integers.resize(value, 64 * words, false);
  for (int word = 0; word < words; ++word) {
    b.store(memory.buffer, join(index, {word}),
            integers.resize({{x.limbs[2 * word], x.limbs[2 * word + 1]}}, 64, false).value());
  }
}

}  // namespace tenon::kernel
