// The values of PyTorch's symbols: sizes of inputs, and sizes that depend on data.
#pragma once

#include <unordered_map>

#include "import/aten/syntax.h"
#include "import/common/checked_node.h"
#include "import/common/stages.h"

namespace tenon::aten {

class Symbols {
 public:
  Symbols(const std::map<std::string, syntax::Range>& ranges, graph::Module& module,
          graph::Builder& builder, importing::Sizes& sizes)
      : ranges_(ranges), builder_(builder), sizes_(sizes), stages_(builder, module, sizes) {}

  // Also has each call check the symbol's range.
  void define(const std::string& name, const Dim& value);
  // A symbol that a scalar holds. It is measured only if it is ever needed as a size.
  void define_as_data(const std::string& name, importing::Expr scalar);
  // Ends a stage of the call, so that the next can be planned with this scalar as a size.
  Dim measure(const std::string& name, importing::Expr scalar);

  // Fails if no Dim equals the formula, or if nothing defines one of its symbols.
  Dim evaluate(const syntax::Size& size);
  // Gives nothing in those cases, or if it would have to measure.
  std::optional<Dim> known(const syntax::Size& size);
  // The name, if the formula is just a symbol, and nothing defines that yet.
  std::optional<std::string> undefined(const syntax::Size& size) const;
  // Defines the one new symbol of a formula such as 2 * n + 1, by the value of the whole.
  void solve(const syntax::Size& size, const Dim& given, const std::string& subject);

  bool is_measured(const Dim& size) const { return stages_.is_measured(size); }
  importing::Stages& stages() { return stages_; }

 private:
  importing::CheckedNode checks_of(const std::string& subject);
  void define(const std::string& name, const Dim& value, const std::string& subject);

  const std::map<std::string, syntax::Range>& ranges_;
  graph::Builder& builder_;
  importing::Sizes& sizes_;
  std::map<std::string, Dim> values_;
  std::map<std::string, importing::Expr> data_;
  std::unordered_map<std::string, Dim> formulas_;  // those that have been read
  importing::Stages stages_;
};

}  // namespace tenon::aten
