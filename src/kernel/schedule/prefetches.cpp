// prefetch: asks for the box that a later iteration reads, a cache line at a time.

#include <algorithm>

#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

constexpr int64_t kCacheLine = 64;

void add_prefetch(Statement& statement, const ArrayRef& array, int64_t distance, Context context,
                  Nest& nest) {
  const Loop& loop = *statement.as<Loop>();
  const std::string& name = nest.spelling.arrays.at(array->id);
  std::vector<Access> reads = find_accesses(statement.body, array->id);
  std::erase_if(reads, [](const Access& read) { return read.node->op != Op::Load; });
  if (reads.empty()) fail({}, "loop {} of {} does not read {}", loop.name, loop.stage, name);
  for_each(statement.body, [&](const Statement& each) {
    if (each.as<Allocate>() && each.as<Allocate>()->array->id == array->id)
      fail({}, "{} is stored within loop {} of {}", name, loop.name, loop.stage);
  });
  context.enter(statement);
  const Box box = touched_box(reads, context.facts);
  Index index;
  std::vector<Loop> loops;
  for (const Span& span : box) {
    const int64_t stride = &span == &box.back()
                               ? std::max<int64_t>(1, kCacheLine / storage_of(array->type).bytes())
                               : 1;
    const Dim count = context.most(ceil_div(span.extent(), stride));
    index.push_back(span.low.substitute(loop.symbol, Dim(loop.symbol) + distance));
    if (count == 1) continue;
    loops.push_back({.symbol = nest.new_counter("line"),
                     .end = count,
                     .name = "line",
                     .stage = loop.stage,
                     .most = count,
                     .takes_attachments = false});
    index.back() = index.back() + stride * Dim(loops.back().symbol);
  }
  Statement prefetch = {Prefetch{}, {load(reads[0].node->array, index)}};
  for (size_t k = loops.size(); k-- > 0;) prefetch = {loops[k], {}, {std::move(prefetch)}};
  statement.body.insert(statement.body.begin(), std::move(prefetch));
}

}  // namespace

void add_prefetches(const Plan& plan, Nest& nest) {
  for (const StagePlan& stage : plan.stages) {
    for (const PlannedLoop& loop : stage.loops) {
      for (const auto& [array, distance] : loop.prefetches) {
        for (Phase& phase : nest.phases) {
          for_each_copy(phase.body, {stage.name, loop.axis}, {plan.facts()},
                        [&, array = array, distance = distance](
                            Statement& each, const Context& context, const Outer&) {
                          add_prefetch(each, plan.arrays.at(array), distance, context, nest);
                        });
        }
      }
    }
  }
}

}  // namespace tenon::kernel
