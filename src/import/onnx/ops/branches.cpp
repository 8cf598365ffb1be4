// If. It is built in the first of these ways that suits it:
//
//   as a Case, if its sides give the same shapes and require nothing of sizes;
//   as a specialization for each side, if it is most of the model, as in a merged decoder;
//   in stages, if its sides give the same ranks;
//   as one side, which the code assumes to be taken.
#include "import/onnx/ops/branches.h"

#include <algorithm>

#include "import/common/control_flow.h"
#include "import/onnx/ops/carrier.h"
#include "import/onnx/ops/table.h"
#include "support/override.h"

namespace tenon::onnx {
namespace {

constexpr std::string_view kOtherSide = "takes a branch that the code does not have";

Exprs branch_in_stages(const Node& node, Expr condition, const std::function<Exprs(bool)>& side) {
  Translator& translator = node.translator;
  Carrier carrier(node);
  const auto packed_side = [&](bool taken) {
    return translator.locally([&] { return carrier.pack(side(taken)); });
  };
  return carrier.settle([&] {
    std::optional<Exprs> made = translator.stages().branch(condition, packed_side, node.name());
    if (!made) translator.uneven_branches.insert(&node.syntax);
    node.require(made.has_value(), "has branches that differ in rank");
    return made;
  });
}

class If {
 public:
  explicit If(const Node& node) : node_(node), condition_(truth(node, node.input(0))) {}

  Exprs results() {
    node_.require(graph(true).outputs.size() == graph(false).outputs.size(),
                  "has branches with {} and {} results", graph(true).outputs.size(),
                  graph(false).outputs.size());
    if (const std::optional<bool> known = known_truth(node_, condition_)) return side(*known);
    if (assumptions_.place == Assumptions::InCase) return as_case();
    if (assumptions_.guide().has_forked && is_most_of_model()) return forked();
    if (translator_.uneven_branches.contains(&node_.syntax)) return assumed(true);
    if (std::optional<Exprs> made = attempt(node_, [&] { return as_case(); })) return *made;
    if (assumptions_.place == Assumptions::InWhile) return assumed(true);
    if (is_most_of_model()) return forked();
    if (std::optional<Exprs> made = attempt(node_, [&] { return in_stages(); })) return *made;
    return assumed(unfinished_side_ != true);
  }

 private:
  const syntax::Graph& graph(bool taken) const {
    return node_.graph(taken ? "then_branch" : "else_branch");
  }
  Exprs side(bool taken) const { return translator_.inline_graph(graph(taken), {}); }

  Exprs as_case() const {
    const Override inside(assumptions_.place, assumptions_.place == Assumptions::Open
                                                  ? Assumptions::InCase
                                                  : assumptions_.place);
    const size_t hope_count = assumptions_.hopes.size();
    std::optional<std::vector<graph::Type>> types;
    return branch(condition_, [&](bool taken) {
      Exprs made = side(taken);
      node_.require(!made.empty() && !has_sequence(node_, made) &&
                        assumptions_.hopes.size() == hope_count &&
                        types.value_or(types_of(made)) == types_of(made),
                    "has branches that differ");
      types = types_of(made);
      return made;
    });
  }

  Exprs in_stages() {
    const auto watched_side = [&](bool taken) {
      unfinished_side_ = taken;
      Exprs made = side(taken);
      unfinished_side_.reset();
      return made;
    };
    return branch_in_stages(node_, condition_, watched_side);
  }

  // A call that tries the wrong specialization first works out the condition twice.
  bool is_most_of_model() const {
    const syntax::Graph& model = translator_.main_graph();
    return std::ranges::any_of(model.nodes, [&](auto& each) { return &each == &node_.syntax; }) &&
           2 * (count_nodes(graph(true)) + count_nodes(graph(false))) > count_nodes(model) &&
           translator_.is_made_of_little(condition_);
  }

  Exprs forked() const {
    Guide& guide = assumptions_.guide();
    const bool taken = assume_truth(node_, node_.input(0), guide.side, kOtherSide);
    guide.has_forked |= is_guess();
    guide.has_guessed_structure |= is_guess();
    return side(taken);
  }

  // If this side is refused too, no guess is at fault.
  Exprs assumed(bool likelier) const {
    branch_if_wavering(node_, holds() - 1);
    Exprs made = side(assume_truth(node_, node_.input(0), likelier, kOtherSide));
    assumptions_.guide().has_guessed_structure |= is_guess();
    return made;
  }

  Dim holds() const { return translator_.sizes_of(node_, node_.input(0), "holds")[0]; }
  bool is_guess() const { return !assumptions_.in_example(holds()); }

  const Node& node_;
  Translator& translator_ = node_.translator;
  Assumptions& assumptions_ = translator_.assumptions();
  Expr condition_;
  std::optional<bool> unfinished_side_;
};

constexpr OpDefinition kBranchOps[] = {
    {"If", [](Node& node) { return If(node).results(); }, 1, "else_branch then_branch"},
};

}  // namespace

Expr truth(const Node& node, Expr x) {
  node.require(x.element().is_bool() && !node.translator.sequence(x.value()),
               "has a condition that is not one i1");
  node.require_equal(element_count(x.shape()), 1, "has a condition of {0} elements; expected one");
  return reshape(x, {});
}

std::optional<bool> known_truth(const Node& node, Expr condition) {
  const std::optional<Dims> known = node.translator.known_sizes(node, condition);
  if (known && node.facts().proves_at_most(1, known->at(0))) return true;
  if (known && node.facts().proves_at_most(known->at(0), 0)) return false;
  const std::optional<Tensor> constant = node.translator.known_constant(node, condition);
  return constant ? std::optional(constant->at(0).bits != 0) : std::nullopt;
}

bool has_sequence(const Node& node, const Exprs& values) {
  return std::ranges::any_of(values, [&](Expr x) { return node.translator.sequence(x.value()); });
}

size_t count_nodes(const syntax::Graph& graph) {
  size_t count = graph.nodes.size();
  for (const syntax::Node& node : graph.nodes) {
    for (const syntax::Attribute& attribute : node.attributes)
      count += attribute.graph ? count_nodes(*attribute.graph) : 0;
  }
  return count;
}

bool assume_truth(const Node& node, Expr condition, bool likelier, std::string_view otherwise) {
  const Dim holds = node.translator.sizes_of(node, condition, "holds")[0];
  const auto being = [&](bool value) { return Dims{value ? holds - 1 : -holds}; };
  const bool value =
      likelier == (node.choose({being(likelier), being(!likelier)}, 0, 0, otherwise) == 0);
  node.translator.assumptions().guide().note(Guide::Truth, value);
  return value;
}

void branch_if_wavering(const Node& node, const Dim& dim) {
  Translator& translator = node.translator;
  const auto may_hold = [&](const Dim& premise) {
    return Sizes(translator.sizes()).require_nonnegative(premise, [] {
      return Sizes::Complaint();
    });
  };
  if (!translator.offers_rest_of_graph || !translator.assumptions().may_waver(dim) ||
      !may_hold(dim) || !may_hold(-dim - 1))
    return;
  node.require(translator.can_measure(), "has ranks that change from step to step");
  throw RestOfGraph([node, dim](const std::function<Exprs()>& rest) {
    const auto side = [&](bool holds) {
      node.require_nonnegative(holds ? dim : -dim - 1, 0, 0, kOtherSide);
      return rest();
    };
    return attempt(node,
                   [&] { return branch_in_stages(node, iota(node.builder, {}, dim) >= 0, side); });
  });
}

std::optional<Exprs> attempt(const Node& node, const std::function<Exprs()>& build) {
  std::optional<Exprs> made;
  try {
    node.translator.transact([&] { made = build(); });
  } catch (const Error&) {
    made.reset();
  }
  node.translator.assumptions().guide().note(Guide::Attempt, made.has_value());
  return made;
}

OpFamily branch_ops() { return kBranchOps; }

}  // namespace tenon::onnx
