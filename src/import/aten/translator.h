// Walks a program's nodes, and has the table of ops build each.
#pragma once

#include <unordered_map>

#include "import/aten/memory.h"
#include "import/aten/spellings.h"
#include "import/aten/symbols.h"

namespace tenon::aten {

// A node that Tenon cannot translate.
struct Lack {
  std::string node, op, reason;
};

class Translator {
 public:
  using Variables = std::vector<Memory::Variable>;

  Translator(const OpTable& ops, SourceFile& file, Builder& builder, Sizes& sizes, Symbols& symbols,
             Memory& memory)
      : ops_(ops),
        file_(file),
        builder_(builder),
        sizes_(sizes),
        symbols_(symbols),
        memory_(memory) {}

  // Builds the graph's ops where the builder stands. There is an argument for each of its inputs,
  // which it may update, and a result for each of its outputs.
  Variables inline_graph(const syntax::Graph& graph, const Variables& arguments);
  // The same for the body of a loop or a branch. Each value is the parts of a tensor, or a scalar.
  std::vector<Exprs> inline_pure_graph(const syntax::Graph& graph,
                                       const std::vector<Exprs>& arguments);

  // A node that is refused does not stop the walk, so that one report can list them all.
  const std::vector<Lack>& lacks() const { return lacks_; }

  Builder& builder() { return builder_; }
  Sizes& sizes() { return sizes_; }
  Symbols& symbols() { return symbols_; }
  const syntax::Graph& graph() const { return scope_->graph; }
  Location file() const { return {&file_}; }

  Declared declared(const std::string& tensor) const;
  Dim size_of(const std::string& sym_int) const;
  bool is_complex(const syntax::Argument& argument) const;
  // One tensor, or the two parts of a complex one. A number is made as `wanted`, if that is given.
  Exprs parts_of(const syntax::Argument& argument, std::optional<ElementType> wanted = {});
  // A real tensor that one op has made, as an argument for another.
  syntax::Argument argument_for(Expr x);
  // For an op that changes an argument besides its results.
  void update(const syntax::Argument& tensor, const Exprs& parts);

  // The counter of random numbers: a last parameter of the function, from when it is first read.
  Expr& random_counter();
  const std::optional<Expr>& last_random_counter() const { return random_counter_; }

 private:
  struct Scope {
    const syntax::Graph& graph;
    std::unordered_map<std::string, Memory::Variable> variables;
  };

  Memory::Variable variable_of(const syntax::Argument& argument);
  void define(const syntax::Argument& name, const Memory::Variable& variable);
  bool computes_known_sizes(const syntax::Node& syntax) const;
  void translate(const syntax::Node& syntax);
  void inline_wrapped(const Node& node);
  void apply_and_store(Node& node, const Spelling& spelling);
  std::vector<Exprs> apply(Node& node, const OpDefinition& definition);
  Expr as_declared(const Node& node, size_t output, Expr x);
  void stand_in_for(const syntax::Node& syntax);

  const OpTable& ops_;
  SourceFile& file_;
  Builder& builder_;
  Sizes& sizes_;
  Symbols& symbols_;
  Memory& memory_;
  Scope* scope_ = nullptr;
  std::optional<ElementType> autocast_;  // of the node in hand
  std::optional<Expr> random_counter_;
  std::vector<Lack> lacks_;
};

// The type of one of a graph's tensors.
Declared declared_in(const syntax::Graph& graph, const std::string& tensor, Symbols& symbols);

}  // namespace tenon::aten
