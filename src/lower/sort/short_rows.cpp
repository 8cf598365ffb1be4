// A group of rows is sorted together, one in each lane.
#include "lower/nest.h"
#include "lower/sort/networks.h"
#include "lower/sort/positions.h"
#include "lower/sort/sorters.h"

namespace tenon::lower::sorting {
namespace {

class GroupSorter {
 public:
  GroupSorter(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan)
      : k_(k),
        encoding_(encoding),
        plan_(plan),
        network_(plan.short_rows->network),
        lanes_(plan.lanes),
        along_(encoding.work().along),
        length_(k.fusion.domain[along_]),
        columns_(RecordArray::in_scratch(k, "columns", plan, network_.height * lanes_)) {}

  // The rows are neighbours in memory, so a vector has an element of each as it is loaded.
  void sort_side_by_side(const Index& group, int lane_axis) {
    const Dim size = k_.fusion.domain[lane_axis], first = group[lane_axis] * lanes_;
    const auto row_at = [&](const Dim& lane) { return moved(group, lane_axis, first + lane); };
    const auto for_each_place = [&](const std::function<void(const Index&, const Dim&)>& body) {
      const auto down_the_rows = [&](const Dim& row) {
        k_.loop(0, length_, [&](const Dim& place) {
          const Dim lane = k_.lanes() > 1 ? Dim(kLane) : Dim(0);
          body(moved(moved(group, lane_axis, row), along_, place), place * lanes_ + lane);
        });
      };
      for_each_vector(k_, size, lanes_, down_the_rows, {{group[lane_axis], 1}});
    };

    for_each_place([&](const Index& point, const Dim& place) {
      columns_.store(place, encoding_.read(point));
    });
    sort_columns(columns_, length_, network_);
    const ResultWriter writer(k_, encoding_, plan_);
    for_each_place(
        [&](const Index& point, const Dim& place) { writer.write(point, columns_.load(place)); });
    writer.finish(min(size - first, lanes_), row_at);
  }

  // Vectors run along each row, and squares of them are transposed on the way in and out.
  void sort_transposed(const Dim& group) {
    const Shape rows = moved(k_.fusion.domain, along_, 1);
    const Dim count = min(element_count(rows) - group * lanes_, lanes_);
    const int64_t pitch = plan::round_up(static_cast<double>(plan_.short_rows->longest), lanes_);
    const RecordArray lines = RecordArray::in_scratch(k_, "lines", plan_, pitch * lanes_);
    const auto row_at = [&](const Dim& line) { return delinearize(group * lanes_ + line, rows); };
    const auto for_each_place = [&](const std::function<void(const Index&, const Dim&)>& body) {
      k_.loop(0, count, [&](const Dim& line) {
        for_each_vector(k_, length_, lanes_, [&](const Dim& place) {
          body(moved(row_at(line), along_, place), line * pitch + place);
        });
      });
    };
    const auto for_each_square =
        [&](const std::function<void(const Places&, const Places&)>& body) {
          k_.loop(0, ceil_div(length_, lanes_), [&](const Dim& square) {
            body([&](int i) { return i * pitch + square * lanes_; },
                 [&](int i) { return (square * lanes_ + i) * lanes_; });
          });
        };

    for_each_place(
        [&](const Index& point, const Dim& place) { lines.store(place, encoding_.read(point)); });
    for_each_square([&](const Places& in_lines, const Places& in_columns) {
      transpose_records(lines, in_lines, columns_, in_columns);
    });
    sort_columns(columns_, length_, network_);
    for_each_square([&](const Places& in_lines, const Places& in_columns) {
      transpose_records(columns_, in_columns, lines, in_lines);
    });
    const ResultWriter writer(k_, encoding_, plan_);
    for_each_place(
        [&](const Index& point, const Dim& place) { writer.write(point, lines.load(place)); });
    writer.finish(count, row_at);
  }

 private:
  Kernel& k_;
  const Encoding& encoding_;
  const plan::SortPlan& plan_;
  const plan::ColumnNetwork& network_;
  const int lanes_, along_;
  const Dim length_;
  const RecordArray columns_;
};

}  // namespace

void sort_short_rows(Kernel& k, const Encoding& encoding, const plan::SortPlan& plan) {
  const plan::SortPlan::ShortRows& rows = *plan.short_rows;
  const Dim length = k.fusion.domain[encoding.work().along];
  GroupSorter sorter(k, encoding, plan);
  run_in_parallel(k, rows.groups, [&](const Index& group) {
    k.guard({length - 1, rows.longest - length}, [&] {
      rows.lane_axis ? sorter.sort_side_by_side(group, *rows.lane_axis)
                     : sorter.sort_transposed(group[0]);
    });
  });
}

}  // namespace tenon::lower::sorting
