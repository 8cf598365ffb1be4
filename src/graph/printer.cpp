#include "graph/printer.h"

#include <fmt/format.h>

#include <cmath>
#include <unordered_map>
#include <utility>

#include "graph/syntax.h"
#include "support/line_index.h"
#include "support/overloaded.h"
#include "support/text/spelling.h"

namespace tenon::graph {
namespace {

// More than this would bury the ops around a constant.
constexpr int64_t kMaxShownElements = 16;

constexpr PrintOptions kCanonical = {.whole_constants = true, .locations = false};

class Printer {
 public:
  // Without a module, functions and weights go by their numbers.
  Printer(const Module* module, const PrintOptions& options) : module_(module), options_(options) {
    if (module == nullptr) return;
    function_labels_ = spell_names(module->functions);
    weight_labels_ = spell_names(module->weights);
    global_labels_ = spell_names(module->globals);
  }

  std::string module_text() {
    if (module_->ranks != 1) write("ranks {}\n", module_->ranks);
    print_declarations("global", module_->globals, global_labels_);
    print_declarations("weight", module_->weights, weight_labels_);
    for (size_t k = 0; k < module_->functions.size(); ++k) {
      write("{}func @{}", text_.empty() ? "" : "\n", function_labels_[k]);
      print_body(module_->functions[k]);
      text_ += '\n';
    }
    for (const Entry& entry : module_->entries) print_entry(entry);
    return std::move(text_);
  }

  std::string head_text(const Function& function, const Op& op) {
    function_ = &function;
    renumbers_ = false;
    print_head(op);
    return std::move(text_);
  }

  std::string closed_op_text(const Function& function, const Op& op) {
    function_ = &function;
    print_typed(op.operands);
    text_ += '\n';
    print_op(op, 0);
    return std::move(text_);
  }

  // What syntax.h is written in.

  void keyword(std::string_view word) {
    if (!word.empty()) write(" {}", word);
  }
  void field(std::string_view word, const auto& value) {
    keyword(word);
    text_ += ' ';
    print(value);
    if (text_.back() == ' ') text_.pop_back();
  }
  template <typename T>
  bool optional(std::string_view word, const T& value) {
    if (value != T{}) field(word, value);
    return value != T{};
  }
  void repeated(std::string_view word, const auto& values) {
    for (const auto& value : values) field(word, value);
  }
  void flag(std::string_view word, bool is_set) { keyword(is_set ? word : ""); }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  void print_each(const auto& items, const auto& print_one) {
    const char* separator = "";
    for (const auto& item : items) {
      text_ += std::exchange(separator, ", ");
      print_one(item);
    }
  }

  void new_line(int depth) { write("\n{:{}}", "", 2 * depth); }

  // Declarations.

  void print_declarations(std::string_view word, const auto& items,
                          const std::vector<std::string>& labels) {
    for (size_t k = 0; k < items.size(); ++k) {
      write("{} @{}: {}", word, labels[k], to_string(items[k].type));
      syntax::spell(*this, items[k]);
      text_ += '\n';
    }
  }

  void print_entry(const Entry& entry) {
    const auto print_lines = [&](std::string_view word, const auto& items, const auto& print_one) {
      for (const auto& item : items) {
        write("\n  {}", word);
        print_one(item);
      }
    };
    const auto spell = [&](const auto& item) { syntax::spell(*this, item); };
    const auto print_port = [&](const Port& port) {
      write(" {}: {}", quote(port.name), to_string(Type{port.element, port.shape}));
      spell(port);
    };
    write("\n{} {} = ", entry.is_stage ? "stage" : "entry", quote(entry.name));
    print(entry.function);
    spell(entry);
    text_ += " {";
    print_lines("input", entry.inputs, print_port);
    print_lines("result", entry.results, print_port);
    print_lines("global", entry.globals, [&](int k) { write(" @{}", global_labels_[k]); });
    print_lines("size", entry.sizes, spell);
    print_lines("check", entry.checks, spell);
    text_ += "\n}\n";
  }

  // Blocks and ops.

  void print_body(const Function& function) {
    function_ = &function;
    numbers_.clear();
    print_block(function.body, 0);
  }

  void print_block(const Block& block, int depth) {
    text_ += '(';
    print_typed(block.parameters);
    text_ += ") {";
    for (const Op& op : block.ops) {
      new_line(depth + 1);
      print_op(op, depth + 1);
    }
    new_line(depth + 1);
    text_ += "yield";
    print_operands(block.results);
    new_line(depth);
    text_ += '}';
  }

  void print_op(const Op& op, int depth) {
    print_head(op);
    for (const Block& region : op.regions) {
      text_ += ' ';
      print_block(region, depth);
    }
    if (options_.locations && op.location.file != nullptr)
      write("  // {}", escape(lines_.name(op.location)));
  }

  void print_head(const Op& op) {
    print_typed(op.results);
    write("{}{}", op.results.empty() ? "" : " = ", op.name());
    print_operands(op.operands);
    std::visit([this](const auto& kind) { syntax::spell(*this, kind); }, op.kind);
  }

  void print_typed(const Values& values) {
    print_each(values, [&](Value value) {
      print(value);
      write(": {}", to_string(function_->type(value)));
    });
  }

  void print_operands(const Values& values) {
    if (!values.empty()) text_ += ' ';
    print_each(values, [&](Value value) { print(value); });
  }

  // The values of fields.

  void print(std::integral auto number) { write("{}", number); }
  void print(const std::string& string) { text_ += quote(string); }
  void print(Symbol symbol) { text_ += to_string(symbol); }
  void print(const Dim& dim) { text_ += to_string(dim); }
  void print(Fourier::Kind choice) { text_ += kFourierNames[choice]; }
  void print(LinearAlgebra::Routine choice) { text_ += kRoutineNames[choice]; }
  void print(Scatter::OutOfRange choice) { text_ += kOutOfRangeNames[choice]; }
  void print(const Start& start) { write("({}, {})", start.axis, to_string(start.limit)); }
  void print(FunctionId id) { print_label(function_labels_, static_cast<size_t>(id)); }
  void print(WeightId id) { print_label(weight_labels_, static_cast<size_t>(id)); }
  void print(const std::shared_ptr<const CustomKernel>&) {}  // its code is not a graph

  void print_label(const std::vector<std::string>& labels, size_t number) {
    write("@{}", number < labels.size() ? labels[number] : std::to_string(number));
  }

  void print(Value value) {
    write("%{}", renumbers_ ? numbers_.emplace(value, numbers_.size()).first->second
                            : static_cast<size_t>(value));
  }

  template <typename T>
  void print(const std::optional<T>& value) {
    if (value) print(*value);
  }

  template <typename T>
  void print(const std::vector<T>& items) {
    text_ += '[';
    print_each(items, [&](const T& item) { this->print(item); });
    text_ += ']';
  }

  // All NaNs read alike, so they are told apart by their bits.
  void print(Scalar scalar) {
    const bool is_nan = scalar.type.is_float() && std::isnan(scalar.to_double());
    text_ += is_nan ? fmt::format("nan({:#x})", scalar.bits) : to_string(scalar);
  }

  void print(const std::shared_ptr<const Tensor>& tensor) {
    const int64_t size = tensor->size();
    const int64_t shown = options_.whole_constants ? size : std::min(size, kMaxShownElements);
    for (int64_t i = 0; i < shown; ++i) {
      if (i > 0) text_ += ", ";
      print(tensor->at(i));
    }
    if (shown < size) text_ += ", ...";
  }

  void print(const CustomCall::Attribute& attribute) {
    std::visit(Overloaded{[&](int64_t number) { write("i64 {}", number); },
                          [&](double number) {
                            text_ += "f64 ";
                            print(Scalar::from_double(kF64, number));
                          },
                          [&](const std::string& string) { print(string); }},
               attribute);
  }

  void print(const Sharding& sharding) {
    print(sharding.counts);
    field("of_ranks", sharding.shard_of_rank);
  }

  void print(const std::shared_ptr<const Derivation>& derivation) {
    print(derivation->sources);
    text_ += ' ';
    print_body(derivation->function);
  }

  const Module* module_;
  PrintOptions options_;
  std::vector<std::string> function_labels_, weight_labels_, global_labels_;
  LineIndex lines_;
  std::string text_;

  const Function* function_ = nullptr;
  bool renumbers_ = true;
  std::unordered_map<Value, size_t> numbers_;
};

}  // namespace

std::string to_string(const Module& module, const PrintOptions& options) {
  return Printer(&module, options).module_text();
}

std::string to_string(const Function& function, const Op& op) {
  return Printer(nullptr, {}).head_text(function, op);
}

std::string fingerprint(const Function& function, const Op& fusion) {
  return Printer(nullptr, kCanonical).closed_op_text(function, fusion);
}

std::string fingerprint(const Function& function) {
  return fingerprint(function, {Fusion{}, function.body.parameters, {}, {function.body}});
}

}  // namespace tenon::graph
