// What the code for a model takes for granted, beyond what the model itself requires.
//
// ONNX settles much only when it runs: whether a size is a broadcast 1, what rank a Squeeze leaves,
// which axes an input names. Where the facts leave such a question open, the importer takes the
// answer of an example call, or else guesses the likeliest, and has each call check it. A call that
// fails the check is the example for a specialization.
#pragma once

#include "import/common/known_values.h"
#include "import/common/stages.h"

namespace tenon::onnx {

using namespace importing;

// No call can have these sizes, if what was assumed before holds.
class Misfit : public Error {
  using Error::Error;
};

// The import cannot go on without a value that only an example can give.
class Undecided : public Error {
  using Error::Error;
};

// Never positive.
inline Dim zero_if_equal(const Dim& a, const Dim& b) { return min(a - b, b - a); }
inline Dims equal_sizes(const Dim& a, const Dim& b) { return {a - b, b - a}; }

// Steers the import of one specialization, and follows it through its rounds.
struct Guide {
  std::map<std::string, int64_t> example;  // the values of symbols, by name
  // At an If that is most of the model, which side to take. Both get a specialization.
  bool side = true;

  // Imports that make the same choices make the same entry.
  enum Question : uint8_t { Rank, Namesake, Case, Pin, Wavering, Truth, Attempt };
  using Choices = std::vector<std::pair<Question, int64_t>>;
  Choices choices;
  void note(Question question, int64_t answer) { choices.emplace_back(question, answer); }

  bool has_forked = false;
  std::set<std::string_view> unread_inputs;
  // If the import fails, a guess may be at fault.
  bool has_guessed = false, has_guessed_structure = false;
};

class Assumptions {
 public:
  // Kernels can count only on what is checked before their stage starts.
  enum Place : uint8_t {
    Open,
    InCase,   // a requirement would bind the other branch too, so there may be none
    InWhile,  // each becomes an assumption, which costs the steps nothing
  };

  Assumptions(Sizes& sizes, const Stages& stages, Guide& guide, const Location& file)
      : sizes_(sizes), stages_(stages), guide_(guide), file_(file) {}

  Place place = Open;
  // Bool scalars that the Whiles being built take to be true in each step, and check when they end.
  Exprs hopes;

  Guide& guide() { return guide_; }
  std::optional<int64_t> in_example(const Dim& dim) const;
  // Whether the example has this value in one step of a loop, and may have another in the next. No
  // choice then serves the whole call, and an op needs a formula that covers every case.
  bool may_waver(const Dim& dim);

  // These are described in node.h.
  void require(const graph::EntryCheck& check);
  size_t choose(const std::vector<Dims>& cases, const std::string& message, const Dims& details);
  int64_t pin(const Dim& size, const std::string& subject);

  void transact(const std::function<void()>& build);

 private:
  bool is_refuted(const Dim& dim) const;
  [[noreturn]] void misfit(graph::EntryCheck check) const;

  Sizes& sizes_;
  const Stages& stages_;
  Guide& guide_;
  Location file_;
  // The newest symbol when something was last assumed that the first stage cannot check. What is
  // then required of no newer one is checked earlier than that, and so may be no requirement at
  // all.
  std::optional<Symbol> assumed_late_;
};

}  // namespace tenon::onnx
