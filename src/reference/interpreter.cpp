#include "reference/interpreter.h"

#include <algorithm>

#include "reference/tensor_ops.h"
#include "support/overloaded.h"
#include "support/polling.h"

namespace tenon::reference {
namespace {

constexpr int64_t kStepsOfOp = 32;

std::vector<const Tensor*> pointers(const SharedTensors& tensors) {
  std::vector<const Tensor*> result;
  for (const SharedTensor& tensor : tensors) result.push_back(tensor.get());
  return result;
}

SharedTensor share(Tensor tensor) { return std::make_shared<const Tensor>(std::move(tensor)); }

SharedTensors share(std::vector<Tensor> tensors) {
  SharedTensors shared;
  for (Tensor& tensor : tensors) shared.push_back(share(std::move(tensor)));
  return shared;
}

}  // namespace

SharedTensors Interpreter::run(const graph::Block& block, SharedTensors arguments) {
  count_steps(kStepsOfOp * (1 + std::ssize(block.ops)));
  define(block.parameters, std::move(arguments));
  const Deaths& dead_after = deaths(block);
  for (size_t k = 0; k < block.ops.size(); ++k) {
    const graph::Op& op = block.ops[k];
    const SharedTensors operands = look_up(op.operands);
    SharedTensors results = run(op, operands);
    if (environment_.observer) {
      environment_.observer({function_, op, pointers(operands), pointers(results)});
    }
    define(op.results, std::move(results));
    for (graph::Value value : dead_after[k]) values_.erase(value);
  }
  SharedTensors results = look_up(block.results);
  for (graph::Value value : dead_after.back()) values_.erase(value);
  return results;
}

SharedTensors Interpreter::run(const graph::Op& op, const SharedTensors& operands) {
  return std::visit(
      Overloaded{
          [&](const graph::Constant& constant) { return SharedTensors{constant.tensor}; },
          [&](const graph::Weight& weight) {
            return SharedTensors{environment_.weight(weight.id)};
          },
          [&](const graph::Copy&) { return operands; },
          [&](const graph::Fusion&) { return run(op.regions[0], operands); },
          [&](const graph::Call& call) {
            const graph::Function& callee = environment_.module->function(call.callee);
            return Interpreter(environment_, callee).run(callee.body, operands);
          },
          [&](const graph::CustomCall& call) {
            if (call.kernel || !environment_.call_host) {
              fail(op.location, "the reference evaluator cannot call the {} @{} here",
                   call.kernel ? "kernel" : "host function", call.target);
            }
            std::vector<Tensor> results;
            for (graph::Value value : op.results) results.push_back(allocate(value));
            const std::vector<const Tensor*> arguments = pointers(operands);
            if (const Poll poll = current_poll()) poll();  // the callee may be slow
            environment_.call_host(
                call, std::span(arguments).first(arguments.size() - call.has_side_effects),
                std::span(results).first(results.size() - call.has_side_effects));
            return share(std::move(results));
          },
          [&](const graph::Assert& assertion) {
            if (operands[0]->at(0).bits != 0) return SharedTensors{operands[0]};
            std::string message = assertion.message[0];
            for (size_t i = 1; i < operands.size(); ++i)
              message += to_string(operands[i]->at(0)) + assertion.message[i];
            throw Error(message);
          },
          [&](const graph::While&) {
            SharedTensors state = operands;
            while (run(op.regions[0], state)[0]->at(0).bits != 0) {
              state = run(op.regions[1], std::move(state));
            }
            return state;
          },
          [&](const graph::Case&) {
            // Read as unsigned, a negative index is past the end too.
            const size_t branch = std::min<size_t>(operands[0]->at(0).bits, op.regions.size() - 1);
            return run(op.regions[branch], {operands.begin() + 1, operands.end()});
          },
          [&](const graph::Attention& attention) {
            Tensor scores = allocate(op.regions[0].parameters[0]);
            attention_scores(*operands[0], *operands[1], scores);
            const SharedTensor masked = run(op.regions[0], {share(std::move(scores))})[0];
            Tensor result = allocate(op.results[0]);
            attention_average(attention, *masked, *operands[2], result);
            return SharedTensors{share(std::move(result))};
          },
          [&](const auto& kind) {
            return compute(op, operands,
                           [&](const Operation& operation) { apply(kind, operation); });
          },
      },
      op.kind);
}

SharedTensors Interpreter::compute(const graph::Op& op, const SharedTensors& operands,
                                   const std::function<void(const Operation&)>& fill) const {
  std::optional<ScalarRegion> region;
  if (!op.regions.empty()) {
    region.emplace(function_, op.regions[0], environment_.sizes,
                   [&](graph::Value value) { return look_up({value})[0]->at(0); });
  }
  std::vector<Tensor> results;
  for (graph::Value value : op.results) results.push_back(allocate(value));
  fill({pointers(operands), results, environment_.sizes, region ? &*region : nullptr});

  return share(std::move(results));
}

const Interpreter::Deaths& Interpreter::deaths(const graph::Block& block) {
  Deaths& result = deaths_[&block];
  if (!result.empty()) return result;

  std::unordered_map<graph::Value, size_t> last_use;
  const auto use = [&](graph::Value value, size_t place) {
    if (const auto own = last_use.find(value); own != last_use.end()) own->second = place;
  };
  for (graph::Value value : block.parameters) last_use[value] = 0;
  for (size_t k = 0; k < block.ops.size(); ++k) {
    graph::for_each_use(block.ops[k], [&](graph::Value value) { use(value, k); });
    for (graph::Value value : block.ops[k].results) last_use[value] = k;
  }
  for (graph::Value value : block.results) use(value, block.ops.size());

  result.resize(block.ops.size() + 1);
  for (const auto& [value, place] : last_use) result[place].push_back(value);
  return result;
}

SharedTensors Interpreter::look_up(const graph::Values& values) const {
  SharedTensors tensors;
  for (graph::Value value : values) {
    const auto found = values_.find(value);
    TENON_ASSERT(found != values_.end());
    tensors.push_back(found->second);
  }
  return tensors;
}

void Interpreter::define(const graph::Values& values, SharedTensors tensors) {
  for (size_t k = 0; k < values.size(); ++k) values_[values[k]] = std::move(tensors[k]);
}

Tensor Interpreter::allocate(graph::Value value) const {
  const graph::Type& type = function_.type(value);
  Tensor tensor(type.element, environment_.sizes(type.shape));
  count_steps(tensor.size() / 8);
  return tensor;
}

}  // namespace tenon::reference
