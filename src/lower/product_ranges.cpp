#include "lower/product_ranges.h"

#include "plan/product.h"

namespace tenon::lower {

ProductRange::ProductRange(Kernel& k, const graph::Op& reduce, Shape blocks)
    : k_(k), reduce_(reduce), blocks_(std::move(blocks)) {
  for (size_t i = 0; i < reduce.results.size(); ++i) {
    partials_.push_back(k.temporary(fmt::format("partials{}", i),
                                    Totals::partial_type(k, reduce, i), {element_count(blocks_)}));
  }
}

void ProductRange::in_block(const Index& block, const Kernel::Body& make) {
  for (int lanes = 1; lanes <= plan::kMostFinishLanes; lanes *= 2)
    by_lanes_.try_emplace(lanes, k_, reduce_, lanes, 1);
  make();
  Totals whole(k_, reduce_, 1, 1);
  for (const int lanes : used_lanes_) whole.merge(by_lanes_.at(lanes).across_lanes());
  const Values ends = whole.per_lane();
  for (size_t i = 0; i < ends.size(); ++i)
    k_.store(partials_[i], {linearize(block, blocks_)}, ends[i]);
}

void ProductRange::store(const Index& point) {
  used_lanes_.insert(k_.lanes());
  by_lanes_.at(k_.lanes()).add(apply_map(k_.fusion.outputs[0], point));
  k_.store_results(point, {0});
}

void ProductRange::merge() {
  Totals whole(k_, reduce_, 1, 1);
  k_.loop(0, element_count(blocks_), [&](const Dim& block) {
    Values ends;
    for (const loops::BufferId partial : partials_) ends.push_back(k_.load(partial, {block}));
    whole.merge(ends);
  });
  const Values ends = whole.finish(whole.per_lane());
  for (size_t i = 0; i < ends.size(); ++i) k_.bind(reduce_.results[i], ends[i]);
  for (size_t i = 1; i < k_.members.results.size(); ++i)
    k_.store(k_.result(i), {}, k_.element(k_.members.results[i], {}));
}

}  // namespace tenon::lower
