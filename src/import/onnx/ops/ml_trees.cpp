// The tree ensembles of ai.onnx.ml: how they state their trees, and what they make of the totals.
#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "import/onnx/ops/forest_walk.h"
#include "import/onnx/ops/ml_tables.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Each target costs a column of every table.
constexpr int64_t kMostTreeTargets = 1 << 20;

// Attributes that have an entry for each node, or for each weight.
struct TreeColumns {
  const Node& node;
  std::string_view prefix;
  size_t count;

  std::vector<int64_t> integers(std::string_view suffix) const {
    const std::string name = fmt::format("{}_{}", prefix, suffix);
    std::vector<int64_t> column = listed_integers(node, name);
    require_listed(node, name, column.size(), count);
    return column;
  }
  std::vector<double> reals(std::string_view suffix) const {
    const std::string name = fmt::format("{}_{}", prefix, suffix);
    std::vector<double> column =
        listed_reals(node, first_present(node, {name + "_as_tensor", name}));
    require_listed(node, name, column.size(), count);
    return column;
  }
  std::vector<int64_t> passes_nan() const {
    std::vector<int64_t> column = listed_integers(node, "nodes_missing_value_tracks_true");
    column.resize(count);
    return column;
  }
};

// The older ops list leaves among the nodes, which they name by the ids of a tree and a node.
Forest read_numbered_trees(const Node& node, std::string_view weight_prefix, int64_t targets) {
  constexpr std::array<std::string_view, 6> kTests = {"BRANCH_LEQ", "BRANCH_LT", "BRANCH_GTE",
                                                      "BRANCH_GT",  "BRANCH_EQ", "BRANCH_NEQ"};
  const std::vector<std::string_view>& modes = node.attribute("nodes_modes").texts;
  const TreeColumns nodes = {node, "nodes", modes.size()};
  const std::vector<int64_t> trees = nodes.integers("treeids"), ids = nodes.integers("nodeids");
  Forest forest = {.targets = targets};
  std::map<std::pair<int64_t, int64_t>, Forest::Link> links;
  for (int64_t i = 0, branches = 0; i < std::ssize(modes); ++i) {
    const Forest::Link link = modes[i] == "LEAF" ? ~std::ssize(forest.leaves) : branches++;
    if (link < 0) forest.leaves.emplace_back();
    if (i == 0 || trees[i] != trees[i - 1]) forest.roots.push_back(link);
    links.emplace_hint(links.end(), std::pair(trees[i], ids[i]), link);
    node.require(std::ssize(links) > i, "has two nodes {} in tree {}", ids[i], trees[i]);
  }
  const auto link_to = [&](int64_t tree, int64_t id) {
    const auto found = links.find({tree, id});
    node.require(found != links.end(), "refers to the node {} of tree {}, which it lacks", id,
                 tree);
    return found->second;
  };

  const std::vector<int64_t> features = nodes.integers("featureids"), nans = nodes.passes_nan();
  const std::vector<int64_t> yes = nodes.integers("truenodeids"),
                             no = nodes.integers("falsenodeids");
  const std::vector<double> values = nodes.reals("values");
  for (size_t i = 0; i < modes.size(); ++i) {
    if (modes[i] == "LEAF") continue;
    const auto* test = std::ranges::find(kTests, modes[i]);
    node.require(test != kTests.end(), "has a node of the mode '{}'", modes[i]);
    forest.branches.push_back({static_cast<Forest::Test>(test - kTests.begin()),
                               features[i],
                               {values[i]},
                               nans[i] != 0,
                               link_to(trees[i], yes[i]),
                               link_to(trees[i], no[i])});
  }

  const std::vector<int64_t> voted = listed_integers(node, fmt::format("{}_ids", weight_prefix));
  const TreeColumns votes = {node, weight_prefix, voted.size()};
  const std::vector<int64_t> in_trees = votes.integers("treeids"), at = votes.integers("nodeids");
  const std::vector<double> weights = votes.reals("weights");
  for (size_t i = 0; i < voted.size(); ++i) {
    const Forest::Link link = link_to(in_trees[i], at[i]);
    if (link < 0) forest.leaves[~link].push_back({voted[i], weights[i]});
  }
  return forest;
}

// TreeEnsemble lists branches and leaves apart, and names them by their positions.
Forest read_listed_trees(const Node& node, int64_t targets) {
  Forest forest = {.targets = targets};
  const std::vector<int64_t> voted = listed_integers(node, "leaf_targetids");
  const std::vector<double> weights = TreeColumns{node, "leaf", voted.size()}.reals("weights");
  for (size_t i = 0; i < voted.size(); ++i) forest.leaves.push_back({{voted[i], weights[i]}});

  const std::vector<int64_t> modes = listed_integers(node, "nodes_modes");
  const auto link_to = [&](int64_t position, bool is_leaf) {
    node.require(position >= 0 && position < std::ssize(is_leaf ? voted : modes),
                 "refers to the {} {}, which it lacks", is_leaf ? "leaf" : "node", position);
    return is_leaf ? ~position : position;
  };
  const TreeColumns nodes = {node, "nodes", modes.size()};
  const std::vector<int64_t> features = nodes.integers("featureids"), nans = nodes.passes_nan();
  const std::vector<int64_t> yes = nodes.integers("truenodeids"),
                             no = nodes.integers("falsenodeids");
  const std::vector<int64_t> yes_ends = nodes.integers("trueleafs");
  const std::vector<int64_t> no_ends = nodes.integers("falseleafs");
  const std::vector<double> splits = nodes.reals("splits");
  const std::vector<double> members = listed_reals(node, "membership_values");
  auto set = members.begin();  // a NaN ends each
  for (size_t i = 0; i < modes.size(); ++i) {
    node.require(modes[i] >= 0 && modes[i] <= static_cast<int>(Forest::Test::Member),
                 "has a node of the mode {}", modes[i]);
    const auto test = static_cast<Forest::Test>(modes[i]);
    std::vector<double> values = {splits[i]};
    if (test == Forest::Test::Member) {
      node.require(set != members.end(), "has too few membership_values");
      const auto end = std::find_if(set, members.end(), [](double x) { return std::isnan(x); });
      values.assign(set, end);
      set = end == members.end() ? end : end + 1;
    }
    forest.branches.push_back({test, features[i], std::move(values), nans[i] != 0,
                               link_to(yes[i], yes_ends[i] != 0), link_to(no[i], no_ends[i] != 0)});
  }
  for (const int64_t root : listed_integers(node, "tree_roots"))
    forest.roots.push_back(link_to(root, false));
  return forest;
}

Expr tree_samples(const Node& node) {
  const Expr x = samples_of(node);
  return x.element() == kF64 ? x : x.to(kF32);
}

int64_t tree_targets(const Node& node) {
  const int64_t targets = node.positive("n_targets");
  node.require(targets <= kMostTreeTargets, "has {} targets; Tenon takes up to {}", targets,
               kMostTreeTargets);
  return targets;
}

std::vector<double> base_values(const Node& node) {
  return listed_reals(node, first_present(node, {"base_values_as_tensor", "base_values"}));
}

Expr plus_base(Expr totals, const std::vector<double>& base) {
  return totals + broadcast_to(table(totals.builder(), base, totals.element()), totals.shape());
}

// In the order of TreeEnsemble's codes.
const std::initializer_list<std::string_view> kAggregates = {"AVERAGE", "SUM", "MIN", "MAX"};

Expr aggregate_trees(const Node& node, const Forest& forest, std::string_view how) {
  const ScalarOp combine = how == "MIN"   ? ScalarOp::Minimum
                           : how == "MAX" ? ScalarOp::Maximum
                                          : ScalarOp::Add;
  const Expr totals = walk_forest(node, forest, tree_samples(node), combine).totals;
  return how == "AVERAGE" ? totals / forest.roots.size() : totals;
}

Exprs tree_ensemble(Node& node) {
  const int64_t how = node.integer("aggregate_function", 1);
  const int64_t transform = node.integer("post_transform", 0);
  node.require(how >= 0 && how < std::ssize(kAggregates), "has {} as its aggregate_function", how);
  node.require(transform >= 0 && transform <= static_cast<int>(Transform::Probit),
               "has {} as its post_transform", transform);
  const Forest forest = read_listed_trees(node, tree_targets(node));
  const Expr totals = aggregate_trees(node, forest, kAggregates.begin()[how]);
  return {transformed(totals, static_cast<Transform>(transform)).to(node.input(0).element())};
}

Exprs tree_regressor(Node& node) {
  const Forest forest = read_numbered_trees(node, "target", tree_targets(node));
  Expr totals = aggregate_trees(
      node, forest, node.choice("aggregate_function", {"SUM", "AVERAGE", "MIN", "MAX"}));
  if (const std::vector<double> base = base_values(node); !base.empty()) {
    require_listed(node, "base_values", base.size(), forest.targets);
    totals = plus_base(totals, base);
  }
  return {transformed(totals, post_transform(node)).to(kF32)};
}

// What the weights of a classifier are like. ONNX Runtime reads their meaning from that.
struct VoteSurvey {
  explicit VoteSurvey(const Forest& forest) {
    for (const Forest::Leaf& leaf : forest.leaves) {
      for (const Forest::Vote& vote : leaf) {
        classes.insert(vote.target);
        are_shares &= vote.weight >= 0;
      }
    }
  }
  std::set<int64_t> classes;
  bool are_shares = true;  // of a probability, and not of a margin
};

// Exporters give two classes one score, under the first class's id, and mean the second's. The
// specification is silent on that, so this follows ONNX Runtime. Gives the class and the scores.
Exprs decide_between_two(const Node& node, const ForestTotals& sums, const VoteSurvey& survey) {
  const std::vector<double> base = base_values(node);
  const Transform transform = post_transform(node);
  const Expr has_second = index_along(sums.has_votes, 1, 1);
  Expr first = index_along(sums.totals, 1, 0), second = index_along(sums.totals, 1, 1);
  if (base.size() == 2) {
    second = first + base[1];
    first = select(has_second, -second, first + base[0]);
  } else if (base.size() == 1) {
    first = first + base[0];
  }
  const Expr lone = select(index_along(sums.has_votes, 1, 0), first, 0);
  const bool is_probability = survey.classes.size() == 1 && survey.are_shares;
  const Expr winner = (select(has_second, second, lone) > (is_probability ? 0.5 : 0.0)).to(kI32);
  const Expr pair = transformed(stack({lone, select(has_second, second, 0)}, 1), transform);
  if (base.size() == 2) return {winner, pair};
  const Expr implied = both_scores(lone, is_probability, transform);
  if (!survey.classes.contains(1)) return {winner, implied};
  return {winner, select(broadcast(has_second, pair.shape(), {0}), pair, implied)};
}

Exprs tree_classifier(Node& node) {
  const Expr labels = class_labels(node);
  const Forest forest = read_numbered_trees(node, "class", labels.size(0).offset());
  const ForestTotals sums = walk_forest(node, forest, tree_samples(node), ScalarOp::Add);
  if (forest.targets == 2) {
    const Exprs decided = decide_between_two(node, sums, VoteSurvey(forest));
    return {take(labels, 0, decided[0]), decided[1].to(kF32)};
  }
  std::vector<double> base = base_values(node);
  const Expr has_base = iota(node.builder, sums.totals.shape(), axis(1), kI32) < base.size();
  base.resize(forest.targets);
  const Expr scores = plus_base(sums.totals, base);
  const Expr winner = best_class(select(sums.has_votes | has_base, scores, -INFINITY));
  return {take(labels, 0, winner), transformed(scores, post_transform(node)).to(kF32)};
}

#define TENON_NUMBERED_TREES                                                              \
  "base_values base_values_as_tensor nodes_falsenodeids nodes_featureids nodes_hitrates " \
  "nodes_hitrates_as_tensor nodes_missing_value_tracks_true nodes_modes nodes_nodeids "   \
  "nodes_treeids nodes_truenodeids nodes_values nodes_values_as_tensor post_transform "

constexpr OpDefinition kMlTreeOps[] = {
    {"ai.onnx.ml.TreeEnsemble", tree_ensemble, 1,
     "aggregate_function leaf_targetids leaf_weights membership_values n_targets nodes_falseleafs "
     "nodes_falsenodeids nodes_featureids nodes_hitrates nodes_missing_value_tracks_true "
     "nodes_modes nodes_splits nodes_trueleafs nodes_truenodeids post_transform tree_roots",
     OpDefinition::Floats},
    {"ai.onnx.ml.TreeEnsembleClassifier", tree_classifier, 1,
     TENON_NUMBERED_TREES "class_ids class_nodeids class_treeids class_weights "
                          "class_weights_as_tensor classlabels_int64s classlabels_strings"},
    {"ai.onnx.ml.TreeEnsembleRegressor", tree_regressor, 1,
     TENON_NUMBERED_TREES "aggregate_function n_targets target_ids target_nodeids target_treeids "
                          "target_weights target_weights_as_tensor"},
};

#undef TENON_NUMBERED_TREES

}  // namespace

OpFamily ml_tree_ops() { return kMlTreeOps; }

}  // namespace tenon::onnx
