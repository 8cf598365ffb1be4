// measure_ranges: runs a pipeline with and without its changes of type, with every tensor as a
// result.

#include <algorithm>
#include <cmath>

#include "driver/kernel_runner.h"
#include "kernel/places.h"
#include "kernel/schedule/steps.h"
#include "support/large_stack.h"
#include "support/polling.h"

namespace tenon::kernel {
namespace {

Definition conversion(const ArrayRef& to, const ArrayRef& from) {
  Definition copy = copy_definition(to, from, nullptr);
  copy.values[0] = cast(to->type, copy.values[0]);
  return copy;
}

std::vector<uint64_t> whole_tensors(const Plan& plan) {
  std::vector<uint64_t> arrays;
  for (const Expr& input : plan.inputs) {
    if (input->array) arrays.push_back(input->array->id);
  }
  for (const Definition& table : plan.tables) arrays.push_back(table.results[0]->id);
  for (const StagePlan& stage : plan.stages) {
    for (const ArrayRef& result : stage.is_seed ? std::vector<ArrayRef>() : stage.results)
      arrays.push_back(result->id);
  }
  return arrays;
}

// Doubles go in and come out, so that one path serves every type.
std::vector<tenon::Tensor> observe(Plan plan, const std::vector<Sample>& samples) {
  const std::vector<uint64_t> watched = whole_tensors(plan);
  const auto twin = [&](const ArrayRef& array) {
    ArrayRef doubles = make_array(array->name + "_as_doubles", Float(64), array->shape);
    plan.add_array(doubles);
    return doubles;
  };
  std::vector<tenon::Tensor> inputs;
  for (Expr& input : plan.inputs) {
    const Sample& sample = samples[inputs.size()];
    tenon::Tensor& tensor =
        inputs.emplace_back(input->array ? kF64 : storage_of(input->type).element, sample.shape);
    if (tensor.size() != sample.elements.size())
      fail({}, "sample {} does not have as many elements as its shape", inputs.size() - 1);
    for (int64_t k = 0; k < tensor.size(); ++k)
      tensor.set(k, Scalar::from_double(tensor.element(), sample.elements[k]));
    if (!input->array) continue;
    const ArrayRef doubles = twin(input->array);
    plan.stages.emplace(plan.stages.begin(), conversion(input->array, doubles));
    input = whole(doubles, nullptr);
  }
  plan.outputs.clear();
  for (const uint64_t array : watched) {
    const ArrayRef doubles = twin(plan.arrays.at(array));
    plan.stages.emplace_back(conversion(doubles, plan.arrays.at(array)));
    plan.outputs.push_back(doubles->id);
  }
  std::vector<tenon::Tensor> results;
  Runner(plan, 1).call(inputs, results);
  return results;
}

TensorRange compare(const tenon::Tensor& exact, const tenon::Tensor& changed) {
  TensorRange range = {.low = exact.size() > 0 ? INFINITY : 0,
                       .high = exact.size() > 0 ? -INFINITY : 0};
  for (int64_t k = 0; k < exact.size(); ++k) {
    const double value = exact.at(k).to_double();
    const double error = std::abs(changed.at(k).to_double() - value);
    range.low = std::min(range.low, value);
    range.high = std::max(range.high, value);
    range.largest_error = std::max(range.largest_error, error);
    range.rms_error += error * error / static_cast<double>(exact.size());
  }
  range.rms_error = std::sqrt(range.rms_error);
  const bool is_signed = range.low < 0;
  const auto holds_them = [&](int bits) {
    return range.high < std::ldexp(1, bits - is_signed) &&
           -range.low <= std::ldexp(1, bits - is_signed);
  };
  for (range.integer_bits = is_signed;
       range.integer_bits < kWidestType && !holds_them(range.integer_bits);)
    ++range.integer_bits;
  return range;
}

}  // namespace

std::vector<TensorRange> measure_ranges(const Schedule& schedule, const std::vector<Sample>& inputs,
                                        const Where& where) {
  return located(where, [&] {
    return on_own_thread([schedule, inputs] {
      const PollScope polling(stop_if_cancelled);  // for the runs
      const Plan& original = *schedule.state().original;
      if (inputs.size() != original.inputs.size())
        fail({}, "there are {} samples for {} inputs", inputs.size(), original.inputs.size());
      const Plan retyped = without_loop_steps(schedule.state());
      const std::vector<tenon::Tensor> exact = observe(original, inputs);
      const std::vector<tenon::Tensor> changed = observe(retyped, inputs);
      std::vector<TensorRange> ranges;
      for (const uint64_t array : whole_tensors(original)) {
        const size_t k = ranges.size();
        ranges.push_back(compare(exact[k], changed[k]));
        ranges[k].name = original.names.at(array);
        ranges[k].dtype = retyped.arrays.at(array)->type;
      }
      return ranges;
    });
  });
}

}  // namespace tenon::kernel
