// Sorting networks. What they compare never depends on the data, so no input is a bad case.
#pragma once

#include "lower/sort/records.h"

namespace tenon::lower::sorting {

// Sorts each lane of the array's first `count` vectors, and may overwrite those that follow.
void sort_columns(const RecordArray& columns, const Dim& count, const plan::ColumnNetwork& network);

// Sorts two, four or more vectors whose records, end to end, rise and then fall.
void sort_bitonic(Kernel& k, std::span<Record> vectors);

// Copies a square of records, so that the lanes of each vector become one lane of every vector.
// The functions give the place of each vector.
using Places = std::function<Dim(int)>;
void transpose_records(const RecordArray& from, const Places& sources, const RecordArray& to,
                       const Places& destinations);

}  // namespace tenon::lower::sorting
