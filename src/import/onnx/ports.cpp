#include "import/onnx/ports.h"

#include <algorithm>
#include <set>

#include "import/onnx/tensors.h"
#include "runtime/abi/overrides.h"

namespace tenon::onnx {
namespace {

ElementType declared_element(const syntax::Declaration& declared, std::string_view role) {
  const std::string subject = fmt::format("the {} '{}'", role, declared.name);
  if (declared.kind != "tensor")
    fail({}, "{} is a {} of a kind that Tenon does not support", subject, declared.kind);
  return element_type(declared.type, subject);
}

bool is_anonymous(std::string_view name) {
  return name.empty() || name == "?" || name == "None" || name == "-1";
}

// ONNX Runtime takes any shape for a scalar, and programs give it a vector of one.
bool has_fixed_rank(const syntax::Declaration& input) {
  return input.shape && !input.shape->empty() && !input.is_rank_a_guess;
}

std::string name_of_axis(std::string_view input, size_t axis) {
  return fmt::format("{}.shape[{}]", input, axis);
}

// One that is fixed by its place leaves its namesakes open.
std::string name_of_size(const Calls& calls, std::string_view declared,
                         const std::string& own_name) {
  return is_anonymous(declared) || calls.dims.contains(own_name) ? own_name : std::string(declared);
}

// Those without a default come first.
std::vector<const syntax::Declaration*> given_inputs(const syntax::Graph& graph,
                                                     const std::vector<std::string>& overridden) {
  std::vector<const syntax::Declaration*> given;
  std::set<std::string_view> names;
  for (const syntax::Tensor& tensor : graph.initializers) names.insert(tensor.name);
  for (const syntax::Declaration& declared : graph.inputs) {
    if (names.insert(declared.name).second) given.push_back(&declared);
  }
  for (const std::string& name : overridden)
    given.push_back(&*std::ranges::find(graph.inputs, name, &syntax::Declaration::name));
  return given;
}

const std::vector<int64_t>* example_shape(const Calls& calls, const syntax::Declaration& input) {
  const auto found = calls.example.shapes.find(std::string(input.name));
  return found != calls.example.shapes.end() ? &found->second : nullptr;
}

class InputDeclarer {
 public:
  InputDeclarer(const Calls& calls, graph::Module& module, Guide& guide)
      : calls_(calls), module_(module), guide_(guide) {}

  graph::Entry entry;

  void add(const syntax::Declaration& declared, const Location& location) {
    graph::Port port = {
        std::string(declared.name), declared_element(declared, "input"), {}, location};
    port.format = declared.format;
    const std::vector<int64_t>* given = example_shape(calls_, declared);
    const std::vector<syntax::Dimension> shape =
        has_fixed_rank(declared) || (declared.shape && !given)
            ? *declared.shape
            : std::vector<syntax::Dimension>(given ? given->size() : 0);
    if (shape.size() > kMaxRank)
      fail({}, "the input '{}' has rank {}; the limit is {}", port.name, shape.size(), kMaxRank);
    entry.assumes_shapes |= !has_fixed_rank(declared);
    guide_.note(Guide::Rank, std::ssize(shape));
    guide_.unread_inputs.insert(declared.name);

    for (const syntax::Dimension& dimension : shape) {
      const auto value = given ? std::optional(given->at(port.shape.size())) : std::nullopt;
      port.shape.push_back(dimension.size ? *dimension.size
                                          : open_size(dimension.name, value, port));
    }
    static_cast<void>(element_count(port.shape) * sizeof(int64_t));  // throws if its bytes overflow
    entry.inputs.push_back(std::move(port));
  }

 private:
  // The next of the port's dimensions.
  Dim open_size(std::string_view declared, std::optional<int64_t> value, const graph::Port& port) {
    const int along = static_cast<int>(port.shape.size());
    const std::string own_name = name_of_axis(port.name, along);
    const std::string name = name_of_size(calls_, declared, own_name);
    const bool is_fixed = calls_.dims.contains(name);
    if (calls_.ignored.contains(port.name) && !is_fixed) {
      entry.sizes.push_back(
          {module_.new_size(), own_name, static_cast<int>(entry.inputs.size()), along});
      return entry.sizes.back().symbol;
    }
    std::vector<Namesake>& namesakes = namesakes_[name];
    auto same = std::ranges::find_if(namesakes, [&](const Namesake& other) {
      return !value || !other.value || other.value == value;
    });
    guide_.note(Guide::Namesake, same - namesakes.begin());
    if (same == namesakes.end()) {
      entry.sizes.push_back({module_.new_size(), namesakes.empty() ? name : own_name,
                             static_cast<int>(entry.inputs.size()), along});
      same = namesakes.insert(same, {entry.sizes.back()});
    } else {
      entry.assumes_shapes = true;
      guide_.has_guessed |= !value || !same->value;
    }
    if (value) guide_.example[same->binding.name] = same->value.emplace(*value);
    return is_fixed ? Dim(calls_.dims.at(name)) : same->binding.symbol;
  }

  struct Namesake {
    graph::SizeBinding binding;
    std::optional<int64_t> value;
  };

  const Calls& calls_;
  graph::Module& module_;
  Guide& guide_;
  std::map<std::string, std::vector<Namesake>> namesakes_;
};

}  // namespace

std::vector<std::string> overridden_inputs(const syntax::Graph& graph, const ExampleCall& example) {
  for (const auto& [name, shape] : example.shapes) {
    if (std::ranges::count(graph.inputs, name, &syntax::Declaration::name) == 0)
      fail({}, "the model has no input named {}", name);
  }
  std::vector<std::string> names;
  for (const syntax::Declaration& declared : graph.inputs) {
    const std::string name(declared.name);
    if (example.shapes.contains(name) && std::ranges::count(names, name) == 0 &&
        std::ranges::count(graph.initializers, name, &syntax::Tensor::name) > 0)
      names.push_back(name);
  }
  return names;
}

std::string name_with_overrides(std::string function, const std::vector<std::string>& overridden) {
  for (const std::string& input : overridden) {
    function += '+';
    for (const char& letter : input) function += abi::spelling_in_override(letter);
  }
  return function;
}

bool fits_declarations(const syntax::Graph& graph, const Calls& calls) {
  return std::ranges::all_of(graph.inputs, [&](const syntax::Declaration& declared) {
    const std::vector<int64_t>* given = example_shape(calls, declared);
    if (!given || !has_fixed_rank(declared)) return true;
    size_t axis = 0;
    const auto fits = [&](const syntax::Dimension& dimension, int64_t value) {
      const auto fixed =
          calls.dims.find(name_of_size(calls, dimension.name, name_of_axis(declared.name, axis++)));
      return dimension.size.value_or(fixed != calls.dims.end() ? fixed->second : value) == value;
    };
    return std::ranges::equal(*declared.shape, *given, fits);
  });
}

graph::Entry declare_inputs(const syntax::Graph& graph, const Calls& calls,
                            const Location& location, graph::Module& module, Guide& guide) {
  InputDeclarer inputs(calls, module, guide);
  for (const syntax::Declaration* declared : given_inputs(graph, calls.overridden))
    inputs.add(*declared, location);
  return std::move(inputs.entry);
}

const syntax::Declaration* input_of_unknown_rank(const syntax::Graph& graph, const Calls& calls) {
  for (const syntax::Declaration* declared : given_inputs(graph, calls.overridden)) {
    if (!declared->shape && !example_shape(calls, *declared)) return declared;
  }
  return nullptr;
}

std::vector<graph::Port> declare_results(const syntax::Graph& graph, const Exprs& results,
                                         const Translator& translator) {
  std::vector<graph::Port> ports;
  for (size_t i = 0; i < results.size(); ++i) {
    const syntax::Declaration& declared = graph.outputs[i];
    const ElementType made = results[i].element();
    if (translator.sequence(results[i].value()))
      fail({}, "the output '{}' is a sequence, and is not declared as one", declared.name);
    if (declared.type != 0 && declared_element(declared, "output") != made) {
      fail({}, "the output '{}' is declared as {}, and computed as {}", declared.name,
           to_string(declared_element(declared, "output")), to_string(made));
    }
    ports.push_back({std::string(declared.name), made, results[i].shape(), translator.file()});
    ports.back().format = declared.format;
  }
  return ports;
}

Exprs placeholder_results(const syntax::Graph& graph, Builder& builder) {
  Exprs results;
  for (const syntax::Declaration& declared : graph.outputs) {
    const ElementType element = declared.type != 0 ? declared_element(declared, "output") : kF32;
    results.push_back(full(builder, {}, 0, element));
  }
  return results;
}

}  // namespace tenon::onnx
