// The functions and globals of one MLIR module, by name.
#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "graph/graph.h"
#include "import/stablehlo/constraints/attributes.h"

namespace tenon::stablehlo {

// Calls and regions within each other. It bounds the importer's stack.
inline constexpr int kMaxCallDepth = 400;

const std::string& symbol_name(const mlir::Operation& definition);
const mlir::Type& function_type(const mlir::Operation& function);
bool is_public(const mlir::Operation& function);

// A function's attribute for one argument or result, or null.
const mlir::Attribute* argument_attribute(const mlir::Operation& function, size_t argument,
                                          std::string_view name);
const mlir::Attribute* result_attribute(const mlir::Operation& function, size_t result,
                                        std::string_view name);

using CallTargets = decltype(graph::Module::call_targets);

class Program {
 public:
  // Refuses a module whose functions recurse.
  explicit Program(const mlir::Module& module, CallTargets call_targets = {});

  // With a body, each after those that it calls.
  const std::vector<const mlir::Operation*>& functions() const { return functions_; }
  const std::vector<const mlir::Operation*>& globals() const { return globals_; }
  const std::vector<const mlir::Operation*>& mutable_globals() const { return mutable_globals_; }

  // The definition that `user` refers to, which is an op named `kind`.
  const mlir::Operation& lookup(const std::string& name, std::string_view kind,
                                const mlir::Operation& user) const;

  // The function that a call, a composite or a custom call runs, if any.
  const mlir::Operation* callee(const mlir::Operation& op) const;

  // The OpTraits of the op, and of all that its regions and callees hold.
  unsigned traits_within(const mlir::Operation& op) const;
  unsigned traits_within(const mlir::Region& region) const;

  const CallTargets& call_targets() const { return call_targets_; }
  const std::string& callbacks_key() const { return callbacks_key_; }  // or empty
  bool has_side_effects() const { return has_side_effects_; }
  int64_t partitions() const { return partitions_; }
  int64_t replicas() const { return replicas_; }
  int64_t ranks() const { return partitions_ * replicas_; }
  // They do if the caller offers to run them as its threads, as JAX's plugin does.
  bool ranks_share_memory() const;
  size_t op_count() const { return op_count_; }
  bool draws_random_numbers() const { return draws_random_numbers_; }

 private:
  void declare(const mlir::Operation& module);
  unsigned survey(const mlir::Operation& op, int depth);
  unsigned survey_function(const mlir::Operation& function, const mlir::Operation& user, int depth);

  std::unordered_map<std::string, const mlir::Operation*> symbols_;
  std::vector<const mlir::Operation*> declared_functions_;
  std::vector<const mlir::Operation*> functions_;
  std::vector<const mlir::Operation*> globals_;
  std::vector<const mlir::Operation*> mutable_globals_;
  // For ops with regions or callees. A function has nothing here while it is being surveyed.
  std::unordered_map<const mlir::Operation*, std::optional<unsigned>> traits_;
  CallTargets call_targets_;
  std::string callbacks_key_;
  size_t op_count_ = 0;
  int64_t partitions_ = 1;
  int64_t replicas_ = 1;
  bool has_side_effects_ = false;
  bool draws_random_numbers_ = false;
};

}  // namespace tenon::stablehlo
