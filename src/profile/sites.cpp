#include "profile/sites.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace tenon::profile {
namespace {

using namespace graph;

// A mark takes some 30 ns, which would swamp the kernels of a smaller domain.
constexpr int64_t kMostUnmarkedPoints = 256;

bool is_tiny_loop(const Op& loop) {
  bool is_tiny = loop.is<While>();
  for (const Block& region : loop.regions) {
    for_each_op(region, [&](const Op& op) {
      const auto* fusion = op.as<Fusion>();
      const Dim points = fusion ? element_count(fusion->domain) : 0;
      is_tiny &= !op.is<Call, CustomCall>() &&
                 points.constant().value_or(INT64_MAX) <= kMostUnmarkedPoints;
    });
  }
  return is_tiny;
}

void mark_block(FunctionId function, Block& block, std::vector<Site>& sites) {
  std::vector<Op> marked;
  const auto mark = [&](Site site) {
    marked.push_back({CustomCall{.target = kMarkFunction, .attributes = {std::ssize(sites)}}});
    sites.push_back(std::move(site));
  };
  for (Op& op : block.ops) {
    if (is_tiny_loop(op)) {
      mark({function, op, false, "loop"});
    } else if (op.is<While, Case>()) {
      for (Block& region : op.regions) mark_block(function, region, sites);
    } else if (!op.is<Weight>()) {
      mark({function, op, false, op.is<CustomCall>() ? op.as<CustomCall>()->target : ""});
    }
    marked.push_back(std::move(op));
    if (marked.back().is<Call>()) mark({function, marked.back(), true});
  }
  block.ops = std::move(marked);
}

void find_kernels(const lower::Lowered& lowered, const loops::Block& block, std::span<Site> sites) {
  const loops::Constant* last_constant = nullptr;
  Site* marked = nullptr;
  for (const loops::Instruction& instruction : block) {
    const auto* call = instruction.as<loops::CallHost>();
    const auto* launch = instruction.as<loops::Launch>();
    if (const auto* number = instruction.as<loops::Constant>()) last_constant = number;
    if (call && call->name == kMarkFunction && last_constant)
      marked = &sites[last_constant->scalar.to_int()];
    if (launch && marked && marked->op.is<Fusion, Copy>()) {
      Site& site = *std::exchange(marked, nullptr);
      site.name = lowered.program.function(launch->callee).name;
      if (const auto found = lowered.plans.find(launch->callee); found != lowered.plans.end())
        site.plan = found->second;
    }
    for (const loops::Block& region : instruction.regions) find_kernels(lowered, region, sites);
  }
}

}  // namespace

std::vector<Site> mark_sites(Module& module) {
  std::vector<Site> sites;
  for (uint32_t i = 0; i < module.functions.size(); ++i)
    mark_block(FunctionId{i}, module.functions[i].body, sites);
  return sites;
}

void find_kernels(const lower::Lowered& lowered, std::span<Site> sites) {
  for (const loops::Function& function : lowered.program.functions)
    find_kernels(lowered, function.body, sites);
}

// Going backward, a buffer comes to life where it is read, and ends where it is written.
std::vector<double> trace_arena(std::span<const optimize::MemoryPlan> plans,
                                std::span<const Site> sites, std::span<const uint32_t> visits,
                                const Measure& measure) {
  std::set<const optimize::PlannedBuffer*> alive;
  double bytes = 0;
  std::vector<double> trace(visits.size());
  for (size_t i = visits.size(); i-- > 0;) {
    const Site& site = sites[visits[i]];
    const optimize::MemoryPlan& plan = plans[static_cast<size_t>(site.function)];
    const auto set_alive = [&](Value tensor, bool is_alive) {
      const std::optional<size_t> number = plan.buffer_of[tensor];
      if (!number || plan.buffers[*number].kind != optimize::PlannedBuffer::Arena) return;
      const optimize::PlannedBuffer* buffer = &plan.buffers[*number];
      const double size = measure(buffer->type.stored_bytes());
      const bool changes = is_alive ? alive.insert(buffer).second : alive.erase(buffer) > 0;
      if (changes && !std::isnan(size)) bytes += is_alive ? size : -size;
    };
    const auto read_operands = [&] { for_each_use(site.op, [&](Value x) { set_alive(x, true); }); };
    read_operands();
    for (const Value result : site.op.results) set_alive(result, true);
    trace[i] = bytes;
    if (site.is_return) continue;
    for (const Value result : site.op.results) set_alive(result, false);
    read_operands();  // some may have been updated in place
  }
  return trace;
}

}  // namespace tenon::profile
