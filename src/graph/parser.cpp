#include "graph/parser.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "graph/entry_defaults.h"
#include "graph/printer.h"
#include "graph/ranks.h"
#include "graph/stages.h"
#include "graph/syntax.h"
#include "graph/verifier.h"
#include "support/checked.h"
#include "support/text/scanner.h"

namespace tenon::graph {
namespace {

// The op of this name, with no attributes yet.
template <size_t kFirst = 0>
std::optional<OpKind> op_named(std::string_view name) {
  if constexpr (kFirst == std::variant_size_v<OpKind>) {
    const std::optional<ScalarOp> op = parse_scalar_op(name);
    return op ? std::optional<OpKind>(Elementwise{*op}) : std::nullopt;
  } else {
    using Kind = std::variant_alternative_t<kFirst, OpKind>;
    if (name == Kind::kName && name != Elementwise::kName) return Kind{};
    return op_named<kFirst + 1>(name);
  }
}

// No program has such integers, but the bits of its 6-bit floats are held in them.
std::optional<ElementType> element_named(std::string_view name) {
  if (name == "i6") return signed_integer(6);
  if (name == "ui6") return unsigned_integer(6);
  return parse_element_type(name);
}

class Parser {
 public:
  explicit Parser(std::shared_ptr<const SourceFile> source) : in_(*source) {
    module_.sources.push_back(std::move(source));
  }

  Module read_module() {
    Location last_function;
    while (!in_.at_end()) {
      const Location start = in_.location();
      const std::string_view word = in_.word();
      if (word == "func") {
        read_function(last_function = start);
      } else if (word == "entry" || word == "stage") {
        read_entry(word == "stage", start);
      } else if (word == "weight") {
        module_.weights.push_back(declaration<WeightInfo>(weights_));
      } else if (word == "global") {
        module_.globals.push_back(declaration<Global>(globals_));
      } else if (word == "ranks") {
        module_.ranks = in_.number();
        if (module_.ranks < 1 || module_.ranks > kMaxRanks)
          in_.refuse(fmt::format("expected from 1 to {} ranks", kMaxRanks));
      } else {
        in_.refuse("expected func, entry, stage, weight, global or ranks");
      }
    }
    if (module_.functions.empty()) fail(in_.location(), "expected a function");
    if (module_.entries.empty()) {
      add_entry({.name = module_.functions.back().name,
                 .function = FunctionId(module_.functions.size() - 1),
                 .globals = axis_range(0, std::ssize(module_.globals))},
                last_function);
    }
    if (const std::optional<BrokenRule> broken = find_broken_stage_rule(module_))
      fail(in_.location(), "the entries break the rule that {}", broken->rule);
    return std::move(module_);
  }

  // What syntax.h is written in.

  void keyword(std::string_view word) {
    if (!word.empty()) in_.expect(word);
  }
  void field(std::string_view word, auto& value) {
    keyword(word);
    read(value);
  }
  bool optional(std::string_view word, auto& value) {
    const bool is_there = in_.accept(word);
    if (is_there) read(value);
    return is_there;
  }
  void repeated(std::string_view word, auto& values) {
    while (in_.accept(word)) read(values.emplace_back());
  }
  void flag(std::string_view word, bool& is_set) { is_set = in_.accept(word); }

 private:
  // `start` stands for whatever is not an op. An overflow is in the sizes that a rule adds up.
  static void require_valid(const Module& module, const auto& part, std::string_view what,
                            const Location& start) try {
    if (const std::optional<BrokenRule> broken = find_broken_rule(module, part)) {
      fail(broken->op ? broken->op->location : start, "this {} breaks the rule that {}",
           broken->op ? broken->op->name() : what, broken->rule);
    }
  } catch (const Overflow& overflow) {
    fail(start, "{}", overflow.message());
  }

  // Declarations.

  template <typename Declared>
  Declared declaration(Scanner::Labels& labels) {
    in_.expect("@");
    const Scanner::Label label = in_.label();
    in_.expect(":");
    const Location type_start = in_.location();
    Declared declared = {label.name, type_ = type()};
    if (type_.element.is_complex() || !static_shape(type_.shape))
      fail(type_start, "a weight or a global has real elements and constant sizes");
    syntax::spell(*this, declared);
    Scanner::declare(labels, label);
    return declared;
  }

  void read_function(const Location& start) {
    in_.expect("@");
    const Scanner::Label label = in_.label();
    module_.functions.push_back(function(label.name));
    Scanner::declare(functions_, label);
    module_.size_count = in_.size_count();
    require_valid(module_, module_.functions.back(), "function", start);
  }

  void read_entry(bool is_stage, const Location& start) {
    Entry entry = {.name = in_.quoted(), .is_stage = is_stage};
    field("=", entry.function);
    syntax::spell(*this, entry);
    in_.expect("{");
    while (!in_.accept("}")) {
      const std::string_view word = in_.word();
      if (word == "input" || word == "result") {
        (word == "input" ? entry.inputs : entry.results).push_back(port());
      } else if (word == "global") {
        entry.globals.push_back(static_cast<int>(use_of(globals_, "global")));
      } else if (word == "size") {
        syntax::spell(*this, entry.sizes.emplace_back());
      } else if (word == "check") {
        syntax::spell(*this, entry.checks.emplace_back());
      } else {
        in_.refuse("expected input, result, global, size, check or '}'");
      }
    }
    add_entry(std::move(entry), start);
  }

  void add_entry(Entry entry, const Location& start) {
    complete_entry(entry, module_.function(entry.function), start);
    module_.size_count = in_.size_count();
    require_valid(module_, entry, "entry", start);
    module_.entries.push_back(std::move(entry));
  }

  Port port() {
    Port port = {.location = in_.location()};
    port.name = in_.quoted();
    in_.expect(":");
    port.element = element();
    port.shape = shape();
    syntax::spell(*this, port);
    return port;
  }

  uint32_t use_of(const Scanner::Labels& labels, std::string_view what) {
    in_.expect("@");
    return in_.look_up(labels, what);
  }

  // Types.

  ElementType element() {
    std::string name(in_.word());
    if (name == "complex") {
      in_.expect("<");
      name += fmt::format("<{}>", in_.word());
      in_.expect(">");
    }
    const std::optional<ElementType> element = element_named(name);
    if (!element) in_.refuse(name + " is not an element type");
    return *element;
  }

  Shape shape() {
    const Location start = in_.location();
    Shape sizes = in_.index();
    if (std::ranges::any_of(sizes, [](const Dim& size) { return size.constant().value_or(0) < 0; }))
      fail(start, "a size is negative");
    return sizes;
  }

  Type type() {
    Type type = {element(), shape()};
    if (!in_.accept("{")) return type;
    Layout& layout = type.layout;
    layout.kind = static_cast<Layout::Kind>(choice(kLayoutNames));
    layout.batch_rank = static_cast<int>(in_.number());
    layout.row_rank = static_cast<int>(in_.number());
    if (layout.batch_rank + layout.row_rank > type.rank())
      in_.refuse("the layout has more axes than the shape");
    layout.quantized_bits = in_.accept("int16")  ? 16
                            : in_.accept("int8") ? 8
                            : in_.accept("int4") ? 4
                                                 : 0;
    if (in_.accept("by"))
      layout.interleave = 2 << choice(std::array<std::string_view, 2>{"2", "4"});
    in_.expect("}");
    return type;
  }

  size_t choice(std::span<const std::string_view> words) {
    const auto chosen = std::ranges::find_if(words, [&](auto word) { return in_.accept(word); });
    if (chosen == words.end()) fail(in_.location(), "expected one of {}", fmt::join(words, ", "));
    return chosen - words.begin();
  }

  // Values. A name is visible to the end of its block, and may be used again after that.

  struct Definition {
    Location location;
    std::string_view name;
    std::optional<Type> type;
  };

  Definition value_name() {
    const Location start = in_.location();
    in_.expect("%");
    return {start, in_.word()};
  }

  Value define(const Definition& definition, Type type) {
    const Value value = function_.new_value(std::move(type));
    if (!visible_.emplace(definition.name, value).second)
      fail(definition.location, "%{} is defined twice", definition.name);
    scope_.push_back(definition.name);
    return value;
  }

  Values operands() {
    Values values;
    if (!in_.sees("%")) return values;
    do {
      const Definition used = value_name();
      if (!visible_.contains(used.name)) fail(used.location, "there is no value %{}", used.name);
      values.push_back(visible_.at(used.name));
    } while (in_.accept(","));
    return values;
  }

  // Blocks and ops.

  Function function(std::string name) {
    function_ = {std::move(name)};
    function_.body = block();
    return std::move(function_);
  }

  Block block() {
    const Scanner::Nested nested(in_);
    const size_t outer = scope_.size();
    Block block;
    block.parameters = in_.list("(", ")", [&] {
      const Definition parameter = value_name();
      in_.expect(":");
      return define(parameter, type());
    });
    in_.expect("{");
    while (!in_.accept("yield")) {
      if (in_.sees("}") || in_.at_end()) fail(in_.location(), "expected an op, or yield");
      block.ops.push_back(op());
    }
    block.results = operands();
    in_.expect("}");
    for (; scope_.size() > outer; scope_.pop_back()) visible_.erase(scope_.back());
    return block;
  }

  std::vector<Definition> results() {
    std::vector<Definition> definitions;
    if (!in_.sees("%")) return definitions;
    do {
      definitions.push_back(value_name());
      if (in_.accept(":")) definitions.back().type = type();
    } while (in_.accept(","));
    in_.expect("=");
    return definitions;
  }

  Op op() {
    const Location start = in_.location();
    const std::vector<Definition> definitions = results();
    const std::string_view name = in_.word();
    std::optional<OpKind> kind = op_named(name);
    if (!kind) in_.refuse(fmt::format("{} is not an op", name));
    Op op = {.kind = std::move(*kind), .location = start};
    if (op.is<Constant>()) {
      if (definitions.empty()) fail(start, "a constant has a result");
      type_ = result_type(op, definitions[0]);
    } else {
      op.operands = operands();
    }
    std::visit([this](auto& attributes) { syntax::spell(*this, attributes); }, op.kind);
    while (in_.sees("(")) op.regions.push_back(block());
    for (const Definition& result : definitions)
      op.results.push_back(define(result, result_type(op, result)));
    return op;
  }

  Type result_type(const Op& op, const Definition& result) const {
    if (result.type) return *result.type;
    if (const auto* weight = op.as<Weight>())
      return module_.weights[static_cast<size_t>(weight->id)].type;
    const auto* elementwise = op.as<Elementwise>();
    const ScalarOpInfo::Result rule =
        elementwise ? info(elementwise->op).result : ScalarOpInfo::Given;
    if (rule == ScalarOpInfo::Given || op.operands.empty())
      fail(result.location, "the result of this {} needs a type", op.name());
    const Type& last = function_.type(op.operands.back());
    return {rule == ScalarOpInfo::Bool ? kBool : last.element, last.shape};
  }

  // The values of fields.

  void read(int64_t& number) { number = in_.integer(); }
  void read(std::string& string) { string = in_.quoted(); }
  void read(Symbol& symbol) { symbol = in_.symbol(); }
  void read(Dim& dim) { dim = in_.dim(); }
  void read(Index& index) { index = in_.index(); }
  void read(FunctionId& id) { id = FunctionId{use_of(functions_, "earlier function")}; }
  void read(WeightId& id) { id = WeightId{use_of(weights_, "weight")}; }

  void read(int& number) {
    const int sign = in_.accept("-") ? -1 : 1;
    number = sign * static_cast<int>(in_.number());
  }

  void read(Fourier::Kind& kind) { kind = static_cast<Fourier::Kind>(choice(kFourierNames)); }
  void read(LinearAlgebra::Routine& routine) {
    routine = static_cast<LinearAlgebra::Routine>(choice(kRoutineNames));
  }
  void read(Scatter::OutOfRange& out_of_range) {
    out_of_range = static_cast<Scatter::OutOfRange>(choice(kOutOfRangeNames));
  }

  template <typename T>
  void read(std::optional<T>& value) {
    read(value.emplace());
  }

  template <typename T>
  void read(std::vector<T>& items) {
    items = in_.list("[", "]", [&] {
      T item{};
      this->read(item);
      return item;
    });
  }

  void read(Start& start) {
    field("(", start.axis);
    field(",", start.limit);
    keyword(")");
  }

  void read(Sharding& sharding) {
    read(sharding.counts);
    field("of_ranks", sharding.shard_of_rank);
  }

  void read(CustomCall::Attribute& attribute) {
    if (in_.accept("i64")) {
      attribute = in_.integer();
    } else if (in_.accept("f64")) {
      attribute = in_.scalar(kF64).to_double();
    } else {
      attribute = in_.quoted();
    }
  }

  void read(std::shared_ptr<const CustomKernel>&) {
    in_.refuse("a scheduled kernel's code is not part of the text, so its call cannot be read");
  }

  // The tensor is made last, so that it takes no more memory than the text has earned.
  void read(std::shared_ptr<const Tensor>& tensor) {
    const Location start = in_.location();
    const std::optional<std::vector<int64_t>> extents = static_shape(type_.shape);
    if (!extents || type_.element.is_complex())
      fail(start, "a constant has real elements and constant sizes");
    double count = std::ranges::count(*extents, 0) > 0 ? 0 : 1;
    for (const int64_t extent : *extents) count *= static_cast<double>(extent);

    std::vector<uint64_t> bits;
    while (count > 0 && (bits.empty() || in_.accept(","))) {
      if (in_.accept("..."))
        in_.refuse("this constant was cut short; print the graph with --whole-constants");
      bits.push_back(in_.scalar(type_.element).bits);
    }
    if (static_cast<double>(bits.size()) != count)
      fail(start, "expected {} elements, found {}", count, bits.size());
    Tensor made(type_.element, *extents);
    for (int64_t i = 0; i < bits.size(); ++i) made.set(i, {type_.element, bits[i]});
    tensor = std::make_shared<Tensor>(std::move(made));
  }

  // It is verified alone, so it can mention no function, weight or size.
  void read(std::shared_ptr<const Derivation>& derivation) {
    const Type declared = type_;
    Derivation made;
    read(made.sources);
    const Location start = in_.location();
    Module alone;
    const Function& recipe = alone.functions.emplace_back(function(""));
    require_valid(alone, recipe, "derivation", start);
    const auto is_like = [&](Value value, const Type& type) {
      return recipe.type(value).element == type.element && recipe.type(value).shape == type.shape;
    };
    const auto is_source = [&](Value value, WeightId id) {
      return is_like(value, module_.weights[static_cast<size_t>(id)].type);
    };
    if (!std::ranges::equal(recipe.body.parameters, made.sources, is_source) ||
        !std::ranges::equal(recipe.body.results, std::array{declared}, is_like))
      fail(start, "a derivation takes its sources, and yields its weight");
    made.fingerprint = fingerprint(recipe);
    made.function = std::move(alone.functions[0]);
    derivation = std::make_shared<Derivation>(std::move(made));
  }

  Scanner in_;
  Module module_;
  Scanner::Labels functions_, weights_, globals_;

  Function function_;
  std::unordered_map<std::string_view, Value> visible_;
  std::vector<std::string_view> scope_;  // the visible names, the innermost last
  Type type_;                            // of the constant, weight or global that is being read
};

}  // namespace

Module parse(std::shared_ptr<const SourceFile> source) {
  return Parser(std::move(source)).read_module();
}

Module parse(std::string_view text) {
  return parse(std::make_shared<SourceFile>("<graph>", std::string(text)));
}

}  // namespace tenon::graph
