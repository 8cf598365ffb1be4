#include "import/stablehlo/program.h"

#include "graph/ranks.h"
#include "import/stablehlo/entry/jax_functions.h"
#include "import/stablehlo/op_table.h"

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;
using mlir::Operation;

int64_t device_count(const Operation& module, std::string_view name, int64_t so_far) {
  return std::max(so_far, Attributes(module).integer(name, 1));
}

}  // namespace

const std::string& symbol_name(const Operation& definition) {
  return Attributes(definition).text("sym_name");
}

const mlir::Type& function_type(const Operation& function) {
  return *Attributes(function).get("function_type", Attribute::TypeRef).type;
}

bool is_public(const Operation& function) {
  const Attribute* visibility = function.attributes.find("sym_visibility");
  return !visibility || visibility->text.empty() || visibility->text == "public";
}

const Attribute* argument_attribute(const Operation& function, size_t argument,
                                    std::string_view name) {
  const Attribute* all = function.attributes.find("arg_attrs");
  return all && argument < all->items.size() ? all->items[argument]->fields.find(name) : nullptr;
}

const Attribute* result_attribute(const Operation& function, size_t result, std::string_view name) {
  const Attribute* all = function.attributes.find("res_attrs");
  return all && result < all->items.size() ? all->items[result]->fields.find(name) : nullptr;
}

Program::Program(const mlir::Module& module, CallTargets call_targets)
    : call_targets_(std::move(call_targets)) {
  if (const Attribute* key = module.root().attributes.find(kCallbacksKey))
    callbacks_key_ = key->text;
  declare(module.root());
  for (const Operation* function : declared_functions_) survey_function(*function, *function, 0);
}

bool Program::ranks_share_memory() const { return call_targets_.contains(kLaunchFunction); }

void Program::declare(const Operation& module) {
  partitions_ = device_count(module, "mhlo.num_partitions", partitions_);
  replicas_ = device_count(module, "mhlo.num_replicas", replicas_);
  if (partitions_ > graph::kMaxRanks / replicas_)
    fail(module.location, "the module is for more than {} devices", graph::kMaxRanks);
  for (const Operation* op : module.regions[0].operations) {
    if (op->name == "builtin.module") {
      declare(*op);
      continue;
    }
    if (op->name == "sdy.mesh") {
      Attributes(*op).record("mesh");
    } else if (op->name == "ml_program.global") {
      globals_.push_back(op);
      if (Attributes(*op).flag("is_mutable")) mutable_globals_.push_back(op);
    } else if (op->name != "func.func") {
      fail(op->location, "{} is outside any function; expected func.func", op->name);
    } else if (!op->regions[0].operations.empty()) {
      declared_functions_.push_back(op);
    }
    if (!symbols_.emplace(symbol_name(*op), op).second) {
      fail(op->location, "@{} is defined twice", symbol_name(*op));
    }
  }
}

const Operation& Program::lookup(const std::string& name, std::string_view kind,
                                 const Operation& user) const {
  const auto found = symbols_.find(name);
  if (found == symbols_.end() || found->second->name != kind) {
    fail(user.location, "{} refers to @{}, but no {} has that name", short_name(user.name), name,
         kind);
  }
  return *found->second;
}

const Operation* Program::callee(const Operation& op) const {
  const Attribute* name = nullptr;
  if (op.name == "func.call") name = &Attributes(op).get("callee", Attribute::Symbol);
  if (op.name == "stablehlo.composite") {
    name = &Attributes(op).get("decomposition", Attribute::Symbol);
  }
  if (op.name == "stablehlo.custom_call" && find_op(op)->name.starts_with('@')) {
    const Attribute* called = op.attributes.find("called_computations");
    if (called && !called->items.empty()) name = called->items[0];
  }
  return name ? &lookup(name->text, "func.func", op) : nullptr;
}

unsigned Program::traits_within(const Operation& op) const {
  const auto found = traits_.find(&op);
  return found == traits_.end() ? 0 : *found->second;
}

unsigned Program::traits_within(const mlir::Region& region) const {
  unsigned traits = 0;
  for (const Operation* op : region.operations) {
    const OpDefinition* definition = find_op(*op);
    traits |= traits_within(*op) | (definition ? definition->traits : 0);
  }
  return traits;
}

unsigned Program::survey(const Operation& op, int depth) {
  if (depth > kMaxCallDepth) {
    fail(op.location, "calls and regions nest more than {} deep", kMaxCallDepth);
  }
  ++op_count_;
  draws_random_numbers_ |= op.name == "stablehlo.rng";
  const OpDefinition* definition = find_op(op);
  has_side_effects_ |= definition && definition->name == kEffectfulCall;
  unsigned traits = definition ? definition->traits : 0;
  for (const mlir::Region& region : op.regions) {
    for (const Operation* inner : region.operations) traits |= survey(*inner, depth + 1);
  }
  const Operation* function = callee(op);
  if (function) traits |= survey_function(*function, op, depth);
  if (function || !op.regions.empty()) traits_[&op] = traits;
  return traits;
}

unsigned Program::survey_function(const Operation& function, const Operation& user, int depth) {
  if (const auto [found, is_new] = traits_.try_emplace(&function); !is_new) {
    if (found->second) return *found->second;
    fail(user.location, "@{} calls itself; recursion is not supported", symbol_name(function));
  }
  const unsigned traits = survey(function, depth);
  if (!function.regions[0].operations.empty()) functions_.push_back(&function);
  return traits;
}

}  // namespace tenon::stablehlo
