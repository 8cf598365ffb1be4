// The random bits of a model's call.
//
// A call reads a count once, and leaves it one higher. A draw is a function of that count, the node
// and the steps of the loops around it. So no state passes through branches, loops or stages, and a
// loop that runs twice draws the same both times.
#pragma once

#include <map>
#include <optional>
#include <string>

#include "import/common/expr.h"
#include "import/onnx/syntax.h"

namespace tenon::onnx {

using namespace importing;

class RandomSource {
 public:
  explicit RandomSource(Builder& builder) : builder_(builder) {}

  // While it lives, draws belong to one step of a loop, or to one call of a function.
  template <typename Place>
  class [[nodiscard]] Within {
   public:
    Within(std::vector<Place>& places, Place place) : places_(places) { places.push_back(place); }
    Within(const Within&) = delete;
    Within& operator=(const Within&) = delete;
    ~Within() { places_.pop_back(); }

   private:
    std::vector<Place>& places_;
  };
  Within<Expr> within_step(Expr counter) { return {steps_, counter}; }
  Within<const syntax::Node*> within_call(const syntax::Node& caller) {
    return {callers_, &caller};
  }

  // A u64 scalar from which the node draws. With a seed of its own, the node's keys depend on that
  // and on the number of calls so far, so they are the same in every process.
  Expr key(const syntax::Node& node, std::optional<double> seed);

  size_t draw_count() const { return draw_count_; }

  // Makes globals of the counts that were read. The function has all of its other results.
  void add_globals(graph::Entry& entry, graph::Module& module);

 private:
  Expr count(const std::string& global);

  Builder& builder_;
  size_t draw_count_ = 0;
  Exprs steps_;
  std::vector<const syntax::Node*> callers_;
  std::map<std::vector<const syntax::Node*>, uint64_t> numbers_;  // of nodes, after their callers
  std::map<std::string, Value> counts_;                           // by the names of their globals
};

}  // namespace tenon::onnx
