// The kernel's own file: statements, pragmas, and the helpers that they use.

#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/hls/expressions.h"
#include "kernel/emit/signature.h"
#include "kernel/schedule/steps.h"

namespace tenon::kernel::hls {
namespace {

// A larger array is static, so that simulating it does not overflow the stack.
constexpr int64_t kLargestAutomatic = 1024;
constexpr size_t kColumns = 96;

struct Helper {
  std::string_view name, definition;
};

constexpr auto kHelpers = std::to_array<Helper>({
    {"floor_div",
     "static inline long long floor_div(long long a, long long b) {\n  return b < 1 ? a : a < 0 ? "
     "~(~a / b) : a / b;\n}\n"},
    {"floor_mod",
     "static inline long long floor_mod(long long a, long long b) {\n  return b < 1 ? 0 : a < 0 ? "
     "b - 1 - ~a % b : a % b;\n}\n"},
    {"index_min",
     "static inline long long index_min(long long a, long long b) { return a < b ? a : b; }\n"},
    {"index_max",
     "static inline long long index_max(long long a, long long b) { return a > b ? a : b; }\n"},
    {"float_min",
     "// NaN wins, and -0 is below +0.\ntemplate <typename T>\nstatic T float_min(T a, T b) {\n  "
     "return a != a || a < b || (a == b && std::signbit(a)) ? a : b;\n}\n"},
    {"float_max",
     "// NaN wins, and +0 is above -0.\ntemplate <typename T>\nstatic T float_max(T a, T b) {\n  "
     "return a != a || a > b || (a == b && std::signbit(b)) ? a : b;\n}\n"},
    {"bit_cast",
     "template <typename To, typename From>\nstatic To bit_cast(From x) {\n  union {\n    From "
     "from;\n    To to;\n  } both = {x};\n  return both.to;\n}\n"},
    {"from_bits",
     "template <typename Fixed, typename Bits>\nstatic Fixed from_bits(const Bits& bits) {\n  "
     "Fixed x = 0;\n  x.range() = bits;\n  return x;\n}\n"},
    {"float_to_int",
     "// Toward zero, and saturating. NaN gives 0.\ntemplate <int W, bool S>\nstatic typename "
     "std::conditional<S, ap_int<W>, ap_uint<W>>::type float_to_int(double x) {\n  const unsigned "
     "long long most = ~0ull >> (64 - W + S);\n  const double end = 2.0 * (1ull << (W - 1 - S));\n "
     " if (x >= end) return most;\n  if (x <= (S ? -end : 0)) return S ? ~most : 0;\n  if (x != x) "
     "return 0;\n  return S ? (unsigned long long)(long long)x : (unsigned long long)x;\n}\n"},
    {"shift_left",
     "// A negative amount shifts everything out, like a large one.\ntemplate <typename T, "
     "typename N>\nstatic T shift_left(const T& x, const N& amount) {\n  return amount < 0 || "
     "amount >= T::width ? T(0) : T(x << amount.to_int());\n}\n"},
    {"shift_right",
     "// A negative amount shifts everything out, like a large one.\ntemplate <typename T, "
     "typename N>\nstatic T shift_right(const T& x, const N& amount) {\n  return amount < 0 || "
     "amount >= T::width ? T(x < 0 ? -1 : 0) : T(x >> amount.to_int());\n}\n"},
    {"count_ones",
     "template <int W>\nstatic int count_ones(const ap_uint<W>& x) {\n  int count = 0;\n  for (int "
     "bit = 0; bit < W; ++bit) {\n#pragma HLS unroll\n    count += x.test(bit);\n  }\n  return "
     "count;\n}\n"},
    {"bit_length",
     "template <int W>\nstatic int bit_length(const ap_uint<W>& x) {\n  int length = 0;\n  for "
     "(int bit = 0; bit < W; ++bit) {\n#pragma HLS unroll\n    if (x.test(bit)) length = bit + "
     "1;\n  }\n  return length;\n}\n"},
});

std::string parameter(const Allocate& memory, bool is_written, const Design& design) {
  std::string text = declaration(memory, design);
  const bool is_stream = design.is_stream(*memory.array);
  if (is_stream || (is_written && memory.extents.empty())) text.insert(text.rfind(' '), "&");
  return is_written || is_stream ? text : "const " + text;
}

std::string function_head(const std::string& start, const std::vector<std::string>& parameters) {
  const std::string one_line = fmt::format("{}({})", start, fmt::join(parameters, ", "));
  return one_line.size() < kColumns
             ? one_line
             : fmt::format("{}(\n    {})", start, fmt::join(parameters, ",\n    "));
}

class SourceWriter {
 public:
  explicit SourceWriter(const Design& design) : design_(design), code_(design) {
    for (const Allocate& memory :
         join(join(design.inputs, design.tables), join(design.outputs, design.nest.temporaries))) {
      code_.memories.emplace(memory.array->id, memory);
      code_.type(memory.array->type);
    }
    for (size_t k = 0; k < design.tables.size(); ++k)
      write_table(design.tables[k], design.plan.tables[k]);
    const bool is_dataflow =
        std::ranges::any_of(design.nest.temporaries,
                            [&](const Allocate& each) { return design.is_stream(*each.array); });
    std::vector<std::string> calls;
    for (size_t k = 0; is_dataflow && k < design.nest.phases.size(); ++k)
      calls.push_back(write_task(design.nest.phases[k]));
    code_.block(write_prototype(design), [&] {
      write_interface();
      if (is_dataflow) code_.line("#pragma HLS dataflow");
      for (const Allocate& table : design.tables) write_pragmas(table);
      for (const Allocate& memory : design.nest.temporaries) declare(memory);
      for (const std::string& call : calls) code_.line(call);
      for (size_t k = 0; !is_dataflow && k < design.nest.phases.size(); ++k)
        write(design.nest.phases[k].body);
    });
  }

  std::string text() const {
    std::string helpers;
    for (const auto& [name, definition] : kHelpers) {
      const auto is_used_with = [&, &name = name](const char* next) {
        return code_.text.find(std::string(name) + next) != std::string::npos;
      };
      if (is_used_with("(") || is_used_with("<")) helpers += std::string(definition) + "\n";
    }
    return write_preamble(code_.widest_bits) + helpers + code_.text;
  }

 private:
  void write_table(const Allocate& memory, const Definition& table) {
    code_.line(fmt::format("static const {} = {}", declaration(memory, design_),
                           memory.extents.empty() ? "" : "{"));
    std::string row = " ";
    for (const uint64_t bits : table_bits(table)) {
      const std::string next =
          " " + literal(memory.array->type, bits) + (memory.extents.empty() ? "" : ",");
      if (row.size() + next.size() > kColumns) code_.line(std::exchange(row, " "));
      row += next;
    }
    code_.line(row + (memory.extents.empty() ? ";\n" : "\n};\n"));
  }

  void write_interface() {
    int bundles = 0;
    for (const Allocate& port : join(design_.inputs, design_.outputs)) {
      const std::string& name = design_.name(*port.array);
      const std::string mode = design_.is_stream(*port.array) ? "axis"
                               : port.extents.empty()         ? "s_axilite"
                               : !design_.partitions(port).empty()
                                   ? "ap_memory"
                                   : fmt::format("m_axi offset=slave bundle=gmem{}", bundles++);
      code_.line(fmt::format("#pragma HLS interface mode={} port={}", mode, name));
      if (mode == "ap_memory") write_pragmas(port);
    }
    code_.line("#pragma HLS interface mode=s_axilite port=return");
  }

  // In a dataflow region each phase is a function. Returns the call of it.
  std::string write_task(const Phase& phase) {
    std::map<uint64_t, bool> is_written;
    for (const Access& access : find_accesses(phase.body))
      is_written[access.array().id] |= access.writes;
    std::vector<std::string> parameters, arguments;
    for (const Allocate& memory :
         join(join(design_.inputs, design_.nest.temporaries), design_.outputs)) {
      if (!is_written.contains(memory.array->id)) continue;
      parameters.push_back(parameter(memory, is_written.at(memory.array->id), design_));
      arguments.push_back(design_.name(*memory.array));
    }
    const std::string name = code_.claim("compute_" + phase.name);
    code_.block(
        function_head("static void " + name, parameters), [&] { write(phase.body); }, "}\n");
    return fmt::format("{}({});", name, fmt::join(arguments, ", "));
  }

  void write_pragmas(const Allocate& memory) {
    const std::string& name = design_.name(*memory.array);
    if (design_.is_stream(*memory.array)) {
      return code_.line(fmt::format("#pragma HLS stream variable={} depth={}", name,
                                    design_.plan.streams.at(memory.array->id)));
    }
    for (const auto& [kind, dimension, factor] : design_.partitions(memory)) {
      code_.line(fmt::format("#pragma HLS array_partition variable={} type={}{} dim={}", name,
                             kPartitionNames[static_cast<size_t>(kind)],
                             factor > 0 ? fmt::format(" factor={}", factor) : "", dimension));
    }
  }

  void declare(const Allocate& memory) {
    const bool is_large = !design_.is_stream(*memory.array) &&
                          element_count(memory.stored_shape()).offset() > kLargestAutomatic;
    code_.type(memory.array->type);
    code_.line((is_large ? "static " : "") + declaration(memory, design_) + ";");
    write_pragmas(memory);
  }

  void write(const Block& block) {
    for (const Statement& statement : block)
      std::visit([&](const auto& kind) { write(kind, statement); }, statement.kind);
  }

  void write(const Loop& loop, const Statement& statement) {
    code_.loop(loop.symbol, loop.name, loop.begin, loop.end,
               design_.claim(loop.stage + "_" + loop.name, labels_), [&] {
                 if (loop.interval > 0)
                   code_.line(fmt::format("#pragma HLS pipeline II={}", loop.interval));
                 const bool is_fixed = code_.facts.simplify(loop.end - loop.begin).is_constant();
                 const int64_t copies =
                     loop.style >= LoopStyle::Vector ? loop.most.offset() : loop.unroll;
                 if (loop.style >= LoopStyle::Vector && is_fixed) {
                   code_.line("#pragma HLS unroll");
                 } else if (copies > 1) {
                   code_.line(fmt::format("#pragma HLS unroll factor={}", copies));
                 }
                 write(statement.body);
               });
  }

  void write_branches(const std::string& condition, const Statement& statement) {
    code_.block(
        "if (" + condition + ")", [&] { write(statement.body); },
        statement.otherwise.empty() ? "}" : "} else {");
    if (!statement.otherwise.empty()) code_.block("", [&] { write(statement.otherwise); });
  }

  void write(const Guard& guard, const Statement& statement) {
    std::vector<std::string> conditions;
    for (const Dim& each : guard.nonnegative) conditions.push_back(code_.condition(each));
    write_branches(fmt::format("{}", fmt::join(conditions, " && ")), statement);
  }

  void write(const If&, const Statement& statement) {
    ExpressionWriter operands(code_, statement.operands);
    write_branches(operands.value(operands.roots()[0]), statement);
  }

  void write(const While&, const Statement& statement) {
    code_.block("while (true)", [&] {
      ExpressionWriter operands(code_, statement.operands);
      code_.line(fmt::format("if (!({})) break;", operands.value(operands.roots()[0])));
      write(statement.body);
    });
  }

  void write(const Bind&, const Statement& statement) {
    ExpressionWriter operands(code_, statement.operands);
    operands.bind(*operands.roots()[0].get());
    write(statement.body);
  }

  void write(const Store&, const Statement& statement) {
    ExpressionWriter operands(code_, statement.operands);
    const size_t count = operands.roots().size() / 2;
    std::vector<std::string> values;
    for (const Expr& x : std::span(operands.roots()).last(count))
      values.push_back(count > 1 ? operands.held(x) : operands.value(x));
    for (size_t k = 0; k < count; ++k) {
      const Array& array = *innermost(operands.roots()[k]).array;
      code_.line(design_.is_stream(array)
                     ? fmt::format("{}.write({});", design_.name(array), values[k])
                     : fmt::format("{} = {};", operands.place(operands.roots()[k]), values[k]));
    }
  }

  // It is there for its calls, which are either refused or traces.
  void write(const Evaluate&, const Statement& statement) {
    ExpressionWriter operands(code_, statement.operands);
    operands.value(operands.roots()[0]);
  }

  static void write(const Prefetch&, const Statement&) {}

  // A peeled or a sliding loop has copies, each with a buffer of this name.
  void write(const Allocate& memory, const Statement& statement) {
    const auto body = [&] {
      code_.memories.insert_or_assign(memory.array->id, memory);
      declare(memory);
      write(statement.body);
    };
    if (code_.names.insert(design_.name(*memory.array)).second) return body();
    code_.line("{");
    code_.block("", body);
  }

  const Design& design_;
  Code code_;
  std::set<std::string> labels_;
};

}  // namespace

std::string write_preamble(int widest_bits) {
  constexpr int kMostSimulated = 32768;
  if (widest_bits > kMostSimulated / 4)
    fail({}, "an operation has {} bits, more than ap_int offers; cast a part of it", widest_bits);
  const std::string limit =
      widest_bits <= 64 ? ""
                        : fmt::format("#ifndef AP_INT_MAX_W\n#define AP_INT_MAX_W {}\n#endif\n",
                                      std::max(4096U, std::bit_ceil(2U * widest_bits)));
  return "// Generated by Tenon, for Vitis HLS.\n" + limit +
         "#include <ap_fixed.h>\n#include <ap_int.h>\n#include <hls_stream.h>\n\n#include "
         "<cassert>\n#include <cmath>\n#include <type_traits>\n\n";
}

std::string write_prototype(const Design& design) {
  std::vector<std::string> parameters;
  for (const Allocate& input : design.inputs) parameters.push_back(parameter(input, false, design));
  for (const Allocate& output : design.outputs)
    parameters.push_back(parameter(output, true, design));
  return function_head("void " + design.top, parameters);
}

std::string write_source(const Design& design) { return SourceWriter(design).text(); }

}  // namespace tenon::kernel::hls
