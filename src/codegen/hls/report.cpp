// What a design stores and reads, and how often its pipelines could start an iteration. The last is
// an estimate from a simple model: a memory has two ports, and operations have typical latencies.

#include <algorithm>
#include <numeric>

#include "codegen/hls/design.h"

namespace tenon::kernel::hls {
namespace {

// Counting visits iterations one by one, where a guard makes them differ.
constexpr int64_t kMostVisits = 200'000'000;
constexpr int64_t kMostUnrolledAccesses = 1 << 16;

using Point = std::map<Symbol, int64_t>;

int64_t evaluate(const Dim& dim, const Point& point) {
  return dim.evaluate([&](Symbol symbol) { return point.at(symbol); });
}

bool passes_guards(const Access& access, const Point& point) {
  return std::ranges::all_of(access.guards,
                             [&](const Dim& guard) { return evaluate(guard, point) >= 0; });
}

std::optional<int64_t> count_visits(const Access& access, size_t depth, Point& point,
                                    int64_t& budget) {
  if (depth == access.binders.size()) return passes_guards(access, point);
  const Access::Binder& binder = access.binders[depth];
  const auto mentions_it = [&](const Dim& dim) { return dim.depends_on(binder.symbol); };
  const bool matters =
      std::ranges::any_of(access.guards, mentions_it) ||
      std::ranges::any_of(access.binders, [&](const Access::Binder& other) {
        return !other.is_data && (mentions_it(other.begin) || mentions_it(other.end));
      });
  if (binder.is_data)
    return matters ? std::nullopt : count_visits(access, depth + 1, point, budget);
  const int64_t begin = evaluate(binder.begin, point), end = evaluate(binder.end, point);
  int64_t total = 0;
  for (int64_t& value = point[binder.symbol] = begin; value < end; ++value) {
    const std::optional<int64_t> inner =
        --budget > 0 ? count_visits(access, depth + 1, point, budget) : std::nullopt;
    if (!inner || !matters) return inner ? std::optional(*inner * (end - begin)) : inner;
    total += *inner;
  }
  return total;
}

std::optional<int64_t> count_reads(const Design& design, const Array& array) {
  int64_t total = 0, budget = kMostVisits;
  for (const Phase& phase : design.nest.phases) {
    for (const Access& access : find_accesses(phase.body, array.id)) {
      Point point;
      const std::optional<int64_t> own =
          access.is_repeated ? std::nullopt : count_visits(access, 0, point, budget);
      if (!own) return std::nullopt;
      total += *own;
    }
  }
  return total;
}

// In cycles, beyond the one that a chain of additions and logic takes.
int64_t latency(const Node& node) {
  const bool divides = node.op >= Op::Divide && node.op <= Op::Remainder;
  if (node.op == Op::Math) return 20;
  if (node.op < Op::Add || node.op > Op::Select) return 0;
  if (node.operands.back()->type.is_float())
    return divides                                                                       ? 12
           : node.op == Op::Add || node.op == Op::Subtract || node.op == Op::MultiplyAdd ? 4
           : node.op == Op::Multiply                                                     ? 3
                                                                                         : 1;
  return divides ? node.type.bits + 4 : node.op == Op::Multiply && node.type.bits > 36 ? 2 : 0;
}

// Along the slowest way from a load of the array to a value; nothing if there is none.
std::optional<int64_t> recurrence_latency(const Statement& store, uint64_t array) {
  std::unordered_map<const Node*, int64_t> after;
  std::optional<int64_t> slowest;
  for (const Expr& x : in_order({store.values().begin(), store.values().end()})) {
    if (x->array && x->array->id == array) after[x.get()] = 0;
    for (const Expr& operand : x->operands) {
      if (after.contains(operand.get()))
        after[x.get()] = std::max(after[x.get()], after.at(operand.get()) + latency(*x.get()));
    }
    if (after.contains(x.get())) slowest = std::max(slowest.value_or(0), after.at(x.get()));
  }
  return slowest;
}

// Looks at two iterations in the middle of a loop, with all that is within it unrolled.
class PipelineEstimate {
 public:
  PipelineEstimate(const Design& design, const Statement& statement, Point around,
                   std::map<uint64_t, Allocate> memories)
      : design_(design),
        loop_(*statement.as<Loop>()),
        point_(std::move(around)),
        memories_(std::move(memories)) {
    result = {fmt::format("{} of {}", loop_.name, loop_.stage), loop_.interval, 1};
    std::set<uint64_t> locals;
    for_each(statement.body, [&](const Statement& each) {
      if (const Allocate* local = each.as<Allocate>())
        memories_.insert_or_assign(*locals.insert(local->array->id).first, *local);
    });
    const std::vector<Access> accesses = find_accesses(statement.body);
    const auto now = touches(accesses);
    ++point_.at(loop_.symbol);
    auto next = touches(accesses);
    for (const auto& [array, touched] : now) {
      limit_by_ports(memories_.at(array), touched);
      const auto is_read_next = [&, array = array](const Touch& each) {
        return each.writes && next[array].contains({false, each.element});
      };
      const auto is_by_data = [&, array = array](const Access& each) {
        return each.writes && each.array().id == array &&
               std::ranges::any_of(each.binders, &Access::Binder::is_data);
      };
      if (!locals.contains(array) && (std::ranges::any_of(touched, is_read_next) ||
                                      std::ranges::any_of(accesses, is_by_data))) {
        limit_by_recurrence(statement.body, memories_.at(array));
      }
    }
  }

  HlsReport::Loop result;

 private:
  struct Touch {
    bool writes;
    std::vector<int64_t> element;
    auto operator<=>(const Touch&) const = default;
  };

  void raise(int64_t interval, const std::string& reason) {
    if (interval <= result.estimated_interval) return;
    result.estimated_interval = interval;
    result.limit = reason;
  }

  void enumerate(const Access& access, size_t depth, std::set<Touch>& touched) {
    if (depth == access.binders.size()) {
      Touch touch = {access.writes};
      for (const Dim& position : memories_.at(access.array().id).locate(access.node->dims))
        touch.element.push_back(evaluate(position, point_));
      if (passes_guards(access, point_)) touched.insert(touch);
      return;
    }
    const Access::Binder& binder = access.binders[depth];
    const int64_t begin = evaluate(binder.begin, point_);
    const int64_t end = binder.is_data ? begin + 1 : evaluate(binder.end, point_);
    for (int64_t value = begin; value < end && --budget_ > 0; ++value) {
      // Indices that are read from data are taken to differ, by their statements and their symbols.
      point_[binder.symbol] = binder.is_data ? binder.symbol.index : value;
      enumerate(access, depth + 1, touched);
    }
  }

  std::map<uint64_t, std::set<Touch>> touches(const std::vector<Access>& accesses) {
    std::map<uint64_t, std::set<Touch>> all;
    budget_ = kMostUnrolledAccesses;
    for (const Access& access : accesses) enumerate(access, 0, all[access.array().id]);
    return all;
  }

  bool is_registers(const Allocate& memory) const {
    return !design_.is_stream(*memory.array) &&
           std::ranges::count(design_.partitions(memory), Partition::Complete,
                              &Partitioning::kind) == std::ssize(sizes_of(memory));
  }

  void limit_by_ports(const Allocate& memory, const std::set<Touch>& touched) {
    if (is_registers(memory)) return;
    const std::vector<Partitioning> partitions = design_.partitions(memory);
    const bool is_port =
        design_.plan.is_input(memory.array->id) || design_.plan.is_output(memory.array->id);
    const int64_t ports =
        design_.is_stream(*memory.array) || (is_port && partitions.empty()) ? 1 : 2;
    std::map<std::vector<int64_t>, int64_t> by_bank;
    for (const Touch& touch : touched) {
      std::vector<int64_t> bank;
      for (const auto& [kind, dimension, factor] : partitions) {
        const int64_t position = touch.element[dimension - 1];
        bank.push_back(kind == Partition::Complete ? position
                       : kind == Partition::Cyclic
                           ? position % factor
                           : position / ((sizes_of(memory)[dimension - 1] + factor - 1) / factor));
      }
      const int64_t count = ++by_bank[bank];
      raise((count + ports - 1) / ports,
            fmt::format("{} accesses to {} on {} port{}", count, design_.name(*memory.array), ports,
                        ports == 1 ? "" : "s"));
    }
  }

  void limit_by_recurrence(const Block& body, const Allocate& memory) {
    for_each(body, [&](const Statement& each) {
      const auto is_its = [&](const Expr& place) {
        return innermost(place).array->id == memory.array->id;
      };
      if (!each.as<Store>() || std::ranges::none_of(each.places(), is_its)) return;
      if (const std::optional<int64_t> cycles = recurrence_latency(each, memory.array->id)) {
        raise(std::max<int64_t>(*cycles, 1) + !is_registers(memory),
              "a recurrence through " + design_.name(*memory.array));
      }
    });
  }

  const Design& design_;
  const Loop& loop_;
  Point point_;
  std::map<uint64_t, Allocate> memories_;
  int64_t budget_ = 0;
};

class Reporter {
 public:
  explicit Reporter(const Design& design) : design_(design) {
    for (const Allocate& port : join(design.inputs, design.outputs))
      memories_.emplace(port.array->id, port);
    for (const Allocate& input : design.inputs) {
      report.inputs.push_back({design.name(*input.array), element_count(input.extents).offset(),
                               count_reads(design, *input.array)});
    }
    for (const Allocate& table : design.tables) add_buffer(table, "table");
    for (const Allocate& memory : design.nest.temporaries) add_buffer(memory, "array");
    for (const Phase& phase : design.nest.phases) visit(phase.body);
  }

  HlsReport report;

 private:
  void add_buffer(const Allocate& memory, std::string kind) {
    const Array& array = *memory.array;
    if (!memories_.insert_or_assign(array.id, memory).second) return;
    int64_t elements = element_count(memory.stored_shape()).offset();
    for (const StagePlan& stage : design_.plan.stages)
      kind = stage.is_reuse_buffer && stage.writes(array.id) ? "reuse buffer" : kind;
    if (memory.extents.empty()) kind = "scalar";
    if (design_.is_stream(array))
      std::tie(kind, elements) = std::pair("stream", design_.plan.streams.at(array.id));
    report.buffers.push_back({design_.name(array), kind, elements * array.type.bits});
  }

  void visit(const Block& block) {
    for (const Statement& statement : block) {
      if (const Allocate* memory = statement.as<Allocate>()) add_buffer(*memory, "array");
      if (statement.as<Bind>()) point_[statement.operands[0]->bound[0]] = 0;
      const Loop* loop = statement.as<Loop>();
      if (loop != nullptr)
        point_[loop->symbol] =
            std::midpoint(evaluate(loop->begin, point_), evaluate(loop->end, point_) - 1) +
            (loop->begin.offset() < 0);
      if (loop != nullptr && loop->interval > 0 && loop->takes_attachments)
        report.loops.push_back(PipelineEstimate(design_, statement, point_, memories_).result);
      visit(statement.body);
      visit(statement.otherwise);
    }
  }

  const Design& design_;
  std::map<uint64_t, Allocate> memories_;
  Point point_;
};

}  // namespace

HlsReport make_report(const Design& design) { return Reporter(design).report; }

}  // namespace tenon::kernel::hls
