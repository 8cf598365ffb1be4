#include "import/aten/program.h"

#include <algorithm>
#include <set>

namespace tenon::aten {
namespace {

class ProgramImporter {
 public:
  ProgramImporter(SourceFile& file, const OpTable& ops, graph::Module& module)
      : program_(syntax::read_program(file.contents)),
        module_(module),
        translator_(ops, file, function_, sizes_, symbols_) {
    std::vector<Exprs> arguments;
    for (size_t i = 0; i < program_.inputs.size(); ++i) arguments.push_back(declare_input(i));
    assume_ranges();
    results_ = translator_.inline_graph(program_.graph, arguments);
  }

  const std::vector<Lack>& lacks() const { return translator_.lacks(); }

  void add_entry(const std::string& name) && {
    for (size_t i = 0; i < results_.size(); ++i) {
      if (!results_[i].empty()) declare_result(i);
    }
    entry_.name = function_.name = name;
    entry_.checks = sizes_.checks();
    entry_.function = static_cast<graph::FunctionId>(module_.functions.size());
    module_.functions.push_back(std::move(function_));
    module_.entries.push_back(std::move(entry_));
  }

 private:
  Exprs declare_input(size_t number) {
    using enum syntax::Argument::Kind;
    const syntax::Argument& input = program_.graph.inputs[number];
    const syntax::Role& role = program_.inputs[number];
    if (role.kind == syntax::Role::Unused || input.kind < Tensor || input.kind > SymBool) return {};
    graph::Port port = {.name = role.target.empty() ? input.text : role.target,
                        .element = input.kind == SymInt    ? kI64
                                   : input.kind == SymBool ? kBool
                                                           : kF64,
                        .location = translator_.file()};
    if (input.kind == SymInt && program_.graph.integers.contains(input.text))
      bind_size(program_.graph.integers.at(input.text), {});
    if (input.kind == Tensor) {
      const auto type = program_.graph.tensors.find(input.text);
      if (type == program_.graph.tensors.end() || !type->second.element || !type->second.is_strided)
        fail({}, "the input '{}' is sparse, or has a type of element that Tenon lacks", port.name);
      port.element = *type->second.element;
      for (const syntax::Size& size : type->second.sizes)
        port.shape.push_back(bind_size(size, static_cast<int>(port.shape.size())));
    }
    const bool is_complex = port.element.is_complex();
    const Expr x(translator_.builder(),
                 function_.new_value(
                     {part_type(port.element), is_complex ? join(port.shape, {2}) : port.shape}));
    function_.body.parameters.push_back(x.value());
    entry_.inputs.push_back(std::move(port));
    if (!is_complex) return {x};
    return {index_along(x, x.rank() - 1, 0), index_along(x, x.rank() - 1, 1)};
  }

  // A size of the next input, such as 2 * n + 1, gives the symbol in it that has no value yet.
  Dim bind_size(const syntax::Size& size, std::optional<int> along) {
    constexpr Symbol kUnknown = {Symbol::Loop, 0};
    std::set<std::string> unknown;
    const Dim formula = symbols_.evaluate(size, [&](const std::string& name) {
      unknown.insert(name);
      return Dim(kUnknown);
    });
    if (unknown.empty()) return formula;
    const int64_t slope = formula.stride(kUnknown).value_or(0).constant().value_or(0);
    if (unknown.size() > 1 || slope < 1)
      fail({}, "no input gives the size {} by itself", fmt::join(unknown, " or "));
    const Symbol given = module_.new_size();
    entry_.sizes.push_back(
        {given, *unknown.begin(), static_cast<int>(entry_.inputs.size()), along});
    if (along) sizes_.assume_nonnegative(given);
    const Dim rest = formula - kUnknown * Dim(slope), value = floor_div(given - rest, slope);
    symbols_.define(*unknown.begin(), value);
    require(value * slope + rest - given, "is {0}, which the program does not allow", given,
            *unknown.begin());
    return given;
  }

  // Tracing takes a size to be 2 or more, but PyTorch itself lets a program run at 0 and 1.
  void assume_ranges() {
    for (const auto& [name, value] : symbols_.values()) {
      const auto range = program_.ranges.find(name);
      if (range == program_.ranges.end()) continue;
      const auto [low, high] = range->second;
      if (const int64_t least = low == 2 ? 0 : low.value_or(0); low)
        require(value - least, fmt::format("is {{0}}; expected at least {}", least), value, name);
      if (high)
        require(*high - value, fmt::format("is {{0}}; expected at most {}", *high), value, name);
    }
  }

  void require(const Dim& nonnegative, const std::string& message, const Dim& size,
               const std::string& name) {
    CheckedNode(translator_.builder(), sizes_, translator_.file(), "the size " + name)
        .require_nonnegative(nonnegative, size, 0, message);
  }

  void declare_result(size_t number) {
    const Exprs& parts = results_[number];
    const ElementType part = parts[0].element();
    const ElementType element = parts.size() == 1 ? part : part == kF32 ? kComplex64 : kComplex128;
    const syntax::Role& role = program_.outputs[number];
    if (role.kind == syntax::Role::Update) {
      const auto input = std::ranges::find(entry_.inputs, role.target, &graph::Port::name);
      if (input == entry_.inputs.end() || input->donated_to || input->element != element ||
          input->shape != parts[0].shape())
        fail({}, "the program updates '{}', which is no input of that type", role.target);
      input->donated_to = static_cast<int>(entry_.results.size());
    }
    entry_.results.push_back({role.target, element, parts[0].shape(), translator_.file()});
    function_.body.results.push_back(
        (parts.size() == 1 ? parts[0] : stack(parts, parts[0].rank())).value());
  }

  const syntax::Program program_;
  graph::Module& module_;
  graph::Entry entry_;
  graph::Function function_;
  Sizes sizes_;
  Symbols symbols_;
  Translator translator_;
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
  if (!list.empty()) fail({}, "Tenon cannot compile these nodes of the program:{}", list);
}

}  // namespace

void import_program(SourceFile& file, const OpTable& ops, const std::string& entry_name,
                    graph::Module& module) {
  try {
    ProgramImporter importer(file, ops, module);
    report(importer.lacks());
    std::move(importer).add_entry(entry_name);
  } catch (const Error& error) {
    if (error.has_location()) throw;
    throw Error(error.message(), {&file});
  }
}

std::vector<Lack> find_lacks(SourceFile& file, const OpTable& ops) {
  graph::Module module;
  return ProgramImporter(file, ops, module).lacks();
}

}  // namespace tenon::aten
