#include "tests/lower/math/elementwise.h"

#include <cstring>

#include "tests/harness/executable.h"

namespace tenon::testing {

loops::Function elementwise(const std::vector<Operation>& operations,
                            const std::vector<ElementType>& operands, int64_t steps, int lanes) {
  std::vector<Parameter> parameters;
  for (const ElementType type : operands) parameters.push_back({type, {steps, lanes}});
  for (const Operation& each : operations) parameters.push_back({each.result, {steps, lanes}});

  const auto body = [&](loops::Builder& b, const Index& at) {
    std::vector<loops::Value> loaded;
    for (uint32_t i = 0; i < operands.size(); ++i) loaded.push_back(b.load(loops::BufferId{i}, at));
    uint32_t buffer = operands.size();
    for (const auto [op, result] : operations) {
      std::vector<loops::Value> used(loaded.begin(), loaded.begin() + info(op).arity);
      if (op == ScalarOp::Select) used[0] = b.compute(ScalarOp::Equal, {loaded[0], loaded[2]});
      b.store(loops::BufferId{buffer++}, at, b.append(loops::Compute{op}, used, {result, lanes}));
    }
  };
  return make_function(parameters, [&](loops::Builder& b) {
    b.loop(0, steps, [&](const Dim& i) {
      b.vectorized(lanes, lanes, [&](const Dim& lane) { body(b, {i, lane}); });
    });
  });
}

std::vector<Column> apply(const std::vector<Operation>& operations,
                          const std::vector<Column>& operands, const Target& target, int lanes) {
  const int64_t count = std::ssize(operands[0]);
  const int64_t steps = (count + lanes - 1) / lanes;
  const loops::Function function =
      elementwise(operations, std::vector(operands.size(), operands[0][0].type), steps, lanes);
  const std::vector<loops::Buffer>& parameters = function.buffers;

  std::vector<std::vector<uint8_t>> arrays;
  std::vector<void*> buffers;
  for (const loops::Buffer& parameter : parameters) {
    buffers.push_back(arrays.emplace_back(steps * lanes * parameter.element.bytes()).data());
  }
  for (size_t i = 0; i < operands.size(); ++i) {
    const int64_t bytes = parameters[i].element.bytes();
    for (int64_t k = 0; k < count; ++k)
      std::memcpy(&arrays[i][k * bytes], &operands[i][k].bits, bytes);
  }
  Executable({function}, target).run(buffers);

  std::vector<Column> results;
  for (size_t i = operands.size(); i < parameters.size(); ++i) {
    const int64_t bytes = parameters[i].element.bytes();
    Column& column = results.emplace_back(count, Scalar{parameters[i].element});
    for (int64_t k = 0; k < count; ++k) std::memcpy(&column[k].bits, &arrays[i][k * bytes], bytes);
  }
  return results;
}

}  // namespace tenon::testing
