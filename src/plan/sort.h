// A sort by keys packs each element into a record of integers, which vectors can compare. Networks
// then sort a short row in each lane, or a run of a long row, and the runs are merged in pairs.
#pragma once

#include "plan/nest.h"

namespace tenon::plan {

// Records are compared word by word, as signed integers.
struct RecordLayout {
  struct Field {
    int word, shift, bits;
  };

  ElementType word = kI32;
  int words = 0;              // none, if a comparator decides the order
  std::vector<Field> fields;  // the keys, and then any position
};

// A bitonic sort of each lane, down a column of vectors.
struct ColumnNetwork {
  int64_t height = 0;  // the vectors that it needs room for
  int first_run = 0;   // those that its first pass sorts together
  int radix = 0;       // those that each later pass holds in registers; 0 if there is none
};

struct SortPlan {
  enum Phase : uint8_t { SortShortRows, SortChunks, MergeChunks, WriteResults, RestoreTies };

  // A row to each lane.
  struct ShortRows {
    Nest groups;
    // The rows of a group are neighbours along this axis. Without one, all rows are counted in one
    // line, and each group is transposed.
    std::optional<int> lane_axis;
    int64_t longest = 0;
    ColumnNetwork network;
  };

  // A row is cut into runs, of which one task sorts and merges a chunk.
  struct LongRows {
    Nest chunks;  // the sorted axis counts them
    Dim runs, run_length = 1;
    int64_t longest_run = 1;
    int64_t runs_per_chunk = 0;
    // If so, a row may have several chunks. They are merged in rounds, each a launch.
    bool is_split = false;
    ColumnNetwork network;
    int merged_vectors = 0;  // what each step of a merge makes
    Dim capacity;            // for the runs of a row, with padding of that size after each

    Dim chunks_per_row() const { return ceil_div(runs, runs_per_chunk); }
  };

  RecordLayout records;
  int lanes = 1;
  // With both, the length decides when the code runs.
  std::optional<ShortRows> short_rows;
  std::optional<LongRows> long_rows;
  std::vector<Phase> order;

  int phases() const { return static_cast<int>(order.size()); }
  std::optional<Dim> paired_parts(int phase) const {
    return order[phase] == MergeChunks ? std::optional(long_rows->chunks_per_row()) : std::nullopt;
  }
  // 1 if rows of this length are long, and otherwise 0.
  Dim is_long(const Dim& length) const;
};

struct SortWork {
  Shape shape;
  int along;
  std::vector<int> key_bits;  // most significant first; none if the comparator has no keys
  // Whether some result cannot be made from the keys, and has to be fetched from where it was.
  bool needs_positions = false;
  // Whether equal keys may differ in their bits, and have to be put back in their order.
  bool restores_ties = false;
};

SortPlan plan_sort(const SortWork& work, const Target& target, const Location& location);

}  // namespace tenon::plan
