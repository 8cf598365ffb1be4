// A merge sort of records, in vectors.
//
// Padding follows each group of runs, as much as one step of a merge reads. So a merge never asks
// whether a side has run out. Runs start a fixed pitch apart, and a group starts where its first
// run did, which leaves room for that.
#include "lower/nest.h"
#include "lower/sort/networks.h"
#include "lower/sort/positions.h"
#include "lower/sort/sorters.h"

namespace tenon::lower::sorting {
namespace {

// As a tree, since the next step of a merge waits for it.
Expr sum_of_lanes(Kernel& k, std::vector<Expr> vectors) {
  for (size_t half = vectors.size() / 2; half > 0; half /= 2) {
    for (size_t i = 0; i < half; ++i) vectors[i] = vectors[i] + vectors[i + half];
  }
  Expr x = vectors[0];
  while (x.type().lanes > 1) {
    const int half = x.type().lanes / 2;
    x = x.with(k.shuffle({x.value()}, axis_range(0, half))) +
        x.with(k.shuffle({x.value()}, axis_range(half, 2 * half)));
  }
  return x;
}

class KeySorter : public MergeSorter {
 public:
  KeySorter(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan)
      : k_(k),
        encoding_(encoding),
        plan_(plan),
        rows_(*plan.long_rows),
        along_(encoding.work().along),
        lanes_(plan.lanes),
        step_(lanes_ * rows_.merged_vectors),
        length_(k.fusion.domain[along_]),
        capacity_(rows_.capacity),
        buffer_(k, plan, along_, "runs", plan.records.word, {plan.records.words, capacity_}) {}

  // A block is loaded as it lies, and each lane of it becomes a run.
  void make_runs(const Index& chunk) override {
    encoding_.refuse_longer_rows();
    const RecordArray runs = runs_after(chunk, number(k_, 0));
    const RecordArray columns =
        RecordArray::in_scratch(k_, "columns", plan_, rows_.network.height * lanes_);
    const Dim run = run_length();
    const Dim first_run = chunk[along_] * rows_.runs_per_chunk;
    const Dim blocks = floor_div(min(rows_.runs - first_run, rows_.runs_per_chunk), lanes_);
    k_.loop(0, blocks, [&](const Dim& block) {
      const Dim run_number = first_run + block * lanes_;
      const Dim first = within(k_, run_number * run, 0, length_);
      const Dim count = within(k_, min(length_ - first, run * lanes_), 0,
                               min(length_ - first, columns.capacity()));
      const Dim full = floor_div(count, lanes_);
      columns.pad(full * lanes_, run - full);
      for_each_vector(k_, count, lanes_, [&](const Dim& place) {
        columns.store(place, encoding_.read(moved(chunk, along_, first + place)));
      });
      sort_columns(columns, run, rows_.network);

      const auto place_in_run = [&](const Dim& lane, const Dim& place, int extent) {
        return within(k_, (run_number + lane) * (run + step_) + place, 0, capacity_ - extent);
      };
      k_.loop(0, floor_div(run, lanes_), [&](const Dim& square) {
        transpose_records(
            columns, [&](int i) { return (square * lanes_ + i) * lanes_; }, runs,
            [&](int i) { return place_in_run(i, square * lanes_, lanes_); });
      });
      k_.loop(0, lanes_, [&](const Dim& lane) {
        runs.pad(place_in_run(lane, run, step_), rows_.merged_vectors);
      });
    });
  }

  void merge_within(const Index& chunk, Expr level) override {
    const RecordArray from = runs_after(chunk, level), to = runs_after(chunk, level + 1);
    const Dim first_run = chunk[along_] * rows_.runs_per_chunk;
    const Expr group = power_of_two(level), run = number(k_, run_length());
    const Cursor next(number(k_, first_run));
    next.while_below(number(k_, min(first_run + rows_.runs_per_chunk, rows_.runs)), [&] {
      const auto [a, b] = pair_at(next.get(), group, run);
      const Range merged = {a.begin, a.end + b.size()};
      merge(from, a, b, to, merged);
      pad(to, merged.end);
      next.set(next.get() + group * 2);
    });
  }

  // Each chunk makes as many of its pair's records as it has. A search along the merge's path
  // finds how many of those before them come from each side.
  void merge_across(const Index& chunk, Expr level) override {
    const RecordArray from = runs_after(chunk, level), to = runs_after(chunk, level + 1);
    const Expr group = power_of_two(level), run = number(k_, run_length());
    const Expr own_run = number(k_, chunk[along_] * rows_.runs_per_chunk);
    const Expr first_run = own_run & -(group * 2);
    const auto [a, b] = pair_at(first_run, group, run);
    const Expr before = (own_run - first_run) * run, end = a.end + b.size();

    const auto record_at = [&](Expr place) { return from.load(within(place, 0, capacity_ - 1)); };
    const Expr from_a =
        partition_point(max(before - b.size(), 0), min(before, a.size()), [&](Expr i) {
          const Record own = record_at(a.begin + i);
          return precedes(own, record_at(b.begin + before - i - 1));
        });
    const Expr first = a.begin + before;
    const Range part = {first, min(first + run * rows_.runs_per_chunk, end)};
    merge(from, {a.begin + from_a, a.end}, {b.begin + before - from_a, b.end}, to, part);
    k_.branch(equal(part.end, end).value(), [&] { pad(to, end); });
  }

  void write_results(const Index& chunk, Expr level) override {
    const RecordArray sorted = runs_after(chunk, level);
    const Dim most = run_length() * rows_.runs_per_chunk;
    const Dim first = within(k_, chunk[along_] * most, 0, length_);
    const ResultWriter writer(k_, encoding_, plan_);
    for_each_vector(k_, min(length_ - first, most), lanes_, [&](const Dim& place) {
      writer.write(moved(chunk, along_, first + place), sorted.load(first + place));
    });
    if (!rows_.is_split) writer.finish(1, [&](const Dim&) { return chunk; });
  }

 private:
  struct Range {
    Expr begin, end;
    Expr size() const { return end - begin; }
  };

  RecordArray runs_after(const Index& chunk, Expr level) const {
    return {k_, buffer_.id(), buffer_.origin(chunk, level), lanes_};
  }

  Dim run_length() const { return within(k_, rows_.run_length, 1, rows_.longest_run); }

  // Two groups of runs. Where the row has no second, that is empty, and shares the first's padding.
  std::pair<Range, Range> pair_at(Expr first_run, Expr group, Expr run) const {
    const Expr left = number(k_, rows_.runs) - first_run, pitch = run + step_;
    const Expr a = first_run * pitch, a_end = a + min(left, group) * run;
    const Expr b = select(group < left, a + group * pitch, a_end);
    return {{a, a_end}, {b, b + max(min(left - group, group), 0) * run}};
  }

  void pad(const RecordArray& runs, Expr place) const {
    runs.pad(within(place, 0, capacity_ - step_), rows_.merged_vectors);
  }

  void merge(const RecordArray& from, Range a, Range b, const RecordArray& to, Range merged) const {
    const Dim last = capacity_ - step_;
    const Dim a_end = within(a.end, 0, last), b_end = within(b.end, 0, last);
    const Cursor next_a(a.begin), next_b(b.begin), next(merged.begin);
    next.while_below(merged.end, [&] {
      const Dim at_a = within(next_a.get(), 0, a_end), at_b = within(next_b.get(), 0, b_end);
      const Dim at = within(next.get(), 0, last);
      const auto advance = [&](Expr from_b) {
        next_a.set(number(k_, at_a + step_) - from_b);
        next_b.set(number(k_, at_b) + from_b);
      };
      // Where keys repeat, or were nearly in order, most steps take from one side alone.
      const Expr needs_a = precedes(from.load(at_a), from.load(at_b + step_ - 1));
      const Expr needs_b = precedes(from.load(at_b), from.load(at_a + step_ - 1));
      k_.branch((needs_a & needs_b).value(), [&] { advance(merge_step(from, at_a, at_b, to, at)); },
                [&] {
                  const Expr side = select(needs_b, number(k_, at_b), number(k_, at_a));
                  copy_step(from, within(side, 0, last), to, at);
                  advance(needs_b.to(kI64) * step_);
                });
      next.set(next.get() + step_);
    });
  }

  // Sets what is next on one side against what is next on the other, reversed. The earlier of each
  // two are the earliest of all, and are bitonic. Gives how many of them are from the second side.
  Expr merge_step(const RecordArray& from, const Dim& a, const Dim& b, const RecordArray& to,
                  const Dim& place) const {
    std::vector<Record> earliest;
    std::vector<Expr> is_from_b;
    for (int offset = 0; offset < step_; offset += lanes_) {
      const Record x = from.load_vector(a + offset);
      const Record y = from.load_vector(b + step_ - 1 - offset, -1);
      // Compared the other way, this would share a mask with the minimum, and be summed late.
      is_from_b.push_back(precedes(y, x).to(plan_.records.word));
      earliest.push_back(earlier(x, y));
    }
    const Expr from_b = sum_of_lanes(k_, is_from_b).bits().to(kI64);
    sort_bitonic(k_, earliest);
    for (int offset = 0; offset < step_; offset += lanes_)
      to.store_vector(place + offset, earliest[offset / lanes_]);
    return from_b;
  }

  void copy_step(const RecordArray& from, const Dim& first, const RecordArray& to,
                 const Dim& place) const {
    for (int offset = 0; offset < step_; offset += lanes_)
      to.store_vector(place + offset, from.load_vector(first + offset));
  }

  Kernel& k_;
  const Encoding& encoding_;
  const plan::SortPlan& plan_;
  const plan::SortPlan::LongRows& rows_;
  const int along_, lanes_;
  const int step_;  // the records that a step of a merge makes
  const Dim length_, capacity_;
  const DoubleBuffer buffer_;
};

}  // namespace

std::unique_ptr<MergeSorter> sorter_by_keys(Kernel& k, const Encoding& encoding,
                                            const plan::SortPlan& plan) {
  return std::make_unique<KeySorter>(k, encoding, plan);
}

}  // namespace tenon::lower::sorting
