#include "runtime/call/refusal.h"

#include <cstdlib>
#include <cstring>

#include "runtime/abi/example_syntax.h"
#include "runtime/abi/overrides.h"

namespace tenon::runtime {
namespace {

// Of any length: a decoder has scores of inputs.
class LongText {
 public:
  LongText& operator<<(std::string_view text) {
    for (const char c : text) is_whole_ &= !characters_.append(c).failed();
    return *this;
  }

  // For a shell, between single quotes.
  void add_quoted(char c) { *this << (c == '\'' ? "'\\''" : std::string_view(&c, 1)); }
  void add_name(std::string_view name) {
    abi::spell_example_name(name, [this](char c) { add_quoted(c); });
  }

  Status as_status(tenon_code code) const {
    if (!is_whole_) return Status::out_of_memory();
    return {code, {characters_.items().data(), characters_.items().size()}};
  }

 private:
  List<char> characters_;
  bool is_whole_ = true;
};

struct Measured {
  tenon_named_size size;
  uint64_t age;
};

int by_name_and_age(const void* left, const void* right) {
  const auto &a = *static_cast<const Measured*>(left), &b = *static_cast<const Measured*>(right);
  const int order = std::strcmp(a.size.name, b.size.name);
  return order != 0 ? order : a.age < b.age ? -1 : a.age > b.age ? 1 : 0;
}

void add_command(const tenon_function_info& function, std::span<const tenon_tensor> inputs,
                 std::span<const tenon_named_size> sizes, LongText& out) {
  const auto input_name = [&](size_t i) { return function.inputs[i].name; };
  const std::string_view name =
      abi::without_overrides({function.name, inputs.size()}, input_name).name;
  const bool is_named = name != "main";
  out << "tenon compile " << (is_named ? name : "") << (is_named ? "=" : "") << "MODEL --example '";
  if (is_named) out.add_name(name);
  out << (is_named ? ": " : "");
  const char* separator = "";
  for (size_t i = 0; i < inputs.size(); ++i) {
    (out << std::exchange(separator, " ")).add_name(input_name(i));
    out << "=[";
    for (size_t axis = 0; axis < inputs[i].rank; ++axis)
      out << Text("{}{}", axis > 0 ? "," : "", inputs[i].shape[axis]).view();
    out << "]";
  }
  for (const auto& [key, size] : sizes) {
    (out << std::exchange(separator, " ")).add_name(key);
    out << Text("={}", size).view();
  }
  out << "'";
}

}  // namespace

// A name has its latest value, and the plan that counts has the last word.
Status Refusal::collect_sizes(const Plan& furthest, std::span<const Plan> plans, uint64_t start,
                              size_t input_count) {
  List<Measured> all;
  for (const Plan& plan : plans) {
    if (plan.bound_at() <= start) continue;
    const uint64_t time = plan.bound_at();
    const uint64_t age = time <= furthest.bound_at() ? furthest.bound_at() - time : time;
    for (const schema::SizeBinding* binding : *plan.function().bindings()) {
      if (binding->input() < input_count) continue;
      TENON_TRY(all.append({{binding->name()->c_str(), plan.symbols()[binding->symbol()]}, age}));
    }
  }
  if (!all.items().empty())
    std::qsort(all.items().data(), all.items().size(), sizeof(Measured), by_name_and_age);
  sizes_.truncate(0);
  const char* last = nullptr;
  for (const auto& [size, age] : all.items()) {
    if (last == nullptr || std::strcmp(last, size.name) != 0) TENON_TRY(sizes_.append(size));
    last = size.name;
  }
  return {};
}

Status Refusal::explain(const Plan& furthest, std::span<const Plan> plans, uint64_t start,
                        std::span<const tenon_tensor> inputs) {
  TENON_TRY(collect_sizes(furthest, plans, start, inputs.size()));
  reason_ = furthest.explain_misfit(inputs);
  summary_ = {reason_.message(), sizes_.items().size(), sizes_.items().data()};
  LongText message;
  message << summary_.reason
          << "\nnote: the module has no code for calls like this one. If the model allows them, "
             "add this example to its others: ";
  add_command(plans[0].signature(), inputs, sizes_.items(), message);
  return message.as_status(TENON_INVALID_ARGUMENT);
}

}  // namespace tenon::runtime
