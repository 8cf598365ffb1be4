// Compiles on demand: turns the calls that a module refuses into examples for its next edition.
#pragma once

#include <atomic>
#include <set>

#include "embed/unexpected_call.h"
#include "graph/graph.h"
#include "tenon/runtime.h"

namespace tenon {

// Notes when the specializations of one edition are used.
class Usage {
 public:
  // Functions and their specializations are numbered as the runtime does.
  void note(size_t function, size_t specialization) const {
    if (function >= stamps_.size() || specialization >= stamps_[function].size()) return;
    if (const Stamp& stamp = stamps_[function][specialization]) *stamp = now();
  }

 private:
  friend class Specializer;
  using Stamp = std::shared_ptr<std::atomic<uint64_t>>;

  static uint64_t now();

  std::vector<std::vector<Stamp>> stamps_;  // of the example that each is for, if it may be dropped
};

// One thread at a time may use it.
class Specializer {
 public:
  // Beyond this many, the one whose code was used longest ago is dropped.
  static constexpr size_t kMostExamples = 16;

  struct Edition {
    std::vector<ProgramSource> programs;  // with all the examples
    graph::Module module;                 // as read from them
    Usage usage;
  };

  // The examples that the programs have already are never dropped.
  Specializer(std::vector<ProgramSource> programs, CompileOptions options);

  // Repeats `attempt` while it throws UnexpectedCall, each time after an `install` that makes it
  // use the new edition. If the program does not allow the call, this throws Error and installs
  // nothing more.
  void serve(const std::function<void()>& attempt, const std::function<void(Edition)>& install);

  // While it is set, new examples are never dropped either.
  void keep_new_examples(bool keeps) { keeps_new_examples_ = keeps; }

  std::vector<ProgramSource> programs() const { return with_examples(examples_); }
  const CompileOptions& options() const { return options_; }

  // Whether the input is one that a call may give or leave out. These two may be used while
  // another thread serves.
  bool has_default(const std::string& function, const std::string& input) const;
  bool has_defaults() const;

 private:
  struct Example {
    size_t program;
    ExampleCall call;
    bool is_kept;
    std::set<size_t> guards;  // of the specializations that it brought
    Usage::Stamp last_use;
  };

  const std::vector<std::set<std::string>>& defaults() const;
  size_t find_program(const std::string& function) const;
  std::vector<ProgramSource> with_examples(const std::vector<Example>& examples) const;
  graph::Module read(std::vector<ProgramSource> programs) const;
  // False if the last of the examples decides nothing differently.
  bool publish(std::vector<Example> examples, const std::function<void(Edition)>& install);

  std::vector<ProgramSource> programs_;
  CompileOptions options_;
  mutable std::vector<std::set<std::string>> defaults_;  // by program, once they are asked for
  std::vector<Example> examples_;
  std::set<size_t> guards_;  // of the current edition, once that has been read
  bool keeps_new_examples_ = false;
};

// Pairs the globals of two editions, by number. Programs may use the same name.
std::vector<std::pair<size_t, size_t>> match_globals(const std::vector<std::string_view>& earlier,
                                                     const std::vector<std::string_view>& later);

// Only an ONNX model has specializations. The start of its file tells.
bool can_specialize(std::string_view program);

// Whether any call might be refused that its program allows.
bool assumes_anything(const graph::Module& module);
bool assumes_anything(const tenon_module& module);

}  // namespace tenon
