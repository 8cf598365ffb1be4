#include "loops/printer.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "support/line_index.h"
#include "support/text/spelling.h"

namespace tenon::loops {
namespace {

// Moves the negative terms across, so that "s0 - i1 - 8" reads "i1 + 8 <= s0".
std::string inequality(const Dim& nonnegative) {
  Dim positive = std::max<int64_t>(nonnegative.offset(), 0);
  for (const Dim::Term& term : nonnegative.terms()) {
    if (term.coefficient > 0) positive = positive + Dim(term);
  }
  return fmt::format("{} <= {}", to_string(positive - nonnegative), to_string(positive));
}

std::string inequalities(const std::vector<Dim>& nonnegative) {
  std::vector<std::string> parts;
  for (const Dim& dim : nonnegative) parts.push_back(inequality(dim));
  return fmt::format("({})", fmt::join(parts, ", "));
}

std::string type_text(Type type) {
  return to_string(type.element) + (type.lanes == 1 ? "" : fmt::format("x{}", type.lanes));
}

class Printer {
 public:
  Printer(const Function& function, std::span<const std::string> function_labels)
      : function_(function),
        function_labels_(function_labels),
        buffer_labels_(spell_names(function.buffers)) {}

  std::string print(std::string_view label, LineIndex& lines) {
    write("func @{}", label);
    if (function_.tiles != 1) write(" tiles {}", to_string(function_.tiles));
    text_ += function_.always_inline ? " inline {" : " {";
    if (function_.location.file != nullptr)
      write("  // {}", escape(lines.name(function_.location)));
    ++depth_;
    print_declarations();
    print_instructions(function_.body);
    return text_ + "\n}\n";
  }

 private:
  template <typename... Args>
  void write(fmt::format_string<Args...> format, Args&&... args) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Args>(args)...);
  }

  void new_line() { write("\n{:{}}", "", 2 * depth_); }

  void print_declarations() {
    for (size_t k = 0; k < function_.buffers.size(); ++k) {
      const Buffer& buffer = function_.buffers[k];
      new_line();
      write("{} {}: {}{}", kStorageNames[buffer.storage], buffer_labels_[k],
            to_string(buffer.element), to_string(buffer.shape));
      if (buffer.storage == Buffer::Table) write(" = {}", buffer.index);
    }
    for (size_t k = 0; k < function_.variable_types.size(); ++k) {
      new_line();
      write("variable ${}: {}", k, type_text(function_.variable_types[k]));
    }
  }

  void print_instructions(const Block& block) {
    for (const Instruction& instruction : block) {
      new_line();
      if (instruction.result != kNoValue) {
        write("%{}: {} = ", static_cast<uint32_t>(instruction.result),
              type_text(function_.type(instruction.result)));
      }
      std::visit([&](const auto& kind) { this->print(kind, instruction); }, instruction.kind);
    }
  }

  void print_region(const Block& block) {
    text_ += " {";
    ++depth_;
    print_instructions(block);
    --depth_;
    new_line();
    text_ += '}';
  }

  void print_branches(const Instruction& instruction) {
    print_region(instruction.regions[0]);
    if (instruction.regions[1].empty()) return;
    text_ += " else";
    print_region(instruction.regions[1]);
  }

  void print_operands(std::string_view name, const Instruction& instruction) {
    text_ += name;
    const char* separator = " ";
    for (Value operand : instruction.operands) {
      write("{}%{}", std::exchange(separator, ", "), static_cast<uint32_t>(operand));
    }
  }

  static std::string active_text(const Dim& active, int lanes) {
    return active == lanes ? "" : " active " + to_string(active);
  }

  std::string access_text(const Access& access, int lanes) const {
    return buffer_labels_[static_cast<size_t>(access.buffer)] + to_string(access.index) +
           active_text(access.active, lanes);
  }

  void print_access(const Access& access, int lanes) { write(" {}", access_text(access, lanes)); }

  void print(const Constant& constant, const Instruction&) {
    const Scalar scalar = constant.scalar;
    const bool is_nan = scalar.type.is_float() && std::isnan(scalar.to_double());
    write("constant {}", is_nan ? fmt::format("{:#x}", scalar.bits) : to_string(scalar));
  }
  void print(const Compute& compute, const Instruction& instruction) {
    print_operands(info(compute.op).name, instruction);
  }
  void print(const Shuffle& shuffle, const Instruction& instruction) {
    print_operands("shuffle", instruction);
    write(" [{}]", fmt::join(shuffle.lanes, ", "));
  }
  void print(const Reinterpret&, const Instruction& instruction) {
    print_operands("reinterpret", instruction);
  }
  void print(const WordDot& dot, const Instruction& instruction) {
    print_operands(fmt::format("word_dot {} {} rows {}", kWordRangeNames[dot.left],
                               kWordRangeNames[dot.right], dot.rows),
                   instruction);
  }
  void print(const AnyLane&, const Instruction& instruction) {
    print_operands("any_lane", instruction);
  }
  void print(const IndexValue& value, const Instruction&) {
    write("index {}", to_string(value.index));
  }
  void print(const BindIndex& bind, const Instruction& instruction) {
    print_operands(fmt::format("bind {} =", to_string(bind.symbol)), instruction);
    write(" within {}", to_string(Index{bind.low, bind.high}));
  }
  void print(const Load& load, const Instruction& instruction) {
    text_ += "load";
    print_access(load.access, function_.type(instruction.result).lanes);
  }
  void print(const Store& store, const Instruction& instruction) {
    print_operands("store", instruction);
    text_ += " to";
    print_access(store.access, function_.type(instruction.operands[0]).lanes);
  }
  void print(const Prefetch& prefetch, const Instruction&) {
    text_ += "prefetch";
    print_access(prefetch.access, 1);
  }
  void print(const Read& read, const Instruction&) {
    write("read ${}", static_cast<uint32_t>(read.variable));
  }
  void print(const Write& assignment, const Instruction& instruction) {
    print_operands("write", instruction);
    write(" to ${}", static_cast<uint32_t>(assignment.variable));
  }
  void print(const CallMath& call, const Instruction& instruction) {
    print_operands("call " + call.name, instruction);
  }
  void print(const CallHost& call, const Instruction& instruction) {
    using Argument = CallHost::Argument;
    std::vector<std::string> parts;
    auto number = instruction.operands.begin();
    for (const Argument& argument : call.arguments) {
      if (argument.kind == Argument::Number) {
        parts.push_back(fmt::format("%{}", static_cast<uint32_t>(*number++)));
      } else if (argument.kind == Argument::Text) {
        parts.push_back(quote(argument.text));
      } else {
        parts.push_back((argument.kind == Argument::Tensor ? "in " : "out ") +
                        buffer_labels_[static_cast<size_t>(argument.buffer)]);
      }
    }
    write("call_host {}({})", quote(call.name), fmt::join(parts, ", "));
  }
  void print(const For& loop, const Instruction& instruction) {
    write("for {} in [{}, {})", to_string(loop.symbol), to_string(loop.begin), to_string(loop.end));
    if (loop.unroll != 1) write(" unroll {}", loop.unroll);
    print_region(instruction.regions[0]);
  }
  void print(const TileProduct& product, const Instruction& instruction) {
    const auto print_factors = [&](const std::vector<Access>& factors, int lanes) {
      std::vector<std::string> parts;
      for (const Access& factor : factors) parts.push_back(access_text(factor, lanes));
      write(" ({})", fmt::join(parts, ", "));
    };
    std::vector<uint32_t> sums;
    for (const Variable sum : product.sums) sums.push_back(static_cast<uint32_t>(sum));
    write("tile_product (${}) ", fmt::join(sums, ", $"));
    print(product.steps, instruction);
    print_factors(product.left, 1);
    text_ += " by";
    print_factors(product.right, product.sums.empty() ? 1 : function_.type(product.sums[0]).lanes);
  }
  void print(const While&, const Instruction& instruction) {
    text_ += "loop";
    print_region(instruction.regions[0]);
    print_operands(" while", instruction);
    print_region(instruction.regions[1]);
  }
  void print(const If&, const Instruction& instruction) {
    print_operands("if", instruction);
    print_branches(instruction);
  }
  void print(const Guard& guard, const Instruction& instruction) {
    write("guard {}", inequalities(guard.nonnegative));
    print_branches(instruction);
  }
  void print(const Check& check, const Instruction&) {
    write("check {}", inequalities(check.nonnegative));
    if (check.lanes != 1) write(" lanes {}", check.lanes);
    text_ += active_text(check.active, check.lanes);
    write(" {}", quote(check.message));
  }
  void print(const Launch& launch, const Instruction&) {
    const auto callee = static_cast<size_t>(launch.callee);
    const auto list = [&](const std::vector<BufferId>& buffers) {
      std::vector<std::string_view> labels;
      for (BufferId id : buffers) labels.push_back(buffer_labels_[static_cast<size_t>(id)]);
      return fmt::to_string(fmt::join(labels, ", "));
    };
    write("launch @{}({})",
          callee < function_labels_.size() ? function_labels_[callee] : std::to_string(callee),
          list(launch.buffers));
    if (launch.is_sibling) write(" sibling");
    if (!launch.upcoming.empty()) write(" upcoming({})", list(launch.upcoming));
  }

  const Function& function_;
  std::span<const std::string> function_labels_;
  std::vector<std::string> buffer_labels_;
  std::string text_;
  int depth_ = 0;
};

}  // namespace

std::string to_string(const Program& program) {
  std::vector<std::string> paragraphs;
  if (!program.assumptions.empty()) {
    paragraphs.push_back(fmt::format("assume {}\n", inequalities(program.assumptions)));
  }
  const std::vector<std::string> names = spell_names(program.functions);
  LineIndex lines;
  for (size_t k = 0; k < names.size(); ++k) {
    paragraphs.push_back(Printer(program.functions[k], names).print(names[k], lines));
  }
  for (FunctionId entry : program.entries) {
    paragraphs.push_back(fmt::format("entry @{}\n", names[static_cast<size_t>(entry)]));
  }
  return fmt::format("{}", fmt::join(paragraphs, "\n"));
}

std::string to_string(const Function& function) {
  LineIndex lines;
  return Printer(function, {}).print(function.name, lines);
}

}  // namespace tenon::loops
