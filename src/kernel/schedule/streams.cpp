// A tensor can be a FIFO if each element is written once and read once, in the same order.

#include <algorithm>

#include "kernel/schedule/dependences.h"
#include "kernel/schedule/nest.h"
#include "loops/integer_sets.h"

namespace tenon::kernel {
namespace {

// One end of a stream, at some iteration.
struct Visit {
  Index time, element;
  std::vector<Dim> domain;
};

class StreamChecker {
 public:
  StreamChecker(const Nest& nest, const Plan& plan, const ArrayRef& array)
      : nest_(nest), plan_(plan), array_(array), name_(plan.names.at(array->id)) {}

  void check() {
    if (!plan_.is_input(array_->id) && !plan_.is_output(array_->id) &&
        std::ranges::count(nest_.temporaries, array_->id,
                           [](const Allocate& each) { return each.array->id; }) == 0) {
      fail({}, "the stream {} must be an input, an output, or computed at the root", name_);
    }
    const Access writer = end(true);
    const Access reader = end(false);
    for (const Access* access : {&writer, &reader}) require_each_once(*access);
    const Visit first_write = visit(writer), second_write = visit(writer);
    const Visit first_read = visit(reader), second_read = visit(reader);
    const std::vector<Dim> crossed =
        join(join(join(first_write.domain, second_write.domain),
                  join(first_read.domain, second_read.domain)),
             join(equalities(first_write.element, second_read.element),
                  equalities(second_write.element, first_read.element)));
    for (size_t w = 0; w < first_write.time.size(); ++w) {
      for (size_t r = 0; r < first_read.time.size(); ++r) {
        if (loops::isl_proves_empty(
                join(crossed, join(precedes_at(first_write.time, second_write.time, w),
                                   precedes_at(first_read.time, second_read.time, r)))))
          continue;
        fail({}, "the stream {} would not be read in the order in which it is written", name_);
      }
    }
  }

 private:
  // The world outside goes through an input or an output in row-major order.
  Access outside(bool writes) const {
    Access access = {0, writes};
    Index index;
    for (const Dim& size : array_->shape) {
      access.binders.push_back({axis(index.size()), 0, size});
      index.emplace_back(access.binders.back().symbol);
    }
    access.node = load(array_, index);
    return access;
  }

  Access end(bool writes) const {
    std::vector<Access> found;
    if (writes ? plan_.is_input(array_->id) : plan_.is_output(array_->id))
      found.push_back(outside(writes));
    for (const Phase& phase : nest_.phases) {
      const std::vector<Access> all = find_accesses(phase.body, array_->id);
      if (std::ranges::any_of(all,
                              [&](const Access& each) { return each.writes != all[0].writes; })) {
        fail({}, "{} would both write and read the stream {}", phase.name, name_);
      }
      for (const Access& access : all) {
        const auto is_same = [&](const Access& other) {
          return other.statement == access.statement && other.node->dims == access.node->dims &&
                 other.domain() == access.domain();
        };
        if (access.writes == writes &&
            (&access == all.data() || found.empty() || !is_same(found.back())))
          found.push_back(access);
      }
    }
    if (found.size() != 1) {
      fail({}, "the stream {} would be {} in {} places, expected one{}", name_,
           writes ? "written" : "read", found.size(), writes ? "" : "; reuse_at can make them one");
    }
    return found[0];
  }

  Visit visit(const Access& access) {
    const Substitution renamed = second_visit(access.binders, spare_symbols_);
    spare_symbols_ += access.binders.size();
    Index time;
    for (const Access::Binder& binder : access.binders) time.push_back(renamed.at(binder.symbol));
    return {time, substitute(access.node->dims, renamed),
            join(substitute(access.domain(), renamed), plan_.facts().inequalities())};
  }

  void require_each_once(const Access& access) {
    const char* verb = access.writes ? "written" : "read";
    if (access.is_conditional || access.is_repeated || access.node->op != Op::Load ||
        std::ranges::any_of(access.binders, &Access::Binder::is_data)) {
      fail({}, "a condition, or data, would decide which elements of the stream {} are {}", name_,
           verb);
    }
    const Visit first = visit(access), second = visit(access);
    for (size_t depth = 0; depth < first.time.size(); ++depth) {
      const Loop* loop = access.binders[depth].loop;
      if (loop != nullptr && loop->style == LoopStyle::Parallel)
        fail({}, "the stream {} would be {} in the parallel loop {}", name_, verb, loop->name);
      if (loops::isl_proves_empty(join(join(first.domain, second.domain),
                                       join(equalities(first.element, second.element),
                                            precedes_at(first.time, second.time, depth)))))
        continue;
      fail({}, "an element of the stream {} would be {} more than once{}", name_, verb,
           access.writes ? "" : "; reuse_at can keep it");
    }
    const Visit all = visit(outside(false));
    std::vector<Symbol> kept = plan_.sizes();
    for (const Dim& position : all.time) kept.push_back(*position.symbol());
    if (!loops::isl_proves_subset(all.domain,
                                  join(first.domain, equalities(first.element, all.time)), kept)) {
      fail({}, "not every element of the stream {} would be {}", name_, verb);
    }
  }

  const Nest& nest_;
  const Plan& plan_;
  ArrayRef array_;
  std::string name_;
  uint32_t spare_symbols_ = 0;
};

}  // namespace

void check_streams(const Nest& nest, const Plan& plan) {
  for (const auto& [array, depth] : plan.streams)
    StreamChecker(nest, plan, plan.arrays.at(array)).check();
}

}  // namespace tenon::kernel
