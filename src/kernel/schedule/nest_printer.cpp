// The loop nest, in a notation like Python's.

#include <fmt/ranges.h>

#include <algorithm>

#include "kernel/schedule/nest.h"

namespace tenon::kernel {
namespace {

class NestPrinter {
 public:
  NestPrinter(const Nest& nest, const Plan& plan) : plan_(plan), spelling_(nest.spelling) {
    for (const Allocate& memory : nest.temporaries) print(memory, {});
    for (const Phase& phase : nest.phases) print(phase.body);
  }

  std::string text;

 private:
  void line(const std::string& words) { text += std::string(2 * depth_, ' ') + words + "\n"; }

  void print(const Block& block) {
    for (const Statement& statement : block)
      std::visit([&](const auto& kind) { print(kind, statement); }, statement.kind);
  }

  void indented(const std::string& head, const Block& block) {
    line(head + ":");
    ++depth_;
    print(block);
    if (block.empty()) line("pass");
    --depth_;
  }

  void branches(const std::string& condition, const Statement& statement) {
    indented("if " + condition, statement.body);
    if (!statement.otherwise.empty()) indented("else", statement.otherwise);
  }

  std::vector<std::string> operands(const Statement& statement) {
    std::vector<std::string> definitions;
    std::vector<std::string> texts = spell(statement.operands, spelling_, definitions);
    for (const std::string& definition : definitions) line(definition);
    return texts;
  }

  void print(const Loop& loop, const Statement& statement) {
    static constexpr std::array kStyles = {"", "parallel ", "vectorized ", "unrolled "};
    std::string name = loop.name;
    if (std::ranges::count(open_loops_, name) > 0) name = loop.stage + "_" + name;
    spelling_.symbols[loop.symbol] = name;
    std::string head =
        fmt::format("{}{}for {} in range({}{})",
                    loop.interval > 0 ? fmt::format("pipelined({}) ", loop.interval) : "",
                    loop.unroll > 1 ? fmt::format("unrolled({}) ", loop.unroll)
                                    : kStyles[static_cast<size_t>(loop.style)],
                    name, loop.begin == 0 ? "" : spell(loop.begin, spelling_) + ", ",
                    spell(loop.end, spelling_));
    open_loops_.push_back(name);
    indented(head, statement.body);
    open_loops_.pop_back();
  }

  void print(const Guard& guard, const Statement& statement) {
    std::vector<std::string> conditions;
    for (const Dim& condition : guard.nonnegative)
      conditions.push_back(spell_condition(condition, spelling_));
    branches(fmt::format("{}", fmt::join(conditions, " and ")), statement);
  }

  void print(const If&, const Statement& statement) { branches(operands(statement)[0], statement); }
  void print(const While&, const Statement& statement) {
    indented("while " + operands(statement)[0], statement.body);
  }
  void print(const Evaluate&, const Statement& statement) { line(operands(statement)[0]); }
  void print(const Prefetch&, const Statement& statement) {
    line("prefetch " + operands(statement)[0]);
  }

  void print(const Bind&, const Statement& statement) {
    const std::string& name = spelling_.symbols[statement.operands[0]->bound[0]] =
        fmt::format("bound{}", bound_count_++);
    line(name + " = " + operands(statement)[0]);
    print(statement.body);
  }

  void print(const Store&, const Statement& statement) {
    const std::vector<std::string> texts = operands(statement);
    const auto middle = texts.begin() + std::ssize(texts) / 2;
    line(fmt::format("{} = {}", fmt::join(texts.begin(), middle, ", "),
                     fmt::join(middle, texts.end(), ", ")));
  }

  void print(const Allocate& memory, const Statement& statement) {
    const uint64_t id = memory.array->id;
    std::string words =
        fmt::format("allocate {}: {}{}", spelling_.arrays.at(id), memory.array->type,
                    memory.extents.empty() ? "" : spell(memory.extents, spelling_));
    Index origin = memory.origin;
    if (memory.circular_axis) origin[*memory.circular_axis] = 0;
    if (origin != Index(origin.size())) words += " from " + spell(origin, spelling_);
    if (memory.circular_axis)
      words += fmt::format(", circular along axis {}", *memory.circular_axis);
    if (memory.panels)
      words += fmt::format(", in panels of {} along axis {}", memory.panels->second,
                           memory.panels->first);
    if (memory.fits_registers) words += ", in registers";
    if (plan_.partitions.contains(id)) words += ", partitioned";
    if (plan_.streams.contains(id))
      words += fmt::format(", a stream of depth {}", plan_.streams.at(id));
    line(words);
    print(statement.body);
  }

  const Plan& plan_;
  Spelling spelling_;
  std::vector<std::string> open_loops_;
  size_t depth_ = 0;
  int bound_count_ = 0;
};

}  // namespace

std::string to_string(const Nest& nest, const Plan& plan) { return NestPrinter(nest, plan).text; }

}  // namespace tenon::kernel
