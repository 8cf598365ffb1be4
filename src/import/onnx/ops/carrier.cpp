#include "import/onnx/ops/carrier.h"

#include "import/onnx/ops/stacks.h"
#include "import/onnx/translator.h"

namespace tenon::onnx {
namespace {

struct Unsettled : std::exception {};

}  // namespace

Carrier::Carrier(const Node& node)
    : node_(node), newest_outside_(node.translator.stages().newest_symbol()) {}

Exprs Carrier::settle(const std::function<std::optional<Exprs>()>& build) {
  for (std::optional<Exprs> tensors;;) {
    has_packed_ = false;
    try {
      node_.translator.transact([&] {
        tensors = build();
        if (!tensors) throw Unsettled();
      });
    } catch (const Unsettled&) {
      continue;
    }
    return unpack(tensors.value());
  }
}

void Carrier::admit(Form& form, const Stack& stack) const {
  const Shape shape = erased(stack.layers.shape(), 0);
  if (!form.members) form.members = {stack.layers.element(), {shape.begin(), shape.end()}};
  auto& [element, sizes] = *form.members;
  node_.require(element == stack.layers.element() && sizes.size() == shape.size(),
                "has members of different types or ranks in a sequence whose length is not fixed");
  for (size_t a = 0; a < shape.size(); ++a) {
    const bool is_local = !shape[a].is_constant() && shape[a].last_atom()->symbol > newest_outside_;
    if (stack.sizes[a] || is_local || sizes[a] != shape[a]) sizes[a].reset();
  }
}

Exprs Carrier::tensors_of(const Members& members, const std::optional<Stack>& stack) const {
  Shape empty = {0};
  for (const std::optional<Dim>& size : members.sizes) empty.push_back(size.value_or(0));
  Exprs tensors = {stack ? stack->layers : full(node_.builder, empty, 0, members.element)};
  for (int a = 0; a < std::ssize(members.sizes); ++a) {
    if (!members.sizes[a])
      tensors.push_back(stack ? sizes_along(*stack, a) : iota(node_.builder, {0}, 0));
  }
  return tensors;
}

Exprs Carrier::pack(const Exprs& values) {
  const std::vector<Form> before = forms_;
  Exprs tensors;
  for (size_t i = 0; i < values.size(); ++i) {
    const Sequence* sequence = node_.translator.sequence(values[i].value());
    if (i == forms_.size()) forms_.push_back({sequence != nullptr});
    node_.require(forms_[i].is_sequence == (sequence != nullptr),
                  "has a value that is a tensor at one time, and a sequence at another");
    if (!sequence) {
      tensors.push_back(values[i]);
      continue;
    }
    std::optional<Stack> stack;
    if (sequence->length() != 0) admit(forms_[i], stack.emplace(stack_of(node_, *sequence)));
    if (const std::optional<Members>& members = forms_[i].members)
      tensors = join(std::move(tensors), tensors_of(*members, stack));
  }
  if (std::exchange(has_packed_, true) && forms_ != before) throw Unsettled();
  return tensors;
}

Exprs Carrier::unpack(const Exprs& tensors) const {
  auto next = tensors.begin();
  Exprs values;
  for (const auto& [is_sequence, members] : forms_) {
    if (!members) {
      values.push_back(is_sequence ? node_.translator.make_sequence({Exprs()}) : *next++);
      continue;
    }
    Stack stack = {*next++};
    for (const std::optional<Dim>& size : members->sizes)
      stack.sizes.push_back(size ? std::nullopt : std::optional(*next++));
    values.push_back(node_.translator.make_sequence({.stack = stack}));
  }
  return values;
}

}  // namespace tenon::onnx
