// One function that is being written: what the nest's symbols stand for, and where its arrays are.
#pragma once

#include "kernel/emit/integers.h"
#include "kernel/statement.h"

namespace tenon::kernel {

struct Memory {
  Allocate layout;
  loops::BufferId buffer{};
  bool has_lane_axis = false;            // it was allocated within a vectorized loop
  std::optional<uint64_t> read_counter;  // the array in which its reads are counted

  // In registers, each element or vector has its variables, by its position.
  struct Register {
    std::vector<loops::Variable> variables;
    Dim active;  // the lanes that it was set up in
  };
  bool is_in_registers = false;
  std::map<std::string, Register> registers;
};

class Workspace {
 public:
  Workspace(loops::Function& function, const Facts& facts, Substitution sizes)
      : b(function, facts), integers(b), symbols(std::move(sizes)) {}

  loops::Builder b;
  IntegerBuilder integers;
  Substitution symbols;
  std::map<uint64_t, Memory> memories;
  int vector_lanes = 1;  // of the vectorized loop, even where only one is active

  Dim dim(const Dim& nest_dim) const { return substitute(nest_dim, symbols); }
  std::vector<Dim> dims(std::vector<Dim> all) const { return substitute(std::move(all), symbols); }

  // A buffer of the shape and the type in which `layout` is stored.
  loops::Buffer describe(const Allocate& layout, loops::Buffer::Storage storage) const;

  // `may_stray` says that lanes which no one wants may be out of bounds. Only `bits` are needed.
  Number load(const Node& element, int bits, bool may_stray);
  void store(const Node& element, const Number& value);
  Index position(const Memory& memory, const Index& index) const;

  // Whether each lane exists.
  loops::Value active_mask();

  // A number as a tensor of the type holds it, in variables that have all lanes.
  Number in_machine_type(const Number& x, const Type& type);
  std::vector<loops::Variable> make_variables(const Type& type, int lanes);
  Number read(const std::vector<loops::Variable>& variables, const Type& type);
  void write(const std::vector<loops::Variable>& variables, const Number& x, const Type& type);

 private:
  Memory::Register& find_register(Memory& memory, const Node& element);
};

inline bool is_integer(const Type& type) { return !type.is_float() && !type.is_bool(); }

}  // namespace tenon::kernel
