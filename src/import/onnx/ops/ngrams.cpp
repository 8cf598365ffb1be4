// TfIdfVectorizer, which counts the n-grams of a pool in rows of integers.
//
// The pool becomes a trie, with a sorted table for each depth. Every place in a row walks down it
// at once, by a binary search for each further token.
#include <algorithm>

#include "import/common/sorting.h"
#include "import/onnx/ops/table.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kNoGram = -1;
// Keys that fill one place in this many are looked up directly, and not searched for.
constexpr int64_t kSparsestTable = 8;

struct Gram {
  std::span<const int64_t> tokens;
  int64_t column;    // of the output
  int64_t rank = 0;  // of the prefix that has been walked, among those of its length
};

Expr integer_table(Builder& builder, const std::vector<int64_t>& numbers) {
  Tensor tensor(kI64, {std::ssize(numbers)});
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, Scalar::from_int(kI64, numbers[i]));
  return {builder, builder.constant(std::move(tensor))};
}

class SortedKeys {
 public:
  explicit SortedKeys(std::vector<int64_t> keys) : keys_(std::move(keys)) {
    std::ranges::sort(keys_);
    keys_.erase(std::ranges::unique(keys_).begin(), keys_.end());
  }

  int64_t size() const { return std::ssize(keys_); }
  int64_t rank(int64_t key) const { return std::ranges::lower_bound(keys_, key) - keys_.begin(); }
  // kNoGram for one that is absent.
  Expr rank(Expr keys) const {
    if (keys_.front() >= 0 && keys_.back() / kSparsestTable < size()) {
      std::vector<int64_t> ranks(keys_.back() + 2, kNoGram);
      for (int64_t i = 0; i < size(); ++i) ranks[keys_[i]] = i;
      return select(keys < 0, kNoGram, take(integer_table(keys.builder(), ranks), 0, keys));
    }
    const Expr table = integer_table(keys.builder(), keys_);
    const Expr found = search_sorted(table, keys, Side::Left);
    return select(take(table, 0, found) == keys, found, kNoGram);
  }

 private:
  std::vector<int64_t> keys_;
};

// Those of the lengths that the node counts.
std::vector<Gram> grams_of(const Node& node) {
  const std::span<const int64_t> pool = node.attribute("pool_int64s").integers;
  const std::vector<int64_t>& columns = node.attribute("ngram_indexes").integers;
  const std::vector<int64_t> starts =
      join(node.attribute("ngram_counts").integers, {std::ssize(pool)});
  const int64_t shortest = node.positive("min_gram_length");
  const int64_t longest = node.positive("max_gram_length");
  node.require(shortest <= longest && longest < std::ssize(starts),
               "counts grams of {} to {} tokens, and has {} ngram_counts", shortest, longest,
               starts.size() - 1);
  node.require(starts[0] >= 0 && std::ranges::is_sorted(starts),
               "has ngram_counts that are not places in its pool, in order");
  std::vector<Gram> grams;
  size_t number = 0;
  for (int64_t length = 1; length < std::ssize(starts); ++length) {
    node.require((starts[length] - starts[length - 1]) % length == 0,
                 "has a pool that does not hold whole grams of {} tokens", length);
    for (int64_t at = starts[length - 1]; at < starts[length]; at += length, ++number) {
      node.require(number < columns.size(), "has more grams than ngram_indexes");
      if (length >= shortest && length <= longest)
        grams.push_back({pool.subspan(at, length), columns[number]});
    }
  }
  return grams;
}

// Adds the grams in `rows` to `counts`. A walk is [row, skip, start].
Expr count_grams(const Node& node, std::vector<Gram> grams, Expr rows, Expr counts) {
  const SortedKeys words(node.attribute("pool_int64s").integers);
  const Expr tokens = words.rank(rows);
  const Dim length = rows.size(1);
  const int64_t most_skipped = std::min<int64_t>(node.integer("max_skip_count"), INT32_MAX);
  node.require(most_skipped >= 0, "has the max_skip_count {}", most_skipped);
  Expr walked = full(node.builder, {rows.size(0), 1, length}, 0, kI64);
  for (size_t depth = 0; !grams.empty(); ++depth) {
    const auto key_of = [&](const Gram& gram) {
      return gram.rank * words.size() + words.rank(gram.tokens[depth]);
    };
    std::vector<int64_t> keys(grams.size());
    std::ranges::transform(grams, keys.begin(), key_of);
    const SortedKeys prefixes(std::move(keys));
    std::vector<int64_t> columns(prefixes.size(), kNoGram);
    for (Gram& gram : grams) {
      gram.rank = prefixes.rank(key_of(gram));
      if (gram.tokens.size() > depth + 1) continue;
      node.require(columns[gram.rank] == kNoGram, "has the gram [{}] twice in its pool",
                   fmt::join(gram.tokens, ", "));
      columns[gram.rank] = gram.column;
    }
    std::erase_if(grams, [&](const Gram& gram) { return gram.tokens.size() == depth + 1; });

    const Shape shape = {rows.size(0), depth == 0 ? 1 : min(most_skipped + 1, length), length};
    const Expr at = iota(node.builder, shape, (Dim(axis(1)) + 1) * depth + axis(2));
    const Expr token = gather(tokens, {axis(0), 0}, 1, at);
    walked = broadcast_to(walked, shape);
    const Expr goes_on = (walked != kNoGram) & (token != kNoGram) & (at < number(at, length));
    walked = prefixes.rank(select(goes_on, walked * words.size() + token, kNoGram));
    const Expr column =
        select(walked == kNoGram, kNoGram, take(integer_table(node.builder, columns), 0, walked));
    counts = scatter(counts, {{axis(0), 0}, {{1, counts.size(1) - 1}}, graph::Scatter::Drop},
                     full(node.builder, shape, 1, kF32), {column}, ScalarOp::Add);
  }
  return counts;
}

Expr column_weights(const Node& node, int64_t width) {
  const std::vector<int64_t>& columns = node.attribute("ngram_indexes").integers;
  const std::vector<double>& given = node.attribute("weights").reals;
  node.require(given.size() == columns.size(), "has {} weights for {} ngram_indexes", given.size(),
               columns.size());
  Tensor weights(kF32, {width});
  for (size_t i = 0; i < given.size(); ++i)
    weights.set(columns[i], Scalar::from_double(kF32, given[i]));
  return {node.builder, node.builder.constant(std::move(weights))};
}

Exprs tf_idf_vectorizer(Node& node) {
  const Expr x = node.indices(0).to(kI64);
  node.require(x.rank() <= 2, "takes {}; expected one or two axes", type_name(x));
  const std::vector<int64_t>& columns = node.attribute("ngram_indexes").integers;
  node.require(
      !columns.empty() && std::ranges::min(columns) >= 0 && std::ranges::max(columns) < INT32_MAX,
      "has to have ngram_indexes, from 0 up");
  const int64_t width = std::ranges::max(columns) + 1;
  const Expr rows = x.rank() == 2 ? x : reshape(x, {1, element_count(x.shape())});
  Expr y = full(node.builder, {rows.size(0), width}, 0, kF32);
  const std::vector<Gram> grams = grams_of(node);
  if (rows.size(1) != 0 && !grams.empty()) y = count_grams(node, grams, rows, y);

  const std::string_view mode = node.choice("mode", {"TF", "IDF", "TFIDF"});
  if (mode == "IDF") y = minimum(y, 1);
  if (mode != "TF" && node.has("weights"))
    y = y * broadcast_to(column_weights(node, width), y.shape());
  return {x.rank() == 2 ? y : index_along(y, 0, 0)};
}

constexpr OpDefinition kNgramOps[] = {
    {"TfIdfVectorizer", tf_idf_vectorizer, 1,
     "max_gram_length max_skip_count min_gram_length mode ngram_counts ngram_indexes pool_int64s "
     "weights"},
};

}  // namespace

OpFamily ngram_ops() { return kNgramOps; }

}  // namespace tenon::onnx
