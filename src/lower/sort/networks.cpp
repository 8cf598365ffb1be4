#include "lower/sort/networks.h"

#include "lower/sort/positions.h"
#include "lower/transpose.h"

namespace tenon::lower::sorting {
namespace {

// Every target can interleave two vectors within blocks of this size, in one instruction.
constexpr int kShuffledBlockBytes = 16;

// Batcher's odd-even merge sort, for any number of records.
void sort_lanes(std::span<Record> records) {
  const size_t count = records.size();
  for (size_t run = 1; run < count; run *= 2) {
    for (size_t gap = run; gap > 0; gap /= 2) {
      for (size_t i = 0; i + gap < count; ++i) {
        const bool is_lower = ((i & gap) == 0) == (gap == run);
        if (is_lower && i / (2 * run) == (i + gap) / (2 * run))
          compare_exchange(records[i], records[i + gap]);
      }
    }
  }
}

// The stages of a bitonic merge. If `mirrors`, both halves start in order, and not as one bitonic
// sequence.
void merge_lanes(std::span<Record> records, bool mirrors) {
  for (size_t gap = records.size() / 2; gap > 0; gap /= 2, mirrors = false) {
    for (size_t i = 0; i < records.size(); ++i) {
      if ((i & gap) == 0) compare_exchange(records[i], records[i ^ (mirrors ? 2 * gap - 1 : gap)]);
    }
  }
}

void apply_network(const RecordArray& array, const std::vector<Dim>& places,
                   const std::function<void(std::span<Record>)>& network) {
  std::vector<Record> records;
  for (const Dim& place : places) records.push_back(array.load_vector(place));
  network(records);
  for (size_t i = 0; i < places.size(); ++i) array.store_vector(places[i], records[i]);
}

// Takes several stages of a merge at once, on each group of rows that are `spacing` apart. Every
// comparison puts the later record further down, so a group of nothing but padding is skipped.
void merge_pass(const RecordArray& columns, const Dim& count, const plan::ColumnNetwork& network,
                Expr spacing, bool mirrors) {
  Kernel& k = columns.kernel();
  const int radix = network.radix;
  const Dim step = within(spacing, 1, network.height / radix);
  const Dim last_start = network.height - 1 - (radix - 1) * step;
  const Expr member_bits = spacing * (radix - 1);
  const Cursor start(number(k, 0));
  start.while_below(number(k, count), [&] {
    const Dim lower = within(start.get(), 0, last_start);
    const Dim upper = mirrors ? within(start.get() ^ (spacing - 1), 0, last_start) : lower;
    std::vector<Dim> rows;
    for (int i = 0; i < radix; ++i)
      rows.push_back(((2 * i < radix ? lower : upper) + i * step) * columns.lanes());
    apply_network(columns, rows, [&](std::span<Record> group) { merge_lanes(group, mirrors); });
    start.set(((start.get() | member_bits) + 1) & ~member_bits);
  });
}

// Within each block of lanes, `a` takes the front halves of both in turn, and `b` the back halves.
void interleave(Kernel& k, Value& a, Value& b, int block) {
  const int lanes = k.type(a).lanes;
  std::vector<int> fronts, backs;
  for (int lane = 0; lane < lanes; ++lane) {
    fronts.push_back(lane % 2 * lanes + lane / block * block + lane % block / 2);
    backs.push_back(fronts.back() + block / 2);
  }
  const Values pair = {a, b};
  a = k.shuffle(pair, fronts);
  b = k.shuffle(pair, backs);
}

// Sorts two bitonic vectors, each by itself. Before each stage they trade lanes, so that records
// which meet are in the same lane of the two, and no comparison is made twice.
void sort_within_vectors(Kernel& k, Record& a, Record& b) {
  const auto [element, lanes] = a[0].type();
  const int block = std::min<int>(lanes, kShuffledBlockBytes / element.bytes());
  const auto rearrange = [&](auto shuffle, int size) {
    for (size_t word = 0; word < a.size(); ++word) {
      Value x = a[word].value(), y = b[word].value();
      shuffle(k, x, y, size);
      a[word] = {k, x};
      b[word] = {k, y};
    }
  };
  for (int gap = lanes / 2; gap > 0; gap /= 2) {
    gap >= block ? rearrange(trade_runs, gap) : rearrange(interleave, block);
    compare_exchange(a, b);
  }
  rearrange(interleave, block);
  for (int gap = block; gap < lanes; gap *= 2) rearrange(trade_runs, gap);
}

}  // namespace

void sort_columns(const RecordArray& columns, const Dim& count,
                  const plan::ColumnNetwork& network) {
  Kernel& k = columns.kernel();
  const int radix = network.radix, first_run = network.first_run;
  if (radix > 0)
    columns.pad(count * columns.lanes(), min(network.height, 2 * count + radix) - count);
  k.loop(0, ceil_div(count, first_run), [&](const Dim& run) {
    std::vector<Dim> rows;
    for (int i = 0; i < first_run; ++i) rows.push_back((run * first_run + i) * columns.lanes());
    apply_network(columns, rows, sort_lanes);
  });
  if (radix == 0) return;

  // The last pass of a merge may repeat stages of the one before, which changes nothing.
  const Cursor run(number(k, first_run));
  run.while_below(number(k, count), [&] {
    run.set(run.get() * 2);
    const int stages = std::countr_zero<unsigned>(radix);
    const Cursor spacing(run.get() >> stages);
    merge_pass(columns, count, network, spacing.get(), /*mirrors=*/true);
    k.loop_while([&] { return (spacing.get() > 1).value(); },
                 [&] {
                   spacing.set(max(spacing.get() >> stages, 1));
                   merge_pass(columns, count, network, spacing.get(), /*mirrors=*/false);
                 });
  });
}

void sort_bitonic(Kernel& k, std::span<Record> vectors) {
  merge_lanes(vectors, /*mirrors=*/false);
  for (size_t i = 0; i < vectors.size(); i += 2) sort_within_vectors(k, vectors[i], vectors[i + 1]);
}

void transpose_records(const RecordArray& from, const Places& sources, const RecordArray& to,
                       const Places& destinations) {
  Kernel& k = from.kernel();
  std::vector<Record> square;
  for (int i = 0; i < from.lanes(); ++i) square.push_back(from.load_vector(sources(i)));
  for (size_t word = 0; word < square[0].size(); ++word) {
    Values rows;
    for (const Record& record : square) rows.push_back(record[word].value());
    transpose_vectors(k, rows);
    for (size_t i = 0; i < rows.size(); ++i) square[i][word] = {k, rows[i]};
  }
  for (int i = 0; i < to.lanes(); ++i) to.store_vector(destinations(i), square[i]);
}

}  // namespace tenon::lower::sorting
