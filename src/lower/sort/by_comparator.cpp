// A merge sort of one element at a time. It is stable, and whatever the comparator says, it takes
// O(n log n) steps and gives a permutation.
#include "lower/sort/positions.h"
#include "lower/sort/sorters.h"

namespace tenon::lower::sorting {
namespace {

class ComparatorSorter : public MergeSorter {
 public:
  ComparatorSorter(Kernel& k, const graph::Op& sort, const plan::SortPlan& plan)
      : k_(k),
        sort_(sort),
        along_(sort.as<graph::Sort>()->axis),
        length_(k.fusion.domain[along_]),
        chunk_length_(plan.long_rows->runs_per_chunk) {
    for (const graph::Value operand : sort.operands) {
      buffers_.emplace_back(k, plan, along_, fmt::format("runs{}", buffers_.size()),
                            k.type_of(operand).element, Shape{length_});
    }
  }

  void make_runs(const Index& chunk) override {
    const Index to = buffers_[0].origin(chunk, number(k_, 0));
    k_.loop(begin_of(chunk), end_of(chunk), [&](const Dim& place) {
      const Values elements = k_.elements(sort_.operands, moved(chunk, along_, place));
      for (size_t i = 0; i < buffers_.size(); ++i)
        k_.store(buffers_[i].id(), join(to, {place}), elements[i]);
    });
  }

  void merge_within(const Index& chunk, Expr level) override {
    merge_pairs(chunk, level, end_of(chunk));
  }

  // Only a consistent order would let a search divide a pair, so its first chunk takes all of it.
  void merge_across(const Index& chunk, Expr level) override {
    const Expr begin = number(k_, begin_of(chunk)), pair = power_of_two(level + 1);
    k_.branch(equal(begin & (pair - 1), 0).value(),
              [&] { merge_pairs(chunk, level, within(begin + pair, 0, length_)); });
  }

  void write_results(const Index& chunk, Expr level) override {
    const Index from = buffers_[0].origin(chunk, level);
    k_.loop(begin_of(chunk), end_of(chunk), [&](const Dim& place) {
      for (size_t i = 0; i < k_.members.results.size(); ++i) {
        const DoubleBuffer& sorted = buffers_[operand_for_result(k_, sort_, i)];
        k_.store(k_.result(i), moved(chunk, along_, place),
                 k_.load(sorted.id(), join(from, {place})));
      }
    });
  }

 private:
  struct Run {
    explicit Run(Expr place) : next(place), end(place) {}
    Expr has_more() const { return next.get() < end.get(); }
    void advance_if(Expr condition) const { next.set(next.get() + condition.to(kI64)); }

    Cursor next, end;
  };

  Dim begin_of(const Index& chunk) const { return chunk[along_] * chunk_length_; }
  Dim end_of(const Index& chunk) const { return min(begin_of(chunk) + chunk_length_, length_); }

  // From the start of the chunk to `end`.
  void merge_pairs(const Index& chunk, Expr level, const Dim& end) {
    const Index from = buffers_[0].origin(chunk, level), to = buffers_[0].origin(chunk, level + 1);
    const Expr width = power_of_two(level), begin = number(k_, begin_of(chunk));
    const Run left(begin), right(begin);
    const auto start_run = [&](const Run& run, Expr first) {
      run.next.set(first);
      run.end.set(min(first + width, number(k_, length_)));
    };

    k_.loop(begin_of(chunk), end, [&](const Dim& place) {
      k_.branch(equal(number(k_, place), right.end.get()).value(), [&] {
        start_run(left, number(k_, place));
        start_run(right, left.end.get());
      });
      const Dim at_left = within(left.next.get(), 0, length_ - 1);
      const Dim at_right = within(right.next.get(), 0, length_ - 1);
      Values heads;
      for (const DoubleBuffer& buffer : buffers_) {
        heads.push_back(k_.load(buffer.id(), join(from, {at_right})));
        heads.push_back(k_.load(buffer.id(), join(from, {at_left})));
      }
      const Expr right_precedes(k_, k_.call(sort_.regions[0], heads)[0]);
      const Expr takes_right = right.has_more() & (right_precedes | ~left.has_more());
      for (size_t i = 0; i < buffers_.size(); ++i) {
        k_.store(
            buffers_[i].id(), join(to, {place}),
            k_.compute(ScalarOp::Select, {takes_right.value(), heads[2 * i], heads[2 * i + 1]}));
      }
      right.advance_if(takes_right);
      left.advance_if(~takes_right);
    });
  }

  Kernel& k_;
  const graph::Op& sort_;
  const int along_;
  const Dim length_;
  const int64_t chunk_length_;
  std::vector<DoubleBuffer> buffers_;
};

}  // namespace

std::unique_ptr<MergeSorter> sorter_by_comparator(Kernel& k, const graph::Op& sort,
                                                  const plan::SortPlan& plan) {
  return std::make_unique<ComparatorSorter>(k, sort, plan);
}

}  // namespace tenon::lower::sorting
