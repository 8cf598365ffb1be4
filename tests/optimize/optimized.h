// Runs passes on a test program, checks each of them, and answers questions about what they made.
#pragma once

#include <gtest/gtest.h>

#include "diff/example.h"
#include "driver/pipeline.h"
#include "graph/printer.h"

namespace tenon::testing {

inline constexpr graph::PrintOptions kExactText = {.whole_constants = true, .locations = false};

struct Passes {
  CompileOptions options;
  MemoryTradeoffs tradeoffs;
  std::vector<std::string> names;

  // Adds the pipeline's passes, as the options have them, up to the first that is named `last`.
  Passes& through(std::string_view last = "plan_memory");
};

// The module with random inputs and weights, each symbolic size at 7, and the reference's answer.
diff::Example example_of(graph::Module module);

class Optimized {
 public:
  // At the start and after each pass, the module must be valid and must read back from its text.
  // What is read back must give the example's answer, if it has one. Otherwise the test fails.
  Optimized(const diff::Example& example, const Passes& passes);

  const graph::Module& module() const { return module_; }
  const graph::Function& main() const { return module_.function(module_.entries[0].function); }
  const optimize::MemoryPlan& plan() const;

  // Of the entry's ops, those in regions too, by the names that the printer gives them.
  int count(std::string_view name) const;

 private:
  void run(std::string_view name, const Passes& passes);

  graph::Module module_;
  std::vector<optimize::MemoryPlan> plans_;
};

}  // namespace tenon::testing
