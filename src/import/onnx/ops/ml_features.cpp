// The ops of ai.onnx.ml that scale, mend, pick and join numeric features.
#include <cmath>

#include "import/onnx/ops/ml_tables.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// One parameter for all of x, or one for each feature. They repeat in the order of the elements.
Expr for_each_feature(const Node& node, Expr parameters, Expr x) {
  if (x.rank() <= 2 || parameters.size(0) == 1)
    return node.along(parameters, x.shape(), x.rank() - 1);
  const Dim count = node.require_equal(parameters.size(0), x.size(1),
                                       "has parameters for {0} features, and is given {1}");
  return view(parameters, x.shape(), {mod(linearize(identity_map(x.rank()), x.shape()), count)});
}

Exprs scale_features(Node& node) {
  const Expr given = node.input_of_rank_at_least(0, 1);
  const Expr x = given.element() == kF64 ? given : given.to(kF32);
  const std::vector<double> offsets = listed_reals(node, "offset");
  const std::vector<double> scales = listed_reals(node, "scale");
  node.require(!scales.empty(), "lacks the attribute scale");
  require_listed(node, "offsets", offsets.size(), scales.size());
  const auto spread = [&](const std::vector<double>& parameters) {
    return for_each_feature(node, table(node.builder, parameters, x.element()), x);
  };
  return {((x - spread(offsets)) * spread(scales)).to(kF32)};
}

Exprs normalize_samples(Node& node) {
  const Expr x = samples_of(node).to(kF32);
  const std::string_view norm = node.choice("norm", {"MAX", "L1", "L2"});
  const Expr largest = select(is_nan(x), identity_of(ScalarOp::Maximum, x), x);
  const Expr total = norm == "MAX" ? reduce(ScalarOp::Maximum, largest, {1})
                                   : vector_norm(abs(x), {1}, norm == "L1" ? 1 : 2);
  return {
      reshape(x / unreduce(select(total == 0, 1, total), x.shape(), {1}), node.input(0).shape())};
}

Exprs impute_features(Node& node) {
  const Expr x = node.input_of_rank_at_least(0, 1);
  const bool is_float = x.element().is_float();
  const std::string_view name = is_float ? "imputed_value_floats" : "imputed_value_int64s";
  Expr fills = Expr(node.builder, node.builder.constant(listed(node, name))).to(x.element());
  node.require(fills.rank() == 1 && fills.size(0) != 0, "takes {}, and lacks the attribute {}",
               type_name(x), name);
  const Dim features = x.size(std::min(1, x.rank() - 1));
  if (features.is_constant() && features != fills.size(0)) fills = slice(fills, 0, 0, 1);
  const double replaced_real = node.real("replaced_value_float", 0);
  const Expr is_missing = !is_float                   ? x == node.integer("replaced_value_int64", 0)
                          : std::isnan(replaced_real) ? is_nan(x)
                                                      : x == replaced_real;
  return {select(is_missing, for_each_feature(node, fills, x), x)};
}

Exprs binarize_features(Node& node) {
  const Expr x = node.input(0);
  const Expr real = x.element().is_float() ? x : x.to(kF64);
  node.require_in_call(~reduce(ScalarOp::Maximum, is_nan(ravel(real)), {0}), "is given a NaN");
  return {(real > node.real("threshold", 0)).to(x.element())};
}

Exprs extract_features(Node& node) {
  const Expr given = node.input_of_rank_at_least(0, 1), columns = ravel(node.indices(1));
  const Expr x = given.rank() == 1 ? insert_axis(given, 0) : given;
  const int last = x.rank() - 1;
  node.require_within_in_call(columns, 0, x.size(last), "has the index {}, for {} features");
  return {take(x, last, columns)};
}

// Each input is cut, or filled up with zeros, to its stated width.
Exprs join_features(Node& node) {
  const std::vector<int64_t> widths = listed_integers(node, "inputdimensions");
  require_listed(node, "inputdimensions", widths.size(), node.inputs().size());
  Exprs pieces;
  for (const Dim& width : node.integers("inputdimensions", widths.size(), 0)) {
    Expr x = node.input_of_rank_at_least(pieces.size(), 1).to(kF32);
    if (x.rank() == 1) x = insert_axis(x, 0);
    const Dim samples = node.require_equal(pieces.empty() ? x.size(0) : pieces[0].size(0),
                                           x.size(0), "joins {0} samples with {1}");
    x = reshape(x, {x.size(0), element_count(erased(x.shape(), 0))});
    pieces.push_back(pad(x, x.like(0), {samples, width}));
  }
  return {concatenate(pieces, 1)};
}

constexpr OpDefinition kMlFeatureOps[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", extract_features, 2, ""},
    {"ai.onnx.ml.Binarizer", binarize_features, 1, "threshold"},
    {"ai.onnx.ml.FeatureVectorizer", join_features, kAnyCount, "inputdimensions"},
    {"ai.onnx.ml.Imputer", impute_features, 1,
     "imputed_value_floats imputed_value_int64s replaced_value_float replaced_value_int64"},
    {"ai.onnx.ml.Normalizer", normalize_samples, 1, "norm"},
    {"ai.onnx.ml.Scaler", scale_features, 1, "offset scale"},
};

}  // namespace

OpFamily ml_feature_ops() { return kMlFeatureOps; }

}  // namespace tenon::onnx
