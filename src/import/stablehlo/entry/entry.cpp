#include "import/stablehlo/entry/entry.h"

#include <algorithm>
#include <utility>

#include "graph/ranks.h"
#include "import/stablehlo/constraints/signature.h"
#include "import/stablehlo/entry/argument_names.h"
#include "import/stablehlo/entry/devices.h"
#include "import/stablehlo/entry/sharding.h"
#include "import/stablehlo/entry/state.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

using graph::Port;
using mlir::Operation;

// The inputs of a function, with a symbol for each `?` and, if asked, for each integer scalar.
struct Inputs {
  std::vector<Port> ports;
  std::vector<const mlir::Type*> types;
  std::vector<int> arguments;  // the one that each port comes from
  std::vector<graph::SizeBinding> sizes;
};

Inputs declare_inputs(const Program& program, const Operation& function, const Ports& ports,
                      bool tracks_sizes, graph::Module& module) {
  Inputs inputs;
  const std::vector<ArgumentName> names = argument_names(program, function);
  for (size_t i = 0; i < names.size(); ++i) {
    const mlir::Value& argument = *function.regions[0].arguments[i];
    const Types members = leaves(*argument.type);
    for (size_t member = 0; member < members.size(); ++member) {
      const mlir::Type& type = *members[member];
      const int input = static_cast<int>(inputs.ports.size());
      Port port = {names[i].name.empty() ? fmt::format("arg{}", i) : names[i].name,
                   type.element,
                   {type.shape.begin(), type.shape.end()},
                   argument.location};
      if (argument.type == &type) port.weight_key = names[i].weight_key;
      port.sharding = ports.shardings.arguments[i];
      if (argument.type != &type) port.name += fmt::format("[{}]", member);
      for (int axis = 0; axis < std::ssize(type.shape); ++axis) {
        if (type.shape[axis] != mlir::kDynamic) continue;
        inputs.sizes.push_back(
            {module.new_size(), fmt::format("{}.shape[{}]", port.name, axis), input, axis});
        port.shape[axis] = inputs.sizes.back().symbol;
      }
      if (tracks_sizes && type.shape.empty() && Element(type).is(kInteger)) {
        inputs.sizes.push_back({module.new_size(), port.name, input});
      }
      inputs.ports.push_back(std::move(port));
      inputs.types.push_back(&type);
      inputs.arguments.push_back(static_cast<int>(i));
    }
  }
  return inputs;
}

// An input that asks for a result gets it. The other donors take the first free one that fits.
void assign_donations(const Operation& function, const Inputs& inputs, graph::Entry& entry) {
  std::vector<bool> is_taken(entry.results.size());
  const auto donate = [&](Port& input, int64_t result) {
    if (input.donated_to || result < 0 || result >= std::ssize(is_taken) || is_taken[result])
      return;
    const Port& output = entry.results[result];
    if (input.element != output.element || input.shape != output.shape) return;
    input.donated_to = static_cast<int>(result);
    is_taken[result] = true;
  };
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    const auto* alias = argument_attribute(function, inputs.arguments[i], "tf.aliasing_output");
    if (alias) donate(entry.inputs[i], alias->integer);
  }
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    const auto* donor = argument_attribute(function, inputs.arguments[i], "jax.buffer_donor");
    if (!donor || donor->integer == 0) continue;
    for (size_t result = 0; result < is_taken.size(); ++result) donate(entry.inputs[i], result);
  }
}

std::string result_name(const Operation& function, size_t result, size_t count) {
  const mlir::Attribute* all = function.attributes.find("res_attrs");
  const bool is_described = all && all->items.size() == count;
  const mlir::Attribute* name =
      is_described ? all->items[result]->fields.find("jax.result_info") : nullptr;
  return name && !name->text.empty() ? name->text : fmt::format("result{}", result);
}

// One translation of the function, for one form of its inputs' shapes.
class Round {
 public:
  Round(const Program& program, const Operation& function, const Ports& ports, const Inputs& inputs,
        bool tracks_sizes, graph::Module& module)
      : function_(function),
        ports_(ports),
        inputs_(inputs),
        module_(module),
        frame_(ports.scope == Scope::Body ? "shard_map" : symbol_name(function), sizes_.facts()),
        translator_(program, sizes_, frame_, module, tracks_sizes) {
    translator_.scope = ports.scope;
  }

  void run(const std::vector<int>& globals, bool collects_checks) {
    frame_.builder.location = function_.location;
    const Arrays arguments = receive_inputs();
    const Program& program = translator_.program();
    if (program.traits_within(function_) & kStateful) entry_.globals = globals;
    for (size_t i = 0; i < entry_.globals.size(); ++i) {
      const Expr stored = frame_.add_parameter(module_.globals[globals[i]].type);
      frame_.state.push_back(deinterleave(stored, state_element(program, i)));
    }
    if (collects_checks) translator_.collect_checks(comparisons_);
    results_ = translator_.inline_region(function_.regions[0], arguments);
    give_results();
  }

  const Sizes& sizes() const { return sizes_; }
  const std::vector<const Operation*>& launched() const { return translator_.launched; }

  graph::Entry finish(std::vector<Expectation>* expectations) {
    if (expectations) results_.clear();
    for (const Comparison& comparison : comparisons_) {
      expectations->push_back(comparison.expectation);
      for (const Array* x : {&comparison.actual, &comparison.expected}) {
        results_.push_back(make_array({interleave(*x)}));
      }
    }
    for (const Array& x : results_) {
      entry_.results.push_back({result_name(function_, entry_.results.size(), results_.size()),
                                x.element.type, x.shape, function_.location});
    }
    for (const Array& x : join(results_, frame_.state)) {
      frame_.function.body.results.push_back(interleave(x).value());
    }
    entry_.inputs = inputs_.ports;
    for (Port& port : entry_.inputs) {
      if (!translator_.program().ranks_share_memory()) break;
      port.shape = held_shape(port.shape, std::exchange(port.sharding, {}), ports_.scope);
    }
    entry_.checks = sizes_.checks();
    for (graph::SizeBinding size : inputs_.sizes) {
      if (!size.axis && !sizes_.is_used(size.symbol)) continue;
      const auto named = translator_.size_names().find(size.symbol);
      if (named != translator_.size_names().end()) size.name = named->second;
      entry_.sizes.push_back(std::move(size));
    }
    assign_donations(function_, inputs_, entry_);
    entry_.function = static_cast<graph::FunctionId>(module_.functions.size());
    module_.functions.push_back(std::move(frame_.function));
    return std::move(entry_);
  }

 private:
  Arrays receive_inputs() {
    Arrays arguments;
    for (const graph::SizeBinding& size : inputs_.sizes) {
      if (size.axis) sizes_.add_dimension(size.symbol);
    }
    for (size_t i = 0; i < inputs_.ports.size(); ++i) {
      const Port& port = inputs_.ports[i];
      const Element element(*inputs_.types[i]);
      check_dimensions(port, *inputs_.types[i]);
      const Shape own = held_shape(port.shape, port.sharding, ports_.scope);
      const Shape stored = element.is(kComplex) ? join(own, {2}) : own;
      const Expr parameter = frame_.add_parameter({element.part(), stored});
      Array& x = arguments.emplace_back(deinterleave(parameter, element));
      if (ports_.scope == Scope::Whole) {
        x = unstack_shards(x, port.sharding);
      } else {
        x.shape = port.shape;
        x.sharding = port.sharding;
      }
    }
    for (const graph::SizeBinding& size : inputs_.sizes) {
      if (!size.axis) frame_.known.set(arguments[size.input].expr().value(), {size.symbol});
    }
    return arguments;
  }

  void give_results() {
    const auto& returned = function_.regions[0].operations.back()->operands;
    auto x = results_.begin();
    for (size_t i = 0; i < returned.size(); ++i) {
      const Shards& shards = ports_.shardings.results[i];
      for (size_t left = leaves(*returned[i]->type).size(); left > 0; --left, ++x) {
        *x = ports_.scope == Scope::Whole ? stack_shards(*x, shards) : redistribute(*x, shards);
        x->shape = held_shape(x->shape, std::exchange(x->sharding, {}), ports_.scope);
      }
    }
  }

  void check_dimensions(const Port& port, const mlir::Type& type) {
    for (int axis = 0; axis < std::ssize(port.shape); ++axis) {
      const Dim& size = port.shape[axis];
      const auto require = [&](const Dim& nonnegative, const std::string& expected) {
        const auto complain = [&]() -> Sizes::Complaint {
          return {fmt::format("dimension {} of {} would be {{0}}; expected {}", axis, port.name,
                              expected),
                  {size}};
        };
        if (sizes_.require_nonnegative(nonnegative, complain)) return;
        fail(port.location, "dimension {} of {} has to be {}; expected {}", axis, port.name,
             tenon::to_string(size), expected);
      };
      sizes_.use(size);
      require(size, "at least 0");
      if (const int64_t shards = port.sharding ? port.sharding->counts[axis] : 1; shards > 1) {
        require(-mod(size, shards), fmt::format("a multiple of its {} shards", shards));
      }
      if (const auto limit = bound(type, axis)) {
        require(*limit - size, fmt::format("at most {}", *limit));
      }
    }
  }

  const Operation& function_;
  const Ports& ports_;
  const Inputs& inputs_;
  graph::Module& module_;
  Sizes sizes_;
  Frame frame_;
  Translator translator_;
  graph::Entry entry_;
  Arrays results_;
  std::vector<Comparison> comparisons_;
};

// Each `?` starts as a symbol of its own. When the ops turn out to tie some together, the function
// is translated again with fewer, so that equal sizes are equal Dims throughout the graph.
// Returns the shard_maps that it launches.
std::vector<const Operation*> add_entry(const Program& program, const Operation& function,
                                        const std::string& name, const Ports& ports,
                                        const std::vector<int>& globals, graph::Module& module,
                                        std::vector<Expectation>* expectations) {
  const bool tracks_sizes = program.traits_within(function) & kReadsSizes;
  Inputs inputs = declare_inputs(program, function, ports, tracks_sizes, module);
  const size_t function_count = module.functions.size();
  for (int count = 1;; ++count) {
    Round round(program, function, ports, inputs, tracks_sizes, module);
    round.run(globals, expectations != nullptr);
    const Sizes& sizes = round.sizes();
    if (sizes.solutions().empty() || count == kMaxRounds) {
      module.entries.push_back(round.finish(expectations));
      module.entries.back().name = name;
      return round.launched();
    }
    sizes.resolve(inputs.ports, inputs.sizes);
    module.functions.resize(function_count);
  }
}

}  // namespace

void import_entry(const Program& program, const Operation& function, const std::string& name,
                  const std::vector<int>& globals, graph::Module& module,
                  std::vector<Expectation>* expectations) {
  check_function_types(function);
  const Ports ports = choose_ports(program, function);
  for (const Operation* shard_map :
       add_entry(program, function, name, ports, globals, module, expectations)) {
    add_entry(program, *shard_map, fmt::format("shard_map {}", module.entries.size()),
              unsharded_ports(*shard_map, Scope::Body), globals, module, nullptr);
  }
  if (program.ranks() > 1 && program.ranks_share_memory()) exchange_through_memory(module);
}

}  // namespace tenon::stablehlo
