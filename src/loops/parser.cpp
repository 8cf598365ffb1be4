#include "loops/parser.h"

#include <algorithm>

#include "loops/printer.h"
#include "support/text/scanner.h"

namespace tenon::loops {
namespace {

class Parser {
 public:
  explicit Parser(const SourceFile& source) : in_(source) {}

  Program read_program() {
    while (!in_.at_end()) {
      if (in_.accept("assume")) {
        program_.assumptions = join(program_.assumptions, inequalities());
      } else if (in_.accept("entry")) {
        program_.entries.push_back(function_use());
      } else {
        read_function();
      }
    }
    return std::move(program_);
  }

 private:
  // Names.

  FunctionId function_use() {
    in_.expect("@");
    return FunctionId{in_.look_up(functions_, "function")};
  }
  BufferId buffer_use() { return BufferId{in_.look_up(buffers_, "buffer")}; }
  Variable variable_use() {
    in_.expect("$");
    return Variable{in_.look_up(variables_, "variable")};
  }

  Value value() {
    in_.expect("%");
    return Value{in_.number()};
  }
  Value value_use() {
    const Value used = value();
    const auto number = static_cast<size_t>(used);
    if (number >= is_defined_.size() || !is_defined_[number]) {
      in_.refuse(fmt::format("there is no value %{}", number));
    }
    return used;
  }
  std::vector<Value> operands() {
    std::vector<Value> values = {value_use()};
    while (in_.accept(",")) values.push_back(value_use());
    return values;
  }

  Symbol new_symbol() {
    const Symbol symbol = in_.symbol();
    function_.symbol_count = std::max(function_.symbol_count, symbol.index + 1);
    return symbol;
  }

  // Types and indices.

  Type type() {
    const std::string_view word = in_.word();
    const size_t times = std::min(word.find('x'), word.size());
    const auto element = parse_element_type(word.substr(0, times));
    const auto lanes = times == word.size() ? 1 : to_number<int>(word.substr(times + 1));
    if (!element || !lanes) in_.refuse(fmt::format("{} is not a type", word));
    return {*element, *lanes};
  }

  std::vector<Dim> inequalities() {
    return in_.list("(", ")", [&] {
      const Dim smaller = in_.dim();
      in_.expect("<=");
      return in_.dim() - smaller;
    });
  }

  std::pair<Dim, Dim> range(std::string_view close) {
    const Index ends = in_.list("[", close, [&] { return in_.dim(); });
    if (ends.size() != 2) in_.refuse("a range has two ends");
    return {ends[0], ends[1]};
  }

  Dim active(int lanes) { return in_.accept("active") ? in_.dim() : lanes; }
  Access access(int lanes) { return {buffer_use(), in_.index(), active(lanes)}; }

  // Functions.

  void read_function() {
    function_ = {};
    buffers_.clear();
    variables_.clear();
    is_defined_.clear();

    in_.expect("func");
    in_.expect("@");
    const Scanner::Label own = in_.label();
    function_.name = own.name;
    if (in_.accept("tiles")) function_.tiles = in_.dim();
    function_.always_inline = in_.accept("inline");
    in_.expect("{");
    while (read_buffer() || read_variable()) {
    }
    function_.body = instructions();
    Scanner::declare(functions_, own);
    program_.functions.push_back(std::move(function_));
  }

  bool read_buffer() {
    const auto* storage = std::ranges::find_if(
        kStorageNames, [&](std::string_view keyword) { return in_.accept(keyword); });
    if (storage == std::end(kStorageNames)) return false;
    const Scanner::Label own = in_.label();
    Scanner::declare(buffers_, own);
    in_.expect(":");
    Buffer buffer = {own.name, type().element, in_.index(),
                     static_cast<Buffer::Storage>(storage - kStorageNames)};
    if (buffer.storage == Buffer::Argument) buffer.index = function_.buffers.size();
    if (buffer.storage == Buffer::Table) {
      in_.expect("=");
      buffer.index = in_.number();
    }
    function_.buffers.push_back(std::move(buffer));
    return true;
  }

  bool read_variable() {
    if (!in_.accept("variable")) return false;
    in_.expect("$");
    Scanner::declare(variables_, in_.label());
    in_.expect(":");
    function_.variable_types.push_back(type());
    return true;
  }

  // Instructions.

  Block instructions() {
    const Scanner::Nested nested(in_);
    Block block;
    while (!in_.accept("}")) block.push_back(in_.sees("%") ? definition() : statement());
    return block;
  }

  Block region() {
    in_.expect("{");
    return instructions();
  }

  std::vector<Block> branches() {
    std::vector<Block> regions(2);
    regions[0] = region();
    if (in_.accept("else")) regions[1] = region();
    return regions;
  }

  Instruction definition() {
    const Value result = value();
    in_.expect(":");
    const Type result_type = type();
    in_.expect("=");
    Instruction instruction = expression(result_type);
    instruction.result = result;

    const auto number = static_cast<size_t>(result);
    is_defined_.resize(std::max(is_defined_.size(), number + 1));
    function_.value_types.resize(is_defined_.size());
    is_defined_[number] = true;
    function_.value_types[number] = result_type;
    return instruction;
  }

  WordDot word_dot() {
    const auto range = [&] {
      const auto* found = std::ranges::find(kWordRangeNames, in_.word());
      if (found == kWordRangeNames.end()) in_.refuse("expected a range of elements");
      return static_cast<WordDot::Range>(found - kWordRangeNames.begin());
    };
    WordDot dot = {range(), range()};
    in_.expect("rows");
    dot.rows = in_.number();
    return dot;
  }

  Instruction call_host() {
    using Argument = CallHost::Argument;
    CallHost call = {in_.quoted()};
    std::vector<Value> numbers;
    call.arguments = in_.list("(", ")", [&]() -> Argument {
      if (in_.sees("\"")) return {Argument::Text, in_.quoted()};
      if (in_.accept("in")) return {Argument::Tensor, "", buffer_use()};
      if (in_.accept("out")) return {Argument::ResultTensor, "", buffer_use()};
      numbers.push_back(value_use());
      return {};
    });
    return {std::move(call), std::move(numbers)};
  }

  Instruction expression(Type result) {
    const std::string_view name = in_.word();
    if (const auto op = parse_scalar_op(name)) return {Compute{*op}, operands()};
    if (name == "load") return {Load{access(result.lanes)}};
    if (name == "index") return {IndexValue{in_.dim()}};
    if (name == "read") return {Read{variable_use()}};
    if (name == "any_lane") return {AnyLane{}, operands()};
    if (name == "reinterpret") return {Reinterpret{}, operands()};
    if (name == "word_dot") return {word_dot(), operands()};
    if (name == "call") return {CallMath{std::string(in_.word())}, operands()};
    if (name == "call_host") return call_host();
    if (name == "shuffle") {
      std::vector<Value> sources = operands();
      return {Shuffle{in_.list("[", "]", [&]() -> int { return in_.number(); })}, sources};
    }
    if (name != "constant") in_.refuse(fmt::format("{} is not an instruction with a result", name));
    return {Constant{in_.scalar(result.element)}};
  }

  Instruction statement() {
    const std::string_view name = in_.word();
    if (name == "for") return for_loop();
    if (name == "tile_product") return tile_product();
    if (name == "loop") return while_loop();
    if (name == "if") return {If{}, operands(), kNoValue, branches()};
    if (name == "guard") return {Guard{inequalities()}, {}, kNoValue, branches()};
    if (name == "check") return check();
    if (name == "bind") return bind();
    if (name == "call_host") return call_host();
    if (name == "prefetch") return {Prefetch{access(1)}};
    if (name == "launch") return launch();
    if (name != "store" && name != "write") {
      in_.refuse(fmt::format("{} is not an instruction without a result", name));
    }
    const Value source = value_use();
    in_.expect("to");
    if (name == "write") return {Write{variable_use()}, {source}};
    return {Store{access(function_.type(source).lanes)}, {source}};
  }

  Instruction for_loop() {
    For loop = {new_symbol()};
    in_.expect("in");
    std::tie(loop.begin, loop.end) = range(")");
    if (in_.accept("unroll")) loop.unroll = in_.number();
    Instruction instruction = {std::move(loop)};
    instruction.regions.push_back(region());
    return instruction;
  }

  Instruction tile_product() {
    TileProduct product = {.sums = in_.list("(", ")", [&] { return variable_use(); })};
    if (product.sums.empty()) in_.refuse("a tile product has at least one variable of sums");
    in_.expect("for");
    Instruction instruction = for_loop();
    product.steps = *instruction.as<For>();
    product.left = in_.list("(", ")", [&] { return access(1); });
    in_.expect("by");
    const int lanes = function_.type(product.sums[0]).lanes;
    product.right = in_.list("(", ")", [&] { return access(lanes); });
    instruction.kind = std::move(product);
    return instruction;
  }

  Instruction while_loop() {
    Instruction instruction = {While{}};
    instruction.regions.push_back(region());
    in_.expect("while");
    instruction.operands = operands();
    instruction.regions.push_back(region());
    return instruction;
  }

  Instruction launch() {
    const auto buffers = [&] { return in_.list("(", ")", [&] { return buffer_use(); }); };
    Launch launch = {function_use(), buffers(), in_.accept("sibling")};
    if (in_.accept("upcoming")) launch.upcoming = buffers();
    return {std::move(launch)};
  }

  Instruction check() {
    Check check = {inequalities()};
    if (in_.accept("lanes")) check.lanes = in_.number();
    check.active = active(check.lanes);
    check.message = in_.quoted();
    return {std::move(check)};
  }

  Instruction bind() {
    BindIndex binding = {new_symbol()};
    in_.expect("=");
    const Value source = value_use();
    in_.expect("within");
    std::tie(binding.low, binding.high) = range("]");
    return {std::move(binding), {source}};
  }

  Scanner in_;
  Program program_;
  Scanner::Labels functions_;

  Function function_;
  Scanner::Labels buffers_, variables_;
  std::vector<bool> is_defined_;  // by value
};

}  // namespace

Program parse(std::string_view text) {
  return Parser({"<loops>", std::string(text)}).read_program();
}

}  // namespace tenon::loops
