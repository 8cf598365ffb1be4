// One pass through each row keeps the best so far in a heap, with the worst of them on top. Few
// elements get past the comparison with that one, and none costs more than O(log k).
#include <utility>

#include "lower/generators.h"
#include "lower/nest.h"

namespace tenon::lower {
namespace {

using enum ScalarOp;

struct Entry {
  Value value, position;
};

class Heap {
 public:
  Heap(Kernel& k, ElementType element, const Dim& capacity)
      : k_(k),
        capacity_(capacity),
        values_(k.scratch("values", element, {capacity})),
        positions_(k.scratch("positions", kI32, {capacity})) {}

  Entry at(const Dim& place) { return {k_.load(values_, {place}), k_.load(positions_, {place})}; }

  void put(const Dim& place, Entry entry) {
    k_.store(values_, {place}, entry.value);
    k_.store(positions_, {place}, entry.position);
  }

  Value is_worse(Entry a, Entry b) {
    const Value is_later = k_.compute(Less, {b.position, a.position});
    return k_.compute(Select, {k_.compute(Equal, {a.value, b.value}), is_later,
                               k_.compute(Less, {a.value, b.value})});
  }

  // Drops the top of the first `size` entries, and lets `entry` sink from there.
  void replace_top(Entry entry, const Dim& size) {
    const loops::Variable gap = k_.variable(k_.index_value(0));
    Dim parent, child;
    const auto child_is_worse = [&] {
      parent = existing(k_.read(gap));
      const Dim left = min(2 * parent + 1, capacity_ - 1);
      const Dim right = min(2 * parent + 2, capacity_ - 1);
      const Value takes_right =
          k_.compute(And, {is_below(2 * parent + 2, size), is_worse(at(right), at(left))});
      child =
          existing(k_.compute(Select, {takes_right, k_.index_value(right), k_.index_value(left)}));
      return k_.compute(And, {is_below(2 * parent + 1, size), is_worse(at(child), entry)});
    };
    k_.loop_while(child_is_worse, [&] {
      put(parent, at(child));
      k_.write(gap, k_.index_value(child));
    });
    put(existing(k_.read(gap)), entry);
  }

 private:
  Dim existing(Value place) { return k_.bind_index(place, 0, capacity_ - 1); }
  Value is_below(const Dim& a, const Dim& b) {
    return k_.compute(Less, {k_.index_value(a), k_.index_value(b)});
  }

  Kernel& k_;
  Dim capacity_;
  loops::BufferId values_, positions_;
};

}  // namespace

plan::Plan generate_top_k(Kernel& k, const graph::Op& top_k) {
  const graph::Type& input = k.type_of(top_k.operands[0]);
  Shape rows = k.fusion.domain;
  const Dim count = std::exchange(rows.back(), 1);
  Heap heap(k, input.element, count);

  const auto choose = [&](Index point) {
    const Entry worse_than_any = {k.constant(Scalar::lowest(input.element)),
                                  k.constant(Scalar::highest(kI32))};
    k.loop(0, count, [&](const Dim& place) { heap.put(place, worse_than_any); });
    k.loop(0, input.shape.back(), [&](const Dim& position) {
      point.back() = position;
      const Entry next = {k.element(top_k.operands[0], point), k.index_value(position, kI32)};
      const Entry worst = heap.at(0);
      k.branch(k.compute(LessEqual, {worst.value, next.value}), [&] {
        k.branch(heap.is_worse(worst, next), [&] { heap.replace_top(next, count); });
      });
    });
    k.loop(0, count, [&](const Dim& taken) {
      const Dim last = point.back() = count - 1 - taken;
      const Entry worst = heap.at(0);
      for (size_t i = 0; i < k.members.results.size(); ++i) {
        k.store(k.result(i), point,
                k.members.results[i] == top_k.results[0] ? worst.value : worst.position);
      }
      heap.replace_top(heap.at(last), last);
    });
  };
  plan::NestPlan plan = plan::plan_top_k(rows, input.shape.back());
  run_in_parallel(k, plan.nest,
                  [&](const Index& row) { k.guard({count - 1}, [&] { choose(row); }); });
  return plan;
}

}  // namespace tenon::lower
