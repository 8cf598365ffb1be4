// Writes Dims as the straight-line program that the runtime evaluates before a call.
#pragma once

#include <map>
#include <unordered_map>

#include "module_generated.h"
#include "support/dim.h"

namespace tenon {

class SizeProgram {
 public:
  // The number of the step that gives the value.
  uint32_t add(const Dim& dim);
  std::vector<uint32_t> add(const std::vector<Dim>& dims);

  const std::vector<schema::SizeStep>& steps() const { return steps_; }

 private:
  uint32_t add(const Atom& atom);
  uint32_t step(schema::SizeOp op, int64_t a, uint32_t b = 0);

  std::vector<schema::SizeStep> steps_;
  std::map<std::tuple<schema::SizeOp, int64_t, uint32_t>, uint32_t> numbers_;
  std::unordered_map<Dim, uint32_t> atoms_;
};

}  // namespace tenon
