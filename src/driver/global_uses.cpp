#include "driver/global_uses.h"

#include <unordered_set>

namespace tenon {
namespace {

std::unordered_set<graph::Value> values_read(const graph::Block& body, const graph::Entry& entry) {
  std::unordered_set<graph::Value> read(body.results.begin(),
                                        body.results.end() - std::ssize(entry.globals));
  for (const graph::Op& op : body.ops) {
    graph::for_each_use(op, [&](graph::Value value) { read.insert(value); });
  }
  return read;
}

}  // namespace

std::vector<schema::GlobalUse> global_uses(const graph::Module& module, const graph::Entry& entry) {
  std::vector<schema::GlobalUse> uses(module.globals.size());
  if (entry.globals.empty()) return uses;
  const graph::Block& body = module.function(entry.function).body;
  const auto before = std::span(body.parameters).last(entry.globals.size());
  const auto after = std::span(body.results).last(entry.globals.size());

  std::unordered_set<graph::Value> read = values_read(body, entry);
  for (size_t i = 0; i < after.size(); ++i) {
    if (after[i] == before[i]) continue;
    read.insert(after[i]);
    uses[entry.globals[i]] |= schema::GlobalUse::Writes;
  }
  for (size_t i = 0; i < before.size(); ++i) {
    if (read.contains(before[i])) uses[entry.globals[i]] |= schema::GlobalUse::Reads;
  }
  return uses;
}

std::vector<bool> inputs_read(const graph::Module& module, const graph::Entry& entry) {
  const graph::Block& body = module.function(entry.function).body;
  std::unordered_set<graph::Value> values = values_read(body, entry);
  values.insert(body.results.begin(), body.results.end());
  std::vector<bool> read;
  for (size_t i = 0; i < entry.inputs.size(); ++i)
    read.push_back(values.contains(body.parameters[i]));
  for (const graph::SizeBinding& size : entry.sizes) {
    if (!size.axis) read[size.input] = true;
  }
  return read;
}

bool may_loop(const graph::Module& module, const graph::Entry& entry) {
  std::vector<graph::FunctionId> pending = {entry.function};
  std::unordered_set<graph::FunctionId> reached;
  bool found = false;
  while (!pending.empty() && !found) {
    const graph::Function& function = module.function(pending.back());
    pending.pop_back();
    graph::for_each_op(function.body, [&](const graph::Op& op) {
      found |= op.is<graph::While>();
      const auto* call = std::get_if<graph::Call>(&op.kind);
      if (call != nullptr && reached.insert(call->callee).second) pending.push_back(call->callee);
    });
  }
  return found;
}

}  // namespace tenon
