// One node, as the function that translates it sees it.
#pragma once

#include <fmt/ranges.h>

#include <span>
#include <utility>

#include "import/common/checked_node.h"
#include "import/common/creation.h"
#include "import/common/indexing.h"
#include "import/common/known_values.h"
#include "import/common/reductions.h"
#include "import/common/views.h"
#include "import/onnx/syntax.h"

namespace tenon::onnx {

using namespace importing;

class Node;
class Translator;
struct Sequence;

inline constexpr size_t kAnyCount = SIZE_MAX;

struct OpDefinition {
  // What the translator does with the op's floats. precision.h says why.
  enum Elements : uint8_t {
    AsDeclared = 0,
    Floats = 1,      // its first input is a float
    Moves = 2,       // it makes no new numbers, so f16 becomes f32 only if it was computed
    Computes = 4,    // f16 becomes f32
    Multiplies = 8,  // the same, but its second input stays as it is stored
    Widened = 16,    // every narrow float becomes f32, and results take the first input's type
    WidenedFloats = Floats | Widened,
  };
  std::string_view name;  // with its domain
  Exprs (*translate)(Node&);
  size_t most_inputs;
  std::string_view attributes;  // between spaces; a node that has another is refused
  int elements = AsDeclared;
};
using OpFamily = std::span<const OpDefinition>;

class Node : public CheckedNode {
 public:
  using Inputs = std::vector<std::optional<Value>>;
  using Attributes = std::map<std::string_view, const syntax::Attribute*>;

  Node(Translator& translator, const syntax::Node& syntax, int64_t version);

  Translator& translator;
  const syntax::Node& syntax;
  int64_t version;  // of its domain's opset
  Inputs given;
  Attributes attributes;

  // A text that is equal for nodes which apply the same op to the same values. Nothing if it would
  // be long.
  std::optional<std::string> identity() const;

  // Inputs and outputs

  bool has(size_t number) const { return number < given.size() && given[number]; }
  bool wants(size_t output) const;
  std::string name() const;  // of its first output, after which the sizes that it makes are named
  Value value(size_t number) const;  // which may be a sequence
  const Sequence& sequence(size_t number) const;
  Expr input(size_t number) const;
  Expr input(size_t number, int rank) const;
  Expr input_of_rank_at_least(size_t number, int rank) const;
  Expr input_of_shape(size_t number, const Shape& shape) const;
  Expr scalar(size_t number) const;  // of a tensor that has one element
  Expr indices(size_t number) const;
  Exprs inputs() const;
  Expr wide_input(
      size_t number) const;  // a narrow float as f32, and not rounded if it was computed

  // The elements of an input. Those that depend on data are measured, and constants are then
  // pinned.
  Dims sizes(size_t number) const;
  Dim size(size_t number) const;
  std::vector<int64_t> constant_integers(size_t number) const;
  std::vector<double> constant_reals(size_t number) const;

  // Attributes. Those without a default are required.

  bool has(std::string_view name) const { return attributes.contains(name); }
  const syntax::Attribute& attribute(std::string_view name) const;
  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  int64_t positive(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  bool flag(std::string_view name, bool otherwise = false) const;
  double real(std::string_view name, double otherwise) const;
  // The first choice is the default.
  std::string_view choice(std::string_view name,
                          std::initializer_list<std::string_view> choices) const;
  // Exactly `count` of them, none below `least`, which is also the default.
  Dims integers(std::string_view name, size_t count, int64_t least) const;
  ElementType element_type(std::string_view name, std::optional<ElementType> otherwise = {}) const;
  const syntax::Graph& graph(std::string_view name) const;

  // Later opsets moved many attributes to inputs. These take either, and give nothing for neither.
  std::optional<Dims> sizes(std::string_view name, size_t number) const;
  std::optional<std::vector<int64_t>> constant_integers(std::string_view name, size_t number) const;

  // Sizes, as assumptions.h describes

  void require_nonnegative(const Dim& dim, const Dim& a, const Dim& b,
                           std::string_view message) const override;
  // A step whose hopes have failed goes on with the wrong data, and must find no fault with them.
  void require_in_call(Expr holds, std::string_view message,
                       const Exprs& numbers = {}) const override;
  // Assumes one of the cases, in each of which some Dims are not negative, and gives its number.
  // The first is the likeliest. A call that fits none is invalid.
  size_t choose(const std::vector<Dims>& cases, const Dim& a, const Dim& b,
                std::string_view message) const;
  // Assumes that a size is what it is in the example.
  int64_t pin(const Dim& size, std::string_view what) const;

 private:
  Dim common_size(const Dim& a, const Dim& b, std::string_view message) const override;
  Expr stretchable(Expr x, int along, const Dim& size, std::string_view message) const override;
};

}  // namespace tenon::onnx
