#include <map>
#include <set>

#include "optimize/memory/memory_plan.h"
#include "optimize/memory/update_in_place.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// Follows which value each piece of memory holds. It knows nothing of chains or lifetimes.
class Rehearsal {
 public:
  Rehearsal(const Function& function, const MemoryPlan& plan) : function_(function), plan_(plan) {}

  void run(const Block& block, const std::vector<size_t>& destinations) {
    for (const Value parameter : block.parameters) occupants_[memory(parameter)] = parameter;
    for (const Op& op : block.ops) run(op);
    for (const Value result : block.results) read(result);
    for (size_t i = 0; i < destinations.size(); ++i) {
      require(plan_.buffer_of[block.results[i]] == destinations[i], block.results[i],
              "misses its destination");
    }
  }

 private:
  using Memory = std::pair<PlannedBuffer::Kind, size_t>;

  Memory memory(Value value) const {
    const size_t number = plan_.buffer_of[value].value();
    const PlannedBuffer& buffer = plan_.buffers[number];
    return {buffer.kind, buffer.kind == PlannedBuffer::Arena ? buffer.index : number};
  }

  void require(bool condition, Value value, std::string_view fault) const {
    if (!condition)
      TENON_BUG("in the memory plan of {}, %{} {}", function_.name, static_cast<uint32_t>(value),
                fault);
  }

  void read(Value value) {
    require(occupants_.at(memory(value)) == value, value, "is read after it is overwritten");
  }

  void run(const Op& op) {
    std::multiset<Memory> touched;
    Values captures;
    for_each_use(op, [&](Value value) {
      read(value);
      touched.insert(memory(value));
      captures.push_back(value);
    });
    captures.erase(captures.begin(), captures.begin() + std::ssize(op.operands));

    std::vector<size_t> results;
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Value result = op.results[i];
      const Memory place = memory(result);
      const std::optional<size_t> operand = overwritten_operand(op, i);
      const bool is_read_only =
          place.first == PlannedBuffer::Input || place.first == PlannedBuffer::Weight;
      require(is_read_only == op.is<Weight>(), result, "is written to read-only memory");
      require(!operand || memory(op.operands[*operand]) == place, result, "is not made in place");
      require(touched.count(place) == (operand ? 1 : 0), result,
              "overlaps another of its op's buffers");
      touched.insert(place);
      results.push_back(*plan_.buffer_of[result]);
    }
    if (op.is<While, Case>()) {
      for (const Block& region : op.regions) {
        const bool is_condition = op.is<While>() && &region == op.regions.data();
        run(region, is_condition ? std::vector<size_t>{} : results);
        // The next iteration, or another branch, reads these too.
        for (const Value value : join(captures, is_condition ? region.parameters : Values{}))
          read(value);
      }
    }
    for (const Value result : op.results) occupants_[memory(result)] = result;
  }

  const Function& function_;
  const MemoryPlan& plan_;
  std::map<Memory, Value> occupants_;
};

}  // namespace

void verify_memory_plan(const Function& function, const MemoryPlan& plan) {
  Rehearsal(function, plan).run(function.body, plan.destinations);
}

}  // namespace tenon::optimize
