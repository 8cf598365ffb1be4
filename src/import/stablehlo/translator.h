// Walks the ops of a function, and has the op table check and build each of them.
//
// To import, it follows values from the entry's arguments, and makes a graph function of a callee
// for each set of shapes that it is called with. To verify, it gives each op operands of their
// declared types, with a new symbol for each `?`, and throws away what the op builds.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>

#include "import/common/sizes.h"
#include "import/stablehlo/op.h"
#include "import/stablehlo/ops/checks.h"
#include "import/stablehlo/program.h"

namespace tenon::stablehlo {

// A graph function that is being built.
struct Frame {
  Frame(std::string name, const Facts& facts)
      : function{std::move(name)}, builder(function, function.body), known(function, facts) {}

  Expr add_parameter(graph::Type type);

  graph::Function function;
  Builder builder;
  KnownValues known;
  Arrays state;                // the mutable globals, if the function touches any
  bool inlines_calls = false;  // true within a scalar region
};

// Who runs the ops that are being built, in a program for several ranks.
enum class Scope : uint8_t {
  Whole,  // one caller for all ranks, on whole tensors
  Rank,   // each rank, outside a shard_map
  Body,   // each rank, within a shard_map
};

class Translator {
 public:
  // Imports into `entry`, and appends callees to `module`.
  Translator(const Program& program, Sizes& sizes, Frame& entry, graph::Module& module,
             bool tracks_sizes);

  // Checks the constraints of each op of a function.
  static void verify(const Program& program, const mlir::Operation& function);

  // Builds the region's ops where the builder stands, and returns what the region does.
  Arrays inline_region(const mlir::Region& region, const Arrays& arguments);
  Arrays call(const mlir::Operation& function, const Arrays& arguments);

  // Checks and builds `op` as if it were the op that `definition` describes.
  Arrays apply(const OpDefinition& definition, const mlir::Operation& op, Arrays operands,
               Attributes attributes);

  bool only_verifies() const { return module_ == nullptr; }
  Arrays placeholders(const mlir::Type& type);
  Dim unknown_size() { return Symbol{Symbol::Size, unknown_count_++}; }

  const Program& program() const { return program_; }
  Sizes& sizes() { return sizes_; }
  Frame& frame() { return *frame_; }
  Builder& builder() { return frame_->builder; }
  KnownValues& known() { return frame_->known; }

  // Where the check ops put what they compare. Without it, they are refused.
  void collect_checks(std::vector<Comparison>& comparisons);
  std::vector<Comparison>* comparisons();

  // Names that JAX gave to symbols.
  const std::map<Symbol, std::string>& size_names() const { return size_names_; }

  Scope scope = Scope::Rank;
  // In Scope::Whole, the shard_maps that have been launched. Their bodies are yet to be imported.
  std::vector<const mlir::Operation*> launched;

 private:
  struct Specialization {
    graph::FunctionId id;
    Arrays results;  // without parts; the state comes last
    std::vector<std::optional<Dims>> known_results;
  };

  Translator(const Program& program, Sizes& sizes, Frame& frame);

  void translate(const mlir::Operation& op);
  void verify_region(const mlir::Region& region);
  Arrays lookup(const std::vector<const mlir::Value*>& values);
  void bind(const std::vector<const mlir::Value*>& values, Arrays arrays);
  Specialization specialize(const mlir::Operation& function, const Arrays& arguments,
                            const Arrays& state);
  void name_sizes(const mlir::Operation& function);

  const Program& program_;
  Sizes& sizes_;
  Frame* frame_;
  graph::Module* module_ = nullptr;
  bool tracks_sizes_ = true;
  std::unordered_map<const mlir::Value*, Arrays> values_;
  std::unordered_map<std::string, Specialization> specializations_;
  std::map<Symbol, std::string> size_names_;
  std::vector<Comparison>* comparisons_ = nullptr;
  const graph::Block* checked_block_ = nullptr;
  uint32_t unknown_count_ = 0;
  int depth_ = 0;
  size_t translated_count_ = 0;
};

}  // namespace tenon::stablehlo
