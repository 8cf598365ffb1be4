#include "import/aten/program.h"

#include <algorithm>

#include "import/aten/formulas.h"
#include "import/aten/stored_tensors.h"
#include "runtime/abi/abi.h"
#include "support/compiling.h"

namespace tenon::aten {
namespace {

class ProgramImporter {
 public:
  ProgramImporter(const syntax::Program& program, SourceFile& file, const OpTable& ops,
                  graph::Module& module)
      : program_(program),
        module_(module),
        symbols_(program.ranges, module, builder_, sizes_),
        translator_(ops, file, builder_, sizes_, symbols_, memory_),
        arguments_(program.inputs.size()) {
    builder_.location = translator_.file();
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      if (is_passed(i)) passed_.push_back(i);
    }
    // A size such as 2 * n + 1 gives n only if no input has n by itself.
    bind_sizes([&](const syntax::Size& size) { return symbols_.undefined(size).has_value(); });
    bind_sizes([&](const syntax::Size& size) { return !symbols_.known(size); });
    for (const size_t input : passed_) declare_input(input);
    for (const std::string& guard : program.guards) require_guard(guard);
    for (size_t i = 0; i < program.inputs.size(); ++i) {
      if (const syntax::StoredTensor* tensor = stored(i)) declare_stored(i, *tensor);
    }

    for (const Memory::Variable& result : translator_.inline_graph(program.graph, arguments_))
      results_.push_back(memory_.read(result));
    for (size_t i = 0; i < results_.size(); ++i) {
      if (program.outputs[i].kind == syntax::Role::Update && !results_[i].empty()) update(i);
    }
  }

  Survey survey() const {
    Survey found = {translator_.lacks()};
    for (size_t i = 0; i < arguments_.size(); ++i) {
      if (program_.inputs[i].kind == syntax::Role::Stored && memory_.is_written(arguments_[i]))
        found.updated.insert(program_.inputs[i].name);
    }
    return found;
  }

  // The program's own results come first, and then the inputs that it has updated.
  void add_entry(const std::string& name) && {
    for (size_t i = 0; i < results_.size(); ++i) {
      if (program_.outputs[i].kind == syntax::Role::User && !results_[i].empty())
        declare_result(program_.outputs[i].name, results_[i]);
    }
    for (size_t port = 0; port < passed_.size(); ++port) {
      if (!memory_.is_written(arguments_[passed_[port]])) continue;
      entry_.inputs[port].donated_to = static_cast<int>(entry_.results.size());
      declare_result(entry_.inputs[port].name, memory_.read(arguments_[passed_[port]]));
    }
    for (const Memory::Variable& state : state_)
      function_.body.results.push_back(memory_.read(state)[0].value());
    if (const std::optional<Expr>& counter = translator_.last_random_counter()) {
      add_global({abi::kRandomCounter, {kU64}, std::make_shared<Tensor>(Scalar{kU64})});
      function_.body.results.push_back(counter->value());
    }
    entry_.name = function_.name = name;
    std::move(symbols_.stages()).add_entries(std::move(entry_));
  }

 private:
  const syntax::StoredTensor* stored(size_t input) const {
    const auto& [kind, name] = program_.inputs[input];
    const auto found = program_.tensors.find(name);
    return kind == syntax::Role::Stored && found != program_.tensors.end() ? &found->second
                                                                           : nullptr;
  }

  // Tracing has put any constant argument in its place.
  bool is_passed(size_t input) const {
    return program_.inputs[input].kind != syntax::Role::Token && !stored(input) &&
           program_.graph.inputs[input].is_named();
  }

  const std::string& name_of(size_t input) const {
    const std::string& name = program_.inputs[input].name;
    return name.empty() ? program_.graph.inputs[input].text : name;
  }

  // Gives a symbol to each chosen size of a tensor that is passed, and to each such integer.
  void bind_sizes(const std::function<bool(const syntax::Size&)>& is_chosen) {
    const syntax::Graph& graph = program_.graph;
    for (int port = 0; port < std::ssize(passed_); ++port) {
      const syntax::Argument& input = graph.inputs[passed_[port]];
      if (input.kind == syntax::Argument::SymInt && graph.formulas.contains(input.text) &&
          is_chosen(graph.formulas.at(input.text)))
        bind_size(graph.formulas.at(input.text), port, {});
      if (input.kind != syntax::Argument::Tensor || !graph.tensors.contains(input.text)) continue;
      for (int along = 0; const syntax::Size& size : graph.tensors.at(input.text).sizes) {
        if (is_chosen(size)) bind_size(size, port, along);
        ++along;
      }
    }
  }

  void bind_size(const syntax::Size& size, int port, std::optional<int> along) {
    const std::string name = size_name(name_of(passed_[port]), along);
    const Symbol given = module_.new_size();
    entry_.sizes.push_back({given, name, port, along});
    if (along) sizes_.assume_nonnegative(given);
    symbols_.solve(size, given, name);
  }

  static std::string size_name(const std::string& input, std::optional<int> along) {
    return along ? fmt::format("{}.shape[{}]", input, *along) : input;
  }

  Expr add_parameter(const graph::Type& type) {
    return {builder_, function_.body.parameters.emplace_back(function_.new_value(type))};
  }

  void declare_input(size_t number) {
    const syntax::Argument& input = program_.graph.inputs[number];
    const int position = static_cast<int>(entry_.inputs.size());
    Declared type = {number_type(input.kind)};
    if (input.kind == syntax::Argument::Tensor)
      type = declared_in(program_.graph, input.text, symbols_);
    graph::Port port = {name_of(number), type.element, type.shape, translator_.file()};
    bool gives_size = false;
    for (const graph::SizeBinding& size : entry_.sizes) {
      gives_size |= size.input == position;
      if (size.input == position && size.axis) port.shape[*size.axis] = size.symbol;
    }
    if (input.kind == syntax::Argument::SymInt && program_.graph.formulas.contains(input.text)) {
      if (!gives_size) bind_size(program_.graph.formulas.at(input.text), position, {});
      guarded_[port.name] = symbols_.evaluate(program_.graph.formulas.at(input.text));
    }
    for (int a = 0; a < std::ssize(port.shape); ++a)
      guarded_[size_name(port.name, a)] = port.shape[a];

    const bool is_complex = port.element.is_complex();
    const Expr x =
        add_parameter({part_type(port.element), is_complex ? join(port.shape, {2}) : port.shape});
    arguments_[number] = memory_.add(
        is_complex ? Exprs{index_along(x, x.rank() - 1, 0), index_along(x, x.rank() - 1, 1)}
                   : Exprs{x});
    entry_.inputs.push_back(std::move(port));
  }

  // Those about strides, or about constant arguments, say nothing of a call.
  void require_guard(const std::string& guard) {
    const auto look_up = [&](std::string name) {
      if (!guarded_.contains(name)) name.erase(0, name.find('_') + 1);  // one of **kwargs
      if (!guarded_.contains(name)) fail({}, "no input is called {}", name);
      return guarded_.at(name);
    };
    Dim holds;
    try {
      holds = sizes_.facts().simplify(read_guard(guard, look_up));
    } catch (const Error&) {
      return;
    }
    CheckedNode(builder_, sizes_, translator_.file(), "the program")
        .require_nonnegative(holds, 0, 0, "was exported only for sizes at which " + guard);
  }

  void declare_stored(size_t number, const syntax::StoredTensor& tensor) {
    const std::string& name = name_of(number);
    const StoredForm form(name, tensor.type);
    const Memory::Variable whole = memory_.add({stored_value(name, tensor, form)});
    if (tensor.is_updated) state_.push_back(whole);
    const size_t first = function_.body.ops.size();
    const Exprs parts = form.unfold(memory_.read(whole)[0]);
    const Declared type = declared_in(program_.graph, program_.graph.inputs[number].text, symbols_);
    if (type.element != tensor.type.element || type.shape != parts[0].shape())
      fail({}, "the tensor '{}' is saved as another type than the program takes", name);
    arguments_[number] = memory_.add_view(whole, parts, first);
  }

  Expr stored_value(const std::string& name, const syntax::StoredTensor& tensor,
                    const StoredForm& form) {
    if (tensor.weight) return weight_named(builder_, module_, *tensor.weight, form.type());
    if (std::ssize(tensor.bytes) != form.bytes) fail({}, "the tensor '{}' is cut short", name);
    Tensor contents(form.element, form.shape);
    std::ranges::transform(tensor.bytes, contents.bytes().begin(), [&](char byte) {
      return static_cast<std::byte>(form.element.is_bool() ? byte != 0 : byte);
    });
    if (!tensor.is_updated) return {builder_, builder_.constant(std::move(contents))};
    add_global({name, form.type(), std::make_shared<Tensor>(std::move(contents))});
    return add_parameter(form.type());
  }

  void add_global(graph::Global global) {
    entry_.globals.push_back(static_cast<int>(module_.globals.size()));
    module_.globals.push_back(std::move(global));
  }

  void update(size_t output) {
    const std::string& target = program_.outputs[output].name;
    for (size_t i = 0; i < arguments_.size(); ++i) {
      const bool is_stored = program_.inputs[i].kind == syntax::Role::Stored;
      if ((is_stored ? name_of(i) : program_.graph.inputs[i].text) != target) continue;
      if (arguments_[i].empty()) break;
      const CheckedNode checks(builder_, sizes_, translator_.file(), "the update of " + target);
      const Expr old = memory_.read(arguments_[i])[0];
      Exprs parts = results_[output];
      for (Expr& x : parts) x = checks.broadcast(x.to(old.element()), old.shape());
      return memory_.write(arguments_[i], parts);
    }
    fail({}, "the program updates '{}', which is no input", target);
  }

  void declare_result(const std::string& name, const Exprs& parts) {
    const ElementType part = parts[0].element();
    const ElementType element = parts.size() == 1 ? part : part == kF32 ? kComplex64 : kComplex128;
    entry_.results.push_back({name, element, parts[0].shape(), translator_.file()});
    function_.body.results.push_back(
        (parts.size() == 1 ? parts[0] : stack(parts, parts[0].rank())).value());
  }

  const syntax::Program& program_;
  graph::Module& module_;
  graph::Entry entry_;
  graph::Function function_;
  Builder builder_{function_, function_.body};
  Sizes sizes_;
  Symbols symbols_;
  Memory memory_;
  Translator translator_;
  std::vector<size_t> passed_;          // the inputs that are ports
  std::map<std::string, Dim> guarded_;  // their sizes, by the names that guards use
  Translator::Variables arguments_, state_;
  std::vector<Exprs> results_;
};

void report(const std::vector<Lack>& lacks) {
  std::map<std::string, std::vector<const Lack*>> by_op;
  for (const Lack& lack : lacks) by_op[lack.op].push_back(&lack);
  std::string list;
  for (const auto& [op, alike] : by_op) {
    list += "\n  " + alike[0]->reason;
    if (alike.size() > 1) list += fmt::format(", and {} more are like it", alike.size() - 1);
  }
  if (list.empty()) return;
  fail({},
       "Tenon cannot compile these nodes of the program:{}\nnote: PyTorch may have other ways to "
       "spell them: call run_decompositions() before saving, or give the ExportedProgram to "
       "tenon.compile, which tries that",
       list);
}

}  // namespace

void import_program(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                    graph::Module& module) {
  const syntax::Program program = syntax::read_program(file.contents);
  ProgramImporter importer(program, file, ops, module);
  report(importer.survey().lacks);
  std::move(importer).add_entry(entry_name);
}

Survey survey(const syntax::Program& program, const OpTable& ops) try {
  const Compiling compiling;
  SourceFile file = {.is_text = false};
  graph::Module module;
  return ProgramImporter(program, file, ops, module).survey();
} catch (const Error& error) {
  throw Error(error.message());
}

}  // namespace tenon::aten
