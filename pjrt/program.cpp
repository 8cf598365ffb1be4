#include "pjrt/program.h"

#include <algorithm>

#include "embed/cache_settings.h"
#include "embed/host_functions.h"
#include "embed/weights.h"
#include "import/mlir/reader.h"
#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/entry/devices.h"
#include "import/stablehlo/entry/jax_functions.h"
#include "pjrt/abi.h"
#include "support/checked.h"

namespace tenon::pjrt {
namespace {

int memory_kind(const mlir::Attribute* name) {
  if (name == nullptr) return 0;
  const auto* found = std::ranges::find(kMemoryKinds, name->text);
  if (found == kMemoryKinds.end()) fail({}, "Tenon has no memory of the kind {}", name->text);
  return static_cast<int>(found - kMemoryKinds.begin());
}

void require_row_major(const mlir::Attribute* layout, size_t rank) {
  if (layout == nullptr || !layout->text.starts_with('{')) return;  // it is "default" or "auto"
  if (layout->text == *row_major_layout(rank)) return;
  throw Failure(Code::Unimplemented, "Tenon's arrays are row-major, and not " + layout->text);
}

// `attribute` gives one of the port's by name, or null.
Port describe_port(const Program& program, const mlir::Type& type, const stablehlo::Shards& shards,
                   const auto& attribute) {
  Port port = {.type = kToken,
               .sharding = shards,
               .memory_kind = memory_kind(attribute("mhlo.memory_kind"))};
  if (type.kind == mlir::Type::Token) return port;
  if (type.kind != mlir::Type::Tensor) fail({}, "{} takes or gives {}", program.name(), type);
  require_row_major(attribute("mhlo.layout_mode"), type.shape.size());
  port.type = type_code(to_string(type.element));
  auto bytes = static_cast<int64_t>(tenon_dtype_bytes(dtype_of(port.type)));
  for (size_t i = 0; i < type.shape.size(); ++i) {
    if (type.shape[i] == mlir::kDynamic)
      fail({}, "{} has symbolic sizes, which jit cannot run", program.name());
    port.shape.push_back(type.shape[i] / (shards ? shards->counts[i] : 1));
    bytes = checked_multiply(bytes, port.shape.back());
  }
  port.bytes = bytes;
  for (int rank = 0; rank < program.ranks(); ++rank) {
    const int shard = shards ? static_cast<int>(shards->shard_of_rank[rank]) : 0;
    port.piece_of_rank.push_back(program.is_called_by_each_rank() ? rank : shard);
  }
  port.piece_count = 1 + std::ranges::max(port.piece_of_rank);
  return port;
}

}  // namespace

CompileOptions compile_options() {
  CompileOptions options;
  for (const std::string& callee : registered_functions()) options.call_targets.push_back({callee});
  fit_to_this_machine(options, nullptr);
  use_the_users_cache(options);
  return options;
}

Program::Program(std::string_view stablehlo) : source_{"jit", std::string(stablehlo), "main"} {
  read_interface();
  take_out_callbacks_key();
  const std::string image = compile({source_}, compile_options());
  if (!is_called_by_each_rank_) code_for_all_.emplace(image, 1);
  if (is_called_by_each_rank_ || code_for_all_->info().function_count > 1)
    code_for_ranks_.emplace(image, ranks_);
}

void Program::read_interface() {
  SourceFile file = {source_.file_name, source_.contents};
  const mlir::Module module = mlir::read(file);
  if (const auto* name = module.root().attributes.find("sym_name")) source_.file_name = name->text;
  const stablehlo::Program program(module, {{stablehlo::kLaunchFunction, nullptr}});
  const mlir::Operation& main = program.lookup("main", "func.func", module.root());
  stablehlo::check_function_types(main);
  const auto [scope, shardings] = stablehlo::choose_ports(program, main);
  callbacks_key_ = program.callbacks_key();
  replicas_ = static_cast<int>(program.replicas());
  ranks_ = static_cast<int>(program.ranks());
  is_called_by_each_rank_ = ranks_ > 1 && scope == stablehlo::Scope::Rank;
  const mlir::Type& type = stablehlo::function_type(main);
  for (size_t i = 0; i < type.members.size(); ++i) {
    const auto attribute = [&](auto name) { return stablehlo::argument_attribute(main, i, name); };
    arguments_.push_back(
        describe_port(*this, *type.members[i], shardings.arguments.at(i), attribute));
  }
  for (size_t i = 0; i < type.results.size(); ++i) {
    const auto attribute = [&](auto name) { return stablehlo::result_attribute(main, i, name); };
    results_.push_back(describe_port(*this, *type.results[i], shardings.results.at(i), attribute));
  }
}

// Without its key, a program is the same in every process, and so the cache serves it.
void Program::take_out_callbacks_key() {
  if (callbacks_key_.empty()) return;
  const size_t start = source_.contents.find(callbacks_key_);
  if (start == std::string::npos) return;
  source_.contents.replace(start, callbacks_key_.size(), callbacks_key_.size(), '0');
}

}  // namespace tenon::pjrt
