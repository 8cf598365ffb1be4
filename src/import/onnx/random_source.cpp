#include "import/onnx/random_source.h"

#include <algorithm>
#include <bit>

#include "import/common/random.h"
#include "runtime/abi/abi.h"

namespace tenon::onnx {
namespace {

// Unlike the random counter, this one starts at 0.
constexpr const char* kCallCounter = "rng.calls";

}  // namespace

Expr RandomSource::key(const syntax::Node& node, std::optional<double> seed) {
  ++draw_count_;
  const uint64_t stream =
      seed ? std::bit_cast<uint64_t>(*seed)
           : numbers_.try_emplace(join(callers_, {&node}), numbers_.size()).first->second;
  Expr key = count(seed ? kCallCounter : abi::kRandomCounter);
  key = derived_key(key, key.with(builder_.splat({kU64, stream})));
  for (const Expr& step : steps_) key = derived_key(key, step.to(kU64));
  return key;
}

Expr RandomSource::count(const std::string& global) {
  if (!counts_.contains(global)) counts_[global] = builder_.function().new_value({kU64});
  return {builder_, counts_.at(global)};
}

// The entries of a module share each count.
void RandomSource::add_globals(graph::Entry& entry, graph::Module& module) {
  graph::Block& body = builder_.function().body;
  for (const auto& [name, value] : counts_) {
    const auto global = std::ranges::find(module.globals, name, &graph::Global::name);
    entry.globals.push_back(static_cast<int>(global - module.globals.begin()));
    if (global == module.globals.end())
      module.globals.push_back({name, {kU64}, std::make_shared<Tensor>(Scalar{kU64})});
    body.parameters.push_back(value);
    body.results.push_back((Expr(builder_, value) + 1).value());
  }
}

}  // namespace tenon::onnx
