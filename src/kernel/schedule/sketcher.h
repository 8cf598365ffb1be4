// Takes the steps that give one stage the loops that the planner chooses for it. Each of the plan's
// figures is the first of a few options, among which the tuner searches.
#pragma once

#include "kernel/schedule/automatic.h"
#include "kernel/schedule/stage_work.h"
#include "kernel/schedule/steps.h"

namespace tenon::kernel {

// The loops of a stage at which others may be computed: a strip of rows, and one row of it.
struct Anchor {
  std::string stage, strip, row;
  bool operator==(const Anchor&) const = default;
};

class Sketcher {
 public:
  Sketcher(Plan& plan, const std::string& stage, const Target& target, Choices& choices);

  // For a stage at the root.
  std::optional<Anchor> schedule();
  // For one that is computed within another.
  void schedule_inner();

  bool is_contraction() const { return !tile_axes().empty(); }

 private:
  using Names = std::vector<std::string>;
  using Read = StageWork::Read;

  template <typename... Parts>
  Made step(const char* primitive, const Parts&... parts) {
    return apply_step(plan_, make_step(primitive, name_, parts...));
  }
  template <typename Option>
  Option choose(const char* what, const std::vector<Option>& options) {
    return choices_.choose(name_ + ": " + what, options);
  }

  Names names_of(const std::vector<Symbol>& axes) const;
  void reorder(const Names& loops);
  std::string run_in_parallel(const Names& loops);

  std::vector<plan::TileAxes> tile_axes() const;
  const Read* packable_operand(Symbol across, Symbol down) const;
  void schedule_contraction();
  void unroll_reduction(const Names& loops, Symbol down);
  void pack(const Read& read, Symbol axis, int64_t width, const std::string& at);
  bool has_vectors_along_reduction() const;
  void schedule_row_reduction(bool may_split);
  std::optional<Anchor> schedule_elements();
  void schedule_last_axis(const std::string& loop);

  Plan& plan_;
  const std::string name_;
  const Target& target_;
  Choices& choices_;
  const StagePlan stage_;  // as it was at first
  const StageWork work_;
  const plan::RowsPlan rows_;  // for any stage but a contraction
  const int64_t lanes_;
};

}  // namespace tenon::kernel
