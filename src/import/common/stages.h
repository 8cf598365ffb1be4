// Sizes that depend on data. A call is planned before it runs, so a function that has such sizes is
// cut into stages, each of which gives sizes to the plans of those that follow.
//
// An importer builds one flat function, and tells this where each stage ends. The ops of a branch
// or a loop that has stages of its own are in that same block, in a scope: its symbols and its
// requirements end with it.
#pragma once

#include "import/common/expr.h"
#include "import/common/sizes.h"

namespace tenon::importing {

// Data that become sizes are limited to this, so that adding or negating them does not overflow.
inline constexpr int64_t kBeyondAnySize = int64_t{1} << 60;

// Only there can a stage end: not in the region of a While or a Case.
inline bool is_outermost(Builder& builder) { return &builder.block() == &builder.function().body; }

// What graph::Entry describes, before the ops are shared out.
struct StageGraph {
  struct Write {
    int slot;
    Value value;
  };
  struct Stage {
    size_t scope;
    size_t end;  // of the ops that were built while it was open
    std::vector<Write> writes;
    std::vector<int> next;
  };
  struct Scope {
    size_t outer;
    size_t opener;  // the last stage of the outer scope before it
    std::vector<graph::EntryCheck> checks;
  };
  // A value that later stages read from a slot. It may have no op: paths meet there.
  struct Read {
    int slot;
    Value value;
  };
  struct Size {
    Symbol symbol;
    std::string name;
    Value source;             // one of the reads
    std::optional<int> axis;  // without one, the source is an i64 scalar
    size_t scope, first_stage;
  };

  std::vector<Stage> stages;  // that have ended
  std::vector<Scope> scopes = {{}};
  std::vector<Read> reads;
  std::vector<Size> sizes;
  int slot_count = 0;
};

class Stages {
 public:
  // Which axes of a loop's state change: for each axis of each tensor, 0 if it does not, and
  // otherwise a number that it shares with those that stay equal to it.
  using Changes = std::vector<int>;

  Stages(Builder& builder, graph::Module& module, Sizes& sizes)
      : builder_(builder), module_(module), sizes_(sizes) {}

  SymbolNames symbols;  // all that are made here are in it, each under a name of its own

  // Ends a stage, so that the next can be planned with these i64 scalars as sizes.
  std::vector<Dim> measure(const Exprs& scalars, const std::vector<std::string>& names);

  // Runs one side, by a Bool scalar. Sizes in which their results differ get symbols. Gives nothing
  // if they differ in more than that.
  std::optional<Exprs> branch(Expr condition, const std::function<Exprs(bool holds)>& side,
                              const std::string& name);
  // Replaces the state while its first tensor, a Bool scalar, holds. A step keeps types and ranks.
  // Gives nothing if sizes change otherwise than `changes` say, and brings those up to date.
  std::optional<Exprs> loop(const Exprs& initial, const std::function<Exprs(const Exprs&)>& step,
                            Changes& changes, const std::string& name);

  size_t count() const { return graph_.stages.size() + 1; }
  std::optional<Symbol> newest_symbol() const;
  bool is_measured(const Dim& size) const;
  // Whether it may differ from one step of a loop to the next.
  bool is_of_step(const Dim& size) const;
  // Whether a call may skip the ops that are built now.
  bool is_conditional() const { return scope_ != 0; }

  // Runs `build`. If that throws, its ops, stages and requirements are taken back.
  void transact(const std::function<void()>& build);

  // Takes back the ops since the last stage ended.
  void empty_open_stage();

  // Appends an entry for each stage, of which the last is `whole`. The function is complete.
  void add_entries(graph::Entry whole) &&;

 private:
  size_t end_stage();
  void follow(size_t stage) { graph_.stages[stage].next.push_back(static_cast<int>(count() - 1)); }
  // Gives the last of the stages that `build` fills.
  size_t in_scope(size_t opener, const std::function<void()>& build);
  Symbol new_size(const std::string& name, Value source, std::optional<int> axis);
  Exprs read_slots(int first_slot, const Exprs& models, const Changes& changes,
                   const std::string& name);

  Builder& builder_;
  graph::Module& module_;
  Sizes& sizes_;
  StageGraph graph_;
  size_t scope_ = 0;
  std::optional<Symbol> first_of_step_;
};

}  // namespace tenon::importing
