// The rules for one stage's loops.
#pragma once

#include "kernel/schedule/automatic.h"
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

  bool is_contraction() const { return !register_tile_axes().empty(); }

 private:
  using Names = std::vector<std::string>;
  struct Read {
    std::string tensor;
    Index index;
    Shape shape;
    bool depends_on(Symbol axis) const;
  };

  template <typename... Parts>
  Made step(const char* primitive, const Parts&... parts) {
    return apply_step(plan_, make_step(primitive, name_, parts...));
  }
  template <typename Option>
  Option choose(const char* what, const std::vector<Option>& options) {
    return choices_.choose(name_ + ": " + what, options);
  }

  int64_t extent(Symbol axis) const;
  double points(const std::vector<Symbol>& axes) const;
  Names names_of(const std::vector<Symbol>& axes) const;
  void reorder(const Names& loops);
  std::string run_in_parallel(const Names& loops);
  bool is_worth_threads() const;

  std::vector<std::pair<size_t, size_t>> register_tile_axes() const;
  void schedule_contraction();
  void unroll_reduction(const Names& loops, Symbol down);
  void pack(const Read& read, Symbol axis, int64_t width, const std::string& at);
  bool wants_vectors_along_reduction() const;
  void schedule_row_reduction();
  std::optional<Anchor> schedule_elements();
  void schedule_last_axis(const std::string& loop, int64_t count);

  Plan& plan_;
  const std::string name_;
  const Target& target_;
  Choices& choices_;
  const StagePlan stage_;    // as it was at first
  std::vector<Read> reads_;  // of the reduction, if there is one
  int64_t lanes_;
  bool can_vectorize_;
};

}  // namespace tenon::kernel
