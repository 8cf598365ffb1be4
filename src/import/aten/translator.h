// Walks a program's nodes, and has the table of ops build each.
#pragma once

#include <unordered_map>

#include "import/aten/node.h"
#include "import/aten/symbols.h"

namespace tenon::aten {

using OpTable = std::map<std::string_view, const OpDefinition*, std::less<>>;

// A node that Tenon cannot translate.
struct Lack {
  std::string node, op, reason;
};

class Translator {
 public:
  Translator(const OpTable& ops, SourceFile& file, graph::Function& function, Sizes& sizes,
             const Symbols& symbols);

  // Builds the graph's ops where the builder stands. There is an argument for each of its inputs,
  // and a result for each of its outputs: the parts of a tensor, one scalar, or nothing for None.
  std::vector<Exprs> inline_graph(const syntax::Graph& graph, const std::vector<Exprs>& arguments);

  // A node that is refused does not stop the walk, so that one report can list them all.
  const std::vector<Lack>& lacks() const { return lacks_; }

  Builder& builder() { return builder_; }
  Sizes& sizes() { return sizes_; }
  Location file() const { return {&file_}; }

  Declared declared(const std::string& tensor) const;
  Dim size_of(const std::string& sym_int) const;
  bool is_complex(const syntax::Argument& argument) const;
  // One tensor, or the two parts of a complex one. A number is made as `wanted`, if that is given.
  Exprs parts_of(const syntax::Argument& argument, std::optional<ElementType> wanted = {});

 private:
  struct Scope {
    const syntax::Graph& graph;
    std::unordered_map<std::string, Exprs> values;
  };

  void translate(const syntax::Node& syntax);
  std::vector<Exprs> apply(Node& node, const OpDefinition& definition);
  void stand_in_for(const syntax::Node& syntax);

  const OpTable& ops_;
  SourceFile& file_;
  Sizes& sizes_;
  const Symbols& symbols_;
  Builder builder_;
  Scope* scope_ = nullptr;
  std::vector<Lack> lacks_;
};

// The type of one of a graph's tensors.
Declared declared_in(const syntax::Graph& graph, const std::string& tensor, const Symbols& symbols);

}  // namespace tenon::aten
