#include "codegen/llvm/partition.h"

#include <algorithm>

#include "codegen/identifier.h"

namespace tenon::codegen {
namespace {

using namespace loops;

// What a function may grow by through inlining.
constexpr int64_t kInlineBudget = 4000;
// A function this small inlines all that it can, which compiles faster than a launch table.
constexpr size_t kFewLaunches = 2;
// Setting up a module costs as much as compiling this many instructions.
constexpr int64_t kUnitWeight = 60;
// LLVM spends this many instructions' worth on an empty function.
constexpr int64_t kFunctionWeight = 20;
// The linker holds a file descriptor for each.
constexpr size_t kMaxUnits = 48;
// LLVM's scheduler and register allocator are quadratic, which shows beyond this weight.
constexpr int64_t kMaxOptimizedWeight = 20000;

struct Site {
  const Launch* launch;
  int64_t copies;  // made by unrolling
  bool in_loop;
};

struct Summary {
  int64_t weight = 0;
  std::vector<Site> sites;
  bool has_own_code = false;  // it is an entry, or is launched without being inlined
  bool is_reached = false;
};

void summarize(const Block& block, int64_t copies, bool in_loop, Summary& summary) {
  for (const Instruction& instruction : block) {
    if (const auto* launch = instruction.as<Launch>()) {
      summary.sites.push_back({launch, copies, in_loop});
      continue;
    }
    summary.weight += copies;
    const auto* loop = instruction.as<For>();
    const bool repeats = loop != nullptr || instruction.as<While>() != nullptr;
    for (const Block& region : instruction.regions) {
      summarize(region, copies * (loop != nullptr ? std::max(loop->unroll, 1) : 1),
                in_loop || repeats, summary);
    }
  }
}

class Partitioner {
 public:
  explicit Partitioner(const Program& program)
      : program_(program), summaries_(program.functions.size()) {}

  Partition run() {
    for (size_t i = 0; i < summaries_.size(); ++i) {
      const Function& function = program_.functions[i];
      summarize(function.body, 1, false, summaries_[i]);
      choose_inlining(function, summaries_[i]);
    }
    find_functions_with_code();
    fill_units();
    return std::move(result_);
  }

 private:
  Summary& summary(FunctionId id) { return summaries_[static_cast<size_t>(id)]; }

  // Inlining pays in loops. It must also cover the other uses of a loop's Stack buffers, since one
  // call that takes a buffer's address keeps it out of registers.
  void choose_inlining(const Function& function, Summary& caller) {
    std::unordered_set<BufferId> carried;
    for (const Site& site : caller.sites) {
      if (!site.in_loop) continue;
      for (BufferId buffer : site.launch->buffers) {
        if (function.buffer(buffer).storage == Buffer::Stack) carried.insert(buffer);
      }
    }
    const bool inline_all = function.always_inline || caller.sites.size() <= kFewLaunches;
    int64_t budget = kInlineBudget;
    for (const Site& site : caller.sites) {
      const Function& callee = program_.function(site.launch->callee);
      const int64_t cost = site.copies * summary(site.launch->callee).weight;
      if (!callee.always_inline || callee.tiles != Dim(1) || cost > budget) continue;
      const auto is_carried = [&](BufferId buffer) { return carried.contains(buffer); };
      if (inline_all || site.in_loop || std::ranges::any_of(site.launch->buffers, is_carried)) {
        result_.inlined.insert(site.launch);
        budget -= cost;
        caller.weight += cost;
      }
    }
  }

  void find_functions_with_code() {
    for (FunctionId entry : program_.entries) {
      summary(entry).is_reached = summary(entry).has_own_code = true;
    }
    for (size_t i = summaries_.size(); i-- > 0;) {
      if (!summaries_[i].is_reached) continue;
      for (const Site& site : summaries_[i].sites) {
        Summary& callee = summary(site.launch->callee);
        callee.is_reached = true;
        callee.has_own_code |= !result_.inlined.contains(site.launch);
      }
    }
  }

  // Each function, from the heaviest down, goes to the lightest unit.
  void fill_units() {
    std::vector<FunctionId> functions;
    std::vector<Unit> oversized;
    int64_t total = 0;
    for (size_t i = 0; i < summaries_.size(); ++i) {
      if (!summaries_[i].has_own_code) continue;
      const auto id = static_cast<FunctionId>(i);
      const int64_t weight = summaries_[i].weight += kFunctionWeight;
      if (weight > kMaxOptimizedWeight) {
        if (oversized.empty()) oversized.push_back({.optimize = false});
        oversized[0].functions.push_back(id);
        oversized[0].weight += weight;
      } else {
        functions.push_back(id);
        total += weight;
      }
    }
    std::ranges::sort(functions, {},
                      [&](FunctionId id) { return std::pair(-summary(id).weight, id); });

    std::vector<Unit>& units = result_.units;
    units.resize(std::min({functions.size(), kMaxUnits, size_t(1 + total / (2 * kUnitWeight))}));
    for (FunctionId id : functions) {
      Unit& lightest = *std::ranges::min_element(units, {}, &Unit::weight);
      lightest.functions.push_back(id);
      lightest.weight += summary(id).weight;
    }
    units.insert(units.end(), oversized.begin(), oversized.end());
    std::ranges::sort(units, {},
                      [](const Unit& unit) { return std::pair(-unit.weight, unit.functions[0]); });
  }

  const Program& program_;
  std::vector<Summary> summaries_;
  Partition result_;
};

}  // namespace

Partition partition(const Program& program) { return Partitioner(program).run(); }

std::string symbol_name(const Program& program, FunctionId id) {
  const std::string name = "tenon_" + to_identifier(program.function(id).name);
  const std::string number = fmt::format("_{}", static_cast<uint32_t>(id));
  return name.ends_with(number) ? name : name + number;
}

}  // namespace tenon::codegen
