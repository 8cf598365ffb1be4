// The state of a schedule: each stage's definition, its loops, and where it is computed. A plan is
// a value, so a step works on a copy, which is kept only if a loop nest can be made of it.
#pragma once

#include <set>

#include "kernel/definition.h"

namespace tenon::kernel {

struct Split {
  Symbol parent, outer, inner;
  int64_t factor;
  bool counts_parts;  // the factor is the outer extent
  Tail tail;
  bool reduces;
};
struct Fuse {
  Symbol outer, inner, fused;
};
using Relation = std::variant<Split, Fuse>;

struct PlannedLoop {
  Symbol axis;
  std::string name;
  bool reduces = false;
  int band = 0;  // loops of one band are nested with nothing between them
  LoopStyle style = LoopStyle::Serial;
  int64_t unroll = 1;
  int64_t interval = 0;
  std::vector<std::pair<uint64_t, int64_t>> prefetches;  // an array, and how many iterations ahead
};

// Within one iteration of a loop.
struct Level {
  std::string stage;
  Symbol axis;
  bool operator==(const Level&) const = default;
};

struct StagePlan : Definition {
  std::vector<Symbol> reduce_axes;         // of the main reduction
  std::vector<Dim> constraints;            // on the points that it takes in
  std::vector<std::vector<Symbol>> bands;  // the loops as they were written
  std::vector<Relation> relations;
  std::vector<PlannedLoop> loops;

  std::optional<Level> compute_at, store_at;
  bool stores_at_root = false;
  bool is_reuse_buffer = false;
  std::optional<std::pair<size_t, int64_t>> panels;
  std::optional<Symbol> buffer_axis;  // see buffer_at
  ArrayRef buffer;
  bool has_fixed_types = false;  // rfactor or cache_write divided it, by the types of that time

  // With plain loops.
  explicit StagePlan(const Definition& definition);

  std::optional<Expr> reduction() const;
  bool writes(uint64_t array) const;
  bool reads(uint64_t array) const;
  bool calls_host() const;
  PlannedLoop& loop(const std::string& name);
  const PlannedLoop& loop(Symbol axis) const;
  std::string unused_loop_name(const std::string& wish) const;
};

struct Partitioning {
  Partition kind;
  int dimension;
  int64_t factor;
};

// A primitive's name, and its arguments.
using Step = std::vector<std::string>;
inline bool changes_types(const Step& step) {
  return step[0] == "quantize" || step[0] == "downsize";
}

struct Plan {
  Exprs inputs;  // Wholes, and vars
  std::vector<uint64_t> outputs;
  std::vector<Definition> tables;
  std::vector<StagePlan> stages;  // each after those that it reads
  std::vector<Requirement> requirements;
  std::map<uint64_t, ArrayRef> arrays;    // with the types that they now have
  std::map<uint64_t, std::string> names;  // each unlike any other, and any stage's but its own
  std::map<uint64_t, std::vector<Partitioning>> partitions;
  std::map<uint64_t, int64_t> streams;  // their depths
  std::set<std::string> taken_names, inlined;
  std::vector<Step> steps;
  Location location;

  std::string claim_name(const std::string& wish);
  void add_array(const ArrayRef& array);

  // These take the name of a tensor or of a stage. A tensor's stage is the last that writes it.
  ArrayRef array(const std::string& name) const;
  size_t position_of(const std::string& name) const;
  StagePlan& stage(const std::string& name) { return stages[position_of(name)]; }
  const StagePlan& stage(const std::string& name) const { return stages[position_of(name)]; }

  bool is_input(uint64_t array) const;
  bool is_output(uint64_t array) const;
  bool has_loop_steps() const;
  std::vector<Symbol> sizes() const;
  Facts facts() const;
};

Plan make_plan(const Exprs& inputs, const std::vector<Tensor>& outputs, const Location& location);

// The loops of a Program that are nested with nothing between them, and over a box.
std::vector<const Statement*> band_at(const Statement& loop);

struct ScheduleState {
  Plan plan;
  std::shared_ptr<const Plan> original;  // before any step
};

}  // namespace tenon::kernel
