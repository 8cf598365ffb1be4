#include "graph/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <unordered_map>
#include <utility>

#include "support/line_index.h"

namespace tenon::graph {
namespace {

// More than this would bury the ops around a constant.
constexpr int64_t kMaxShownElements = 16;

// All NaNs read alike, so they are told apart by their bits.
std::string exact_text(Scalar scalar) {
  const bool is_nan = scalar.type.is_float() && std::isnan(scalar.to_double());
  return is_nan ? fmt::format("nan({:#x})", scalar.bits) : to_string(scalar);
}

class Printer {
 public:
  enum Style : uint8_t { Readable, Canonical };

  Printer(const Module* module, const Function& function, Style style)
      : module_(module), function_(function), style_(style) {}

  std::string take() { return std::exchange(text_, {}); }

  void print_function() {
    write("func @{}", function_.name);
    print_block(function_.body, 0);
    text_ += '\n';
  }

  void print_typed(const Values& values) {
    print_list(values, [&](Value value) {
      print_value(value);
      write(": {}", to_string(function_.type(value)));
    });
  }

  void print_op(const Op& op, int depth) {
    print_head(op);
    for (const Block& region : op.regions) {
      text_ += ' ';
      print_block(region, depth);
    }
    if (style_ == Readable && op.location.file != nullptr)
      write("  // {}", lines_.name(op.location));
  }

  void print_head(const Op& op) {
    print_typed(op.results);
    if (!op.results.empty()) text_ += " = ";
    text_ += op.is<Elementwise>() ? info(op.as<Elementwise>()->op).name : op.name();
    if (!op.operands.empty()) text_ += ' ';
    print_values(op.operands);
    std::visit([this](const auto& kind) { this->print_attributes(kind); }, op.kind);
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  template <typename Items, typename Print>
  void print_list(const Items& items, const Print& print) {
    const char* separator = "";
    for (const auto& item : items) {
      text_ += std::exchange(separator, ", ");
      print(item);
    }
  }

  void print_value(Value value) {
    write("%{}", style_ == Canonical ? numbers_.emplace(value, numbers_.size()).first->second
                                     : static_cast<size_t>(value));
  }

  void print_values(const Values& values) {
    print_list(values, [&](Value value) { print_value(value); });
  }

  void new_line(int depth) {
    text_ += '\n';
    text_.append(2 * static_cast<size_t>(depth), ' ');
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
    text_ += block.results.empty() ? "yield" : "yield ";
    print_values(block.results);
    new_line(depth);
    text_ += '}';
  }

  void print_axes(std::string_view label, const Axes& axes) {
    write(" {} [{}]", label, fmt::join(axes, ", "));
  }

  void print_overwrites(const std::vector<int>& overwrites) {
    if (!overwrites.empty()) print_axes("overwrites", overwrites);
  }

  void print_starts(const std::vector<Start>& starts) {
    for (const Start& start : starts) write(" start({}, {})", start.axis, to_string(start.limit));
  }

  // An op that gains an attribute must print it here, or unequal kernels would be merged.
  template <typename Kind>
    requires std::is_empty_v<Kind>
  void print_attributes(const Kind&) {}

  void print_attributes(const Constant& constant) {
    const Tensor& tensor = *constant.tensor;
    const int64_t shown =
        style_ == Canonical ? tensor.size() : std::min(tensor.size(), kMaxShownElements);
    for (int64_t i = 0; i < shown; ++i) write("{} {}", i == 0 ? "" : ",", exact_text(tensor.at(i)));
    if (shown < tensor.size()) text_ += ", ...";
  }
  void print_attributes(const Weight& weight) {
    const auto number = static_cast<size_t>(weight.id);
    write(" {}", number);
    if (module_ != nullptr) write(" \"{}\"", module_->weights[number].name);
  }
  void print_attributes(const Iota& iota) { write(" {}", to_string(iota.value)); }
  void print_attributes(const Elementwise&) {}
  void print_attributes(const View& view) { write(" at {}", to_string(view.source)); }
  void print_attributes(const Pad& pad) {
    write(" low {} step {}", to_string(pad.low), to_string(pad.step));
  }
  void print_attributes(const Concatenate& concatenate) { write(" axis {}", concatenate.axis); }
  void print_attributes(const Gather& gather) {
    write(" at {}", to_string(gather.source));
    print_starts(gather.starts);
  }
  void print_attributes(const Scatter& scatter) {
    write(" at {}", to_string(scatter.target));
    print_starts(scatter.starts);
    text_ += scatter.out_of_range == Scatter::Clamp ? " clamp" : " drop";
  }
  void print_attributes(const Reduce& reduce) { print_axes("axes", reduce.axes); }
  void print_attributes(const Scan& scan) {
    write(" axis {}{}", scan.axis, scan.reverse ? " reverse" : "");
  }
  void print_attributes(const Sort& sort) { write(" axis {}", sort.axis); }
  void print_attributes(const Dot& dot) {
    if (!dot.lhs_batch.empty()) {
      print_axes("batch", dot.lhs_batch);
      print_axes("x", dot.rhs_batch);
    }
    print_axes("contracting", dot.lhs_contracting);
    print_axes("x", dot.rhs_contracting);
  }
  void print_attributes(const Attention& attention) {
    text_ += attention.guards_nan ? " guarded" : "";
  }
  void print_attributes(const Call& call) {
    if (module_ == nullptr) return write(" @{}", static_cast<size_t>(call.callee));
    write(" @{}", module_->function(call.callee).name);
  }
  void print_attributes(const CustomCall& call) {
    write(" @{}{}", call.target, call.kernel ? " kernel" : "");
    if (!call.sizes.empty()) write(" sizes {}", to_string(call.sizes));
    for (const CustomCall::Attribute& attribute : call.attributes) {
      std::visit([&](const auto& value) { write(" {{{}}}", value); }, attribute);
    }
    if (call.has_side_effects) write(" effects");
  }
  void print_attributes(const Assert& assertion) {
    write(" \"{}\"", fmt::join(assertion.message, "{}"));
  }
  void print_attributes(const Case& branches) { print_overwrites(branches.overwrites); }
  void print_attributes(const Fusion& fusion) {
    write(" domain {}", to_string(fusion.domain));
    if (!fusion.inner.empty()) print_axes("inner", fusion.inner);
    for (const IndexMap& output : fusion.outputs) write(" output {}", to_string(output));
    print_overwrites(fusion.overwrites);
  }

  const Module* module_;  // for names; may be null
  const Function& function_;
  Style style_;
  LineIndex lines_;
  std::unordered_map<Value, size_t> numbers_;
  std::string text_;
};

std::string to_string(const Port& port) {
  std::string text = fmt::format("\"{}\": {}{}", port.name, tenon::to_string(port.element),
                                 tenon::to_string(port.shape));
  if (port.donated_to) text += fmt::format(" donated_to {}", *port.donated_to);
  return text;
}

std::string to_string(const Module& module, const Entry& entry) {
  std::string text =
      fmt::format("entry \"{}\" = @{} {{\n", entry.name, module.function(entry.function).name);
  for (const Port& port : entry.inputs) text += fmt::format("  input {}\n", to_string(port));
  for (const Port& port : entry.results) text += fmt::format("  result {}\n", to_string(port));
  for (int global : entry.globals) {
    text += fmt::format("  global \"{}\"\n", module.globals[global].name);
  }
  for (const SizeBinding& size : entry.sizes) {
    text += fmt::format("  size {} \"{}\" = input {}{}\n", tenon::to_string(size.symbol), size.name,
                        size.input, size.axis ? fmt::format(" axis {}", *size.axis) : "");
  }
  for (const EntryCheck& check : entry.checks) {
    text += fmt::format("  check {} >= 0\n", tenon::to_string(check.nonnegative));
  }
  return text + "}\n";
}

}  // namespace

std::string to_string(const Module& module) {
  std::string text;
  for (const Global& global : module.globals) {
    text += fmt::format("global \"{}\": {}\n", global.name, to_string(global.type));
  }
  for (const Function& function : module.functions) {
    Printer printer(&module, function, Printer::Readable);
    printer.print_function();
    text += (text.empty() ? "" : "\n") + printer.take();
  }
  for (const Entry& entry : module.entries) text += "\n" + to_string(module, entry);
  return text;
}

std::string to_string(const Function& function, const Op& op) {
  Printer printer(nullptr, function, Printer::Readable);
  printer.print_head(op);
  return printer.take();
}

std::string fingerprint(const Function& function, const Op& fusion) {
  Printer printer(nullptr, function, Printer::Canonical);
  printer.print_typed(fusion.operands);
  std::string operands = printer.take() + '\n';
  printer.print_op(fusion, 0);
  return operands + printer.take();
}

}  // namespace tenon::graph
