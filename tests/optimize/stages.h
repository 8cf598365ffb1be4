// Runs the optimizer on a test program, and answers questions about what it made.
#pragma once

#include <gtest/gtest.h>

#include "optimize/memory/memory_plan.h"
#include "tenon/compiler.h"
#include "tests/programs/layers.h"
#include "tests/programs/program.h"

namespace tenon::testing {

class Optimized {
 public:
  // Runs the passes up to the first that is named `last`. After each, the module must be valid and
  // must give the example's answer on the reference, or the current test fails.
  explicit Optimized(const diff::Example& example, std::string_view last = "plan_memory",
                     const CompileOptions& options = {});

  const graph::Module& module() const { return module_; }
  const graph::Function& main() const { return module_.function(module_.entries[0].function); }
  const optimize::MemoryPlan& plan() const;

  // The names of the entry's ops, those in regions too, as the printer spells them.
  std::vector<std::string> ops() const;
  int count(std::string_view name) const;
  const graph::Op& first(std::string_view name) const;

  int kernels() const { return count("fusion"); }
  int copies() const { return count("copy"); }

 private:
  graph::Module module_;
  std::vector<optimize::MemoryPlan> plans_;
};

class PassTest : public ::testing::Test {
 protected:
  // Ends the program.
  Optimized after(std::string_view pass, const Values& results, const CompileOptions& options = {});

  Value matrix(ElementType element = kF32) { return p.input(element, {rows, 48}); }

  Program p{0, true};
  Dim rows = p.size();
};

}  // namespace tenon::testing
