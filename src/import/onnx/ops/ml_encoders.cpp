// The ops of ai.onnx.ml that look up categories, and that take or make maps.
#include <bit>
#include <cmath>
#include <map>

#include "import/common/sorting.h"
#include "import/onnx/ops/ml_tables.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

// Floats are looked up by their bits, with one key for all NaNs and one for both zeros.
constexpr int64_t kKeyOfNan = -1;

int64_t search_key(Scalar x) {
  if (!x.type.is_float()) return x.to_int();
  const double real = x.to_double();
  return std::isnan(real) ? kKeyOfNan : real == 0 ? 0 : std::bit_cast<int64_t>(real);
}

Expr search_key(Expr x) {
  if (!x.element().is_float()) return x.to(kI64);
  return select(is_nan(x), kKeyOfNan, select(x == 0, 0, x.to(kF64).bitcast(kI64)));
}

enum class Repeated : uint8_t { FirstCounts, LastCounts };

// Where each of x is among the keys, or their count if it is none of them.
Expr position_among(const Node& node, const Tensor& keys, Expr x, Repeated repeated) {
  if (keys.size() == 0) return full(node.builder, x.shape(), 0, kI64);
  node.require(keys.element().is_float() == x.element().is_float(),
               "looks up {} among keys of type {}", type_name(x), to_string(keys.element()));
  std::map<int64_t, int64_t> positions;
  for (int64_t i = 0; i < keys.size(); ++i) {
    int64_t& position = positions.try_emplace(search_key(keys.at(i)), i).first->second;
    if (repeated == Repeated::LastCounts) position = i;
  }
  const Expr sorted = table(node.builder, std::views::keys(positions), kI64), key = search_key(x);
  const Expr place = search_sorted(sorted, key, Side::Left);
  const Expr found = take(table(node.builder, std::views::values(positions), kI64), 0, place);
  return select(take(sorted, 0, place) == key, found, keys.size());
}

Exprs encode_one_hot(Node& node) {
  const Tensor categories = listed(node, first_present(node, {"cats_strings", "cats_int64s"}));
  node.require(categories.size() > 0, "has no categories");
  const Expr x = node.input(0);
  const Expr whole = x.element().is_float() ? select(is_nan(x), -INFINITY, x) : x;
  const Expr position = position_among(node, categories, whole.to(kI64), Repeated::LastCounts);
  if (!node.flag("zeros", true)) {
    node.require_in_call(reduce(ScalarOp::Minimum, ravel(position) < categories.size(), {0}),
                         "is given an unknown category");
  }
  const Shape shape = join(x.shape(), {categories.size()});
  const Expr column = iota(node.builder, shape, axis(x.rank()));
  return {(broadcast(position, shape, axis_range(0, x.rank())) == column).to(kF32)};
}

Exprs encode_labels(Node& node) {
  const Tensor keys = listed(
      node, first_present(node, {"keys_strings", "keys_int64s", "keys_floats", "keys_tensor"}));
  const std::string_view name =
      first_present(node, {"values_strings", "values_int64s", "values_floats", "values_tensor"});
  const Tensor values = listed(node, name);
  require_listed(node, name, values.size(), keys.size());
  const ElementType element = values.element();
  const std::string_view typed = name == "values_strings" ? "default_string"
                                 : element.is_float()     ? "default_float"
                                                          : "default_int64";
  const Tensor given = listed(node, first_present(node, {"default_tensor", typed}));
  Builder& builder = node.builder;
  const Expr otherwise = given.size() > 0
                             ? Expr(builder, builder.splat(given.at(0), {1})).to(element)
                             : full(builder, {1}, element.is_float() ? -0.0 : -1, element);
  const Expr choices = concatenate({ravel({builder, builder.constant(values)}), otherwise}, 0);
  const bool is_mapper = node.version == 1 || node.syntax.op == "CategoryMapper";
  return {take(choices, 0,
               position_among(node, keys, node.input(0),
                              is_mapper ? Repeated::LastCounts : Repeated::FirstCounts))};
}

// A map is two inputs: its values, and its keys, in increasing order.
Expr spread_map(Expr values, Expr positions, const Dim& size) {
  const Expr zeros = full(values.builder(), {size}, 0, values.element());
  return insert_axis(scatter_along(zeros, 0, positions, values), 0);
}

Exprs vectorize_map(Node& node) {
  const Tensor words = listed(node, first_present(node, {"string_vocabulary", "int64_vocabulary"}));
  node.require(words.size() > 0, "has no vocabulary");
  const Expr positions = position_among(node, words, node.input(1, 1), Repeated::FirstCounts);
  return {spread_map(node.input(0, 1), positions, words.size())};
}

Exprs cast_map(Node& node) {
  const bool is_float = node.choice("cast_to", {"TO_FLOAT", "TO_INT64"}) == "TO_FLOAT";
  const Expr values = node.input(0, 1).to(is_float ? kF32 : kI64), keys = node.input(1, 1);
  if (node.choice("map_form", {"DENSE", "SPARSE"}) == "DENSE") return {insert_axis(values, 0)};
  const Expr least = reduce(ScalarOp::Minimum, keys, {0});
  node.require_in_call(least >= 0, "is given the negative key {}", {least});
  return {spread_map(values, keys, node.positive("max_map", 1))};
}

// Its keys are in the format of the port that it leads to.
Exprs zip_map(Node& node) {
  const Expr scores = samples_of(node);
  const Dim classes = node.require_equal(class_labels(node).size(0), scores.size(1),
                                         "has {0} class labels, for {1} scores");
  return {node.conform(scores, {scores.size(0), classes})};
}

constexpr OpDefinition kMlEncoderOps[] = {
    {"ai.onnx.ml.CastMap", cast_map, 2, "cast_to map_form max_map"},
    {"ai.onnx.ml.CategoryMapper", encode_labels, 1,
     "cats_int64s cats_strings default_int64 default_string"},
    {"ai.onnx.ml.DictVectorizer", vectorize_map, 2, "int64_vocabulary string_vocabulary"},
    {"ai.onnx.ml.LabelEncoder", encode_labels, 1,
     "classes_strings default_float default_int64 default_string default_tensor keys_floats "
     "keys_int64s keys_strings keys_tensor values_floats values_int64s values_strings "
     "values_tensor"},
    {"ai.onnx.ml.OneHotEncoder", encode_one_hot, 1, "cats_int64s cats_strings zeros"},
    {"ai.onnx.ml.ZipMap", zip_map, 1, "classlabels_int64s classlabels_strings",
     OpDefinition::Floats},
};

}  // namespace

OpFamily ml_encoder_ops() { return kMlEncoderOps; }

}  // namespace tenon::onnx
