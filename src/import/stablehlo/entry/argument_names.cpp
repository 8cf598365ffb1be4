#include "import/stablehlo/entry/argument_names.h"

#include <unordered_map>

namespace tenon::stablehlo {
namespace {

using Names = std::vector<ArgumentName>;

Names own_names(const mlir::Operation& function) {
  Names names;
  for (const mlir::Value* argument : function.regions[0].arguments) {
    const mlir::Attribute* key = argument_attribute(function, names.size(), "tenon.param");
    if (key && key->kind != mlir::Attribute::String) {
      fail(argument->location, "`tenon.param` of {} is not a string", argument->name);
    }
    const mlir::Attribute* size = argument_attribute(function, names.size(), "jax.global_constant");
    names.push_back(
        {size && !size->text.empty() ? size->text : argument->location_name, key ? key->text : ""});
  }
  return names;
}

class Namer {
 public:
  explicit Namer(const Program& program) : program_(program) {}

  const Names& names_of(const mlir::Operation& function, int depth) {
    if (const auto found = names_.find(&function); found != names_.end()) return found->second;
    Names names = own_names(function);
    std::unordered_map<const mlir::Value*, ArgumentName*> slots;
    for (size_t i = 0; i < names.size(); ++i) slots[function.regions[0].arguments[i]] = &names[i];

    for (const mlir::Operation* op : function.regions[0].operations) {
      if (op->name != "func.call" || depth == kMaxCallDepth) continue;
      const Names& parameters = names_of(*program_.callee(*op), depth + 1);
      for (size_t i = 0; i < std::min(parameters.size(), op->operands.size()); ++i) {
        const auto slot = slots.find(op->operands[i]);
        if (slot == slots.end()) continue;
        if (slot->second->name.empty()) slot->second->name = parameters[i].name;
        if (slot->second->weight_key.empty()) slot->second->weight_key = parameters[i].weight_key;
      }
    }
    return names_[&function] = std::move(names);
  }

 private:
  const Program& program_;
  std::unordered_map<const mlir::Operation*, Names> names_;
};

}  // namespace

Names argument_names(const Program& program, const mlir::Operation& function) {
  return Namer(program).names_of(function, 0);
}

}  // namespace tenon::stablehlo
