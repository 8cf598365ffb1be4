// The loop nest that a plan stands for. It is what is printed, and what each back end translates.
// Indices are those of the tensors; an Allocate says where the elements lie.
#pragma once

#include "kernel/schedule/plan.h"
#include "kernel/schedule/spans.h"
#include "kernel/text.h"

namespace tenon::kernel {

// A stage that is computed at the root, with all that is computed within it.
struct Phase {
  std::string name;
  Location location;
  Block body;
};

struct Nest {
  std::vector<Allocate> temporaries;  // which live across phases
  std::vector<Phase> phases;
  Spelling spelling;
  uint32_t symbol_count = 0;

  Symbol new_counter(const std::string& name);
  ArrayRef new_array(const std::string& name, const Type& type, const Shape& shape);
};

// Throws if the plan's steps cannot all be followed.
Nest make_nest(const Plan& plan);

std::string to_string(const Nest& nest, const Plan& plan);

// The parts of make_nest.

// The loops that compute a box of a stage. A Program has no box.
Block make_stage_loops(const StagePlan& stage, const Box& box, const Context& context, Nest& nest);

// Calls `visit` on each copy of a loop, with the context around that loop, and the loops outside
// it.
using Outer = std::vector<const Loop*>;
void for_each_copy(Block& block, const Level& level, const Context& context,
                   const std::function<void(Statement&, const Context&, const Outer&)>& visit,
                   const Outer& outer = {});

// Puts a stage that is not at the root within the loops of its readers.
void place_stage(const StagePlan& stage, const Plan& plan, Nest& nest);

// Makes `loop` keep the stage's array in shift registers. Returns false, having changed nothing, if
// the window does not move at a steady pace.
bool place_shifting_buffer(const StagePlan& stage, Statement& loop, const Context& context,
                           Nest& nest);

void add_prefetches(const Plan& plan, Nest& nest);

// What in these operands could not be computed in vectors along `lane`, or null.
const char* obstacle_to_vectors(const Exprs& operands, Symbol lane);

// Refuses what no back end could do.
void check_loops(const Nest& nest);
void check_streams(const Nest& nest, const Plan& plan);

}  // namespace tenon::kernel
