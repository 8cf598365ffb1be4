#include "lower/sort/records.h"

namespace tenon::lower::sorting {
namespace {

Record choose(Expr condition, const Record& then, Record otherwise) {
  for (size_t i = 0; i < then.size(); ++i) otherwise[i] = select(condition, then[i], otherwise[i]);
  return otherwise;
}

}  // namespace

Expr precedes(const Record& a, const Record& b) {
  Expr holds = a.back() < b.back();
  for (size_t i = a.size() - 1; i-- > 0;) holds = (a[i] < b[i]) | (equal(a[i], b[i]) & holds);
  return holds;
}

Record earlier(const Record& a, const Record& b) {
  return a.size() == 1 ? Record{min(a[0], b[0])} : choose(precedes(b, a), b, a);
}

void compare_exchange(Record& a, Record& b) {
  if (a.size() == 1) {
    std::tie(a[0], b[0]) = std::pair(min(a[0], b[0]), max(a[0], b[0]));
  } else {
    const Expr swaps = precedes(b, a);
    std::tie(a, b) = std::pair(choose(swaps, b, a), choose(swaps, a, b));
  }
}

RecordArray::RecordArray(Kernel& k, loops::BufferId buffer, Index origin, int lanes)
    : k_(k),
      buffer_(buffer),
      origin_(std::move(origin)),
      lanes_(lanes),
      word_(k.function().buffer(buffer).element),
      words_(k.function().buffer(buffer).shape[origin_.size()].offset()),
      capacity_(k.function().buffer(buffer).shape.back()) {}

RecordArray RecordArray::in_scratch(Kernel& k, std::string name, const plan::SortPlan& plan,
                                    const Dim& capacity) {
  const Shape shape = {plan.records.words, capacity};
  return {k, k.scratch(std::move(name), plan.records.word, shape), {}, plan.lanes};
}

Record RecordArray::load(const Dim& place) const {
  Record record;
  for (int64_t word = 0; word < words_; ++word)
    record.emplace_back(k_, k_.load(buffer_, join(origin_, {word, place})));
  return record;
}

void RecordArray::store(const Dim& place, const Record& record) const {
  for (int64_t word = 0; word < words_; ++word)
    k_.store(buffer_, join(origin_, {word, place}), record[word].value());
}

Record RecordArray::load_vector(const Dim& first, int step) const {
  Record record;
  k_.vectorized(lanes_, lanes_, [&](const Dim& lane) { record = load(first + step * lane); });
  return record;
}

void RecordArray::store_vector(const Dim& first, const Record& record) const {
  k_.vectorized(lanes_, lanes_, [&](const Dim& lane) { store(first + lane, record); });
}

void RecordArray::pad(const Dim& first, const Dim& vectors) const {
  const Record last(words_, {k_, k_.constant(Scalar::highest(word_), lanes_)});
  k_.loop(0, vectors, [&](const Dim& number) { store_vector(first + number * lanes_, last); });
}

}  // namespace tenon::lower::sorting
