// A nest's statements to loop IR. A parallel loop becomes a kernel of tiles, and what is around one
// stays in a host function.
#pragma once

#include "kernel/emit/values.h"
#include "kernel/schedule/nest.h"
#include "lower/custom_kernel.h"

namespace tenon::kernel {

// What the functions of one nest share.
struct Emission {
  const lower::CallSite& site;
  Substitution sizes;
  bool runs_in_turn = false;  // no loop is parallel or vectorized
  size_t free_slot = 0;       // of the arena, above those of the nest's temporaries
  std::unordered_map<const Statement*, NarrowedOperands> operands;
};

class StatementEmitter {
 public:
  StatementEmitter(Emission& emission, loops::Function& function, bool is_host)
      : workspace(function, emission.site.facts, emission.sizes),
        emission_(emission),
        b_(workspace.b),
        is_host_(is_host) {}

  Workspace workspace;

  void add_argument(const Allocate& layout);
  void add_temporary(const Allocate& layout, size_t slot, const Location& location);
  void emit(const Phase& phase);

 private:
  // What an outlined kernel must know again: a symbol and its range, or else guards.
  struct Step {
    std::optional<Symbol> symbol;
    std::vector<Dim> dims;
  };

  void emit(const Block& block);
  void emit_in_host(std::span<const Statement> block);
  void outline(std::span<const Statement> block, const Loop* parallel);
  void resume(std::span<const Step> trail, loops::BufferId values, int64_t next,
              const loops::Builder::Body& body);
  void within(Step step, const Block& block);

  void emit(const Loop& loop, const Statement& statement);
  void emit(const Guard& guard, const Statement& statement);
  void emit(const If&, const Statement& statement);
  void emit(const While&, const Statement& statement);
  void emit(const Bind&, const Statement& statement);
  void emit(const Store&, const Statement& statement);
  void emit(const Evaluate&, const Statement& statement);
  void emit(const Prefetch&, const Statement& statement);
  void emit(const Allocate& layout, const Statement& statement);

  void emit_vectors(const Loop& loop, const Block& body);
  void emit_iteration(const Loop& loop, const Dim& counter, const Block& body);
  void emit_with_whole_tiles(std::span<const Statement> block);
  const NarrowedOperands& operands_of(const Statement& statement);
  LoopStyle style_of(const Loop& loop) const;
  bool has_parallel_loop(const Statement& statement) const;

  Emission& emission_;
  loops::Builder& b_;
  bool is_host_;
  const Phase* phase_ = nullptr;
  std::vector<Step> trail_;
  std::vector<Dim> versioned_;  // the tails on which the code has forked so far
  int fork_count_ = 0;
  int register_tiles_ = 0;
  int64_t stack_bytes_ = 0;
  std::map<std::pair<const Allocate*, int>, loops::BufferId> buffers_;  // by the lanes too
};

}  // namespace tenon::kernel
