// PyTorch's symbolic sizes, which are SymPy formulas, as Dims.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "import/aten/syntax.h"
#include "support/dim.h"

namespace tenon::aten {

class Symbols {
 public:
  // Gives the value of a symbol that has none yet, or fails.
  using Unknown = std::function<Dim(const std::string& name)>;

  // Fails if the formula is not one of integers, or has a symbol that nothing defines.
  Dim evaluate(const syntax::Size& size, const Unknown& unknown = {}) const;

  void define(const std::string& name, const Dim& value) { values_[name] = value; }
  const std::map<std::string, Dim>& values() const { return values_; }

 private:
  std::map<std::string, Dim> values_;
};

}  // namespace tenon::aten
