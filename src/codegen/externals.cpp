#include "codegen/externals.h"

#include "runtime/abi/abi.h"

namespace tenon::codegen {
namespace {

std::vector<std::string> in_order(const std::map<std::string, int>& numbers) {
  std::vector<std::string> names(numbers.size());
  for (const auto& [name, number] : numbers) names[number] = name;
  return names;
}

HostCall::Kind kind_of(loops::Type type) {
  if (type.element.is_float()) return HostCall::Real;
  return type.element.is_signed() ? HostCall::Integer : HostCall::Unsigned;
}

HostCall describe(const loops::Function& function, const loops::Instruction& at) {
  using Argument = loops::CallHost::Argument;
  const auto& call = *at.as<loops::CallHost>();
  HostCall described = {call.name, at.location.file != nullptr ? at.location : function.location};
  if (at.result != loops::kNoValue) described.result = kind_of(function.type(at.result));
  auto number = at.operands.begin();
  for (const Argument& argument : call.arguments) {
    if (argument.kind == Argument::Number) {
      described.arguments.push_back({kind_of(function.type(*number++))});
    } else if (argument.kind == Argument::Text) {
      described.arguments.push_back({HostCall::String, argument.text});
    } else {
      const loops::Buffer& buffer = function.buffer(argument.buffer);
      described.arguments.push_back(
          {argument.kind == Argument::Tensor ? HostCall::Tensor : HostCall::ResultTensor,
           to_string(buffer.element), buffer.shape.size()});
    }
  }
  return described;
}

}  // namespace

Externals::Externals(const loops::Program& program) {
  for (const loops::Function& function : program.functions) collect(function, function.body);
}

int Externals::import_service(const char* name) {
  return imports_.try_emplace(name, imports_.size()).first->second;
}

int Externals::import_of(const loops::CallHost&) const { return imports_.at(abi::kCallHost); }

void Externals::collect(const loops::Function& function, const loops::Block& block) {
  for (const loops::Instruction& instruction : block) {
    if (const auto* call = instruction.as<loops::CallMath>()) {
      imports_.try_emplace(call->name, imports_.size());
    } else if (const auto* host = instruction.as<loops::CallHost>()) {
      imports_.try_emplace(abi::kCallHost, imports_.size());
      host_call_numbers_.emplace(host, host_calls_.size());
      host_calls_.push_back(describe(function, instruction));
    } else if (const auto* check = instruction.as<loops::Check>()) {
      failures_.try_emplace(check->message, failures_.size());
    } else if (const auto* launch = instruction.as<loops::Launch>()) {
      has_siblings_ |= launch->is_sibling;
      has_upcoming_reads_ |= !launch->upcoming.empty();
    }
    for (const loops::Block& region : instruction.regions) collect(function, region);
  }
}

Image Externals::empty_image() const {
  return {
      .imports = in_order(imports_), .failures = in_order(failures_), .host_calls = host_calls_};
}

}  // namespace tenon::codegen
