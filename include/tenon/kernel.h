// The kernel language: say what to compute, then say how, and get an ordinary module.
//
//   namespace tk = tenon::kernel;
//   tk::Tensor a = tk::placeholder({1024}, tk::Float(32), "a");
//   tk::Tensor b = tk::compute({1024}, [&](tk::Expr i) { return 2 * a(i); }, "b");
//   tk::Schedule s({a}, {b});
//   s[b].vectorize(b.axes()[0]);
//   std::string module = tk::build(s);  // for tenon_module_load_memory
//
// A mistake throws std::runtime_error, which cites the caller's file and line. Expressions, axes
// and tensors are cheap handles. docs/kernels.md is the manual.
#pragma once

#include <concepts>
#include <functional>
#include <map>
#include <optional>
#include <utility>

#include "tenon/compiler.h"

namespace tenon::kernel {
// What the handles point to, which the library keeps to itself.
struct Node;
struct TensorState;
struct ScheduleState;
}  // namespace tenon::kernel

#pragma GCC visibility push(default)

namespace tenon::kernel {

// A place in the user's code. As a default argument, it is the call's.
struct Where {
  Where(const char* file = __builtin_FILE(), int line = __builtin_LINE())
      : file(file), line(line) {}
  std::string file;
  int line;
};

// Types

// What a store does with a value that is too large, and with one that is too fine.
enum class OverflowMode : uint8_t { Wrap, Saturate };
enum class RoundingMode : uint8_t { Truncate /* down */, Nearest /* ties up */, Even, Zero };

struct Type {
  enum Kind : uint8_t { Signed, Unsigned, Boolean, Floating, BrainFloating };
  using Fields = std::vector<std::pair<std::string, Type>>;

  Kind kind = Floating;
  int bits = 32;
  int fraction = 0;  // how many of the bits are after the binary point
  OverflowMode overflow = OverflowMode::Wrap;
  RoundingMode rounding = RoundingMode::Truncate;
  std::shared_ptr<const Fields> fields;  // of a struct, which is Unsigned; the first is lowest

  bool is_float() const { return kind >= Floating; }
  bool is_signed() const { return kind == Signed; }
  bool is_bool() const { return kind == Boolean; }
  int integer_bits() const { return bits - fraction; }
  bool operator==(const Type& other) const;
};

inline constexpr int kWidestType = 2047;

Type Int(int bits, OverflowMode = {}, RoundingMode = {}, const Where& = {});
Type UInt(int bits, OverflowMode = {}, RoundingMode = {}, const Where& = {});
Type Fixed(int bits, int fraction, OverflowMode = {}, RoundingMode = {}, const Where& = {});
Type UFixed(int bits, int fraction, OverflowMode = {}, RoundingMode = {}, const Where& = {});
Type Float(int bits, const Where& = {});
Type BFloat16();
Type Bool();
Type Struct(Type::Fields fields, const Where& = {});

std::string to_string(const Type& type);  // as Python writes it

// Expressions

class Expr {
 public:
  // An integer has the narrowest type that holds it. A float takes the type of what it meets.
  template <std::integral Integer>
  Expr(Integer value) : Expr(integer(static_cast<uint64_t>(value), value < Integer{})) {}
  Expr(bool value);
  Expr(double value);
  explicit Expr(std::shared_ptr<const Node> node) : node_(std::move(node)) {}

  const Type& dtype() const;
  std::optional<int64_t> constant() const;  // if it is a known integer

  const Node* get() const { return node_.get(); }
  const Node* operator->() const { return get(); }

 private:
  static Expr integer(uint64_t bits, bool is_negative);
  friend struct Node;
  std::shared_ptr<const Node> node_;
};
using Exprs = std::vector<Expr>;

std::string to_string(const Expr& x);

// A loop: an axis of a tensor or of a reduction, a for_, or what a split or a fuse makes of those.
struct Axis : Expr {
  uint32_t id;
  Exprs bounds;  // those that are read from data

  std::string name() const;
};

// A size that is not known until the call. It is never negative.
Expr var(const std::string& name, const Type& dtype = Int(32), const Where& = {});

// On integers and fixed point these are exact, and widen to stay so. `/` rounds toward zero, at the
// dividend's precision; floor_div and `%` round down. x / 0 is 0, and x % 0 is x.
Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr floor_div(const Expr& a, const Expr& b);
Expr operator-(const Expr& x);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator~(const Expr& x);
Expr operator<<(const Expr& x, const Expr& amount);
Expr operator>>(const Expr& x, const Expr& amount);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator&&(const Expr& a, const Expr& b);  // evaluates both, as does ||
Expr operator||(const Expr& a, const Expr& b);
Expr operator!(const Expr& x);

Expr minimum(const Expr& a, const Expr& b);
Expr maximum(const Expr& a, const Expr& b);
Expr clamp(const Expr& x, const Expr& low, const Expr& high);
Expr abs(const Expr& x);
Expr popcount(const Expr& x);
// Only the side that is chosen reads memory or calls the host.
Expr select(const Expr& condition, const Expr& then, const Expr& otherwise);
// As a store would.
Expr cast(const Type& dtype, const Expr& x);
// The same bits, as a type of the same width.
Expr reinterpret(const Type& dtype, const Expr& x);

// exp, expm1, log, log1p, logistic, tanh, erf, sin, cos, tan, atan2, power, sqrt, rsqrt, cbrt,
// floor, ceil, round_even, round_away or copy_sign.
Expr math(const std::string& name, const Exprs& operands);
inline Expr exp(const Expr& x) { return math("exp", {x}); }
inline Expr log(const Expr& x) { return math("log", {x}); }
inline Expr sqrt(const Expr& x) { return math("sqrt", {x}); }
inline Expr tanh(const Expr& x) { return math("tanh", {x}); }

// `count` bits from bit `low` up, as an unsigned integer; and x with those bits replaced.
Expr bits(const Expr& x, const Expr& low, int count = 1);
Expr with_bits(const Expr& x, const Expr& low, int count, const Expr& value);
Expr field(const Expr& x, const std::string& name);
Expr make_struct(const Type& dtype, const Exprs& fields);

// Reductions

Axis reduce_axis(const Expr& extent, const std::string& name = "k", const Where& = {});
Axis reduce_axis(const Expr& begin, const Expr& end, const std::string& name, const Where& = {});

// Without a `dtype`, a sum of integers or fixed point is wide enough to be exact.
Expr sum(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& where = {},
         const std::optional<Type>& dtype = {}, const Where& = {});
Expr min(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& where = {},
         const Where& = {});
Expr max(const Expr& x, const std::vector<Axis>& axes, const std::optional<Expr>& where = {},
         const Where& = {});

// The least and the greatest value of a type; for floats, the infinities.
Expr min_value(const Type& dtype);
Expr max_value(const Type& dtype);

// A reduction of the user's, of one value or several. Each total has its value's type.
struct Reducer {
  std::function<Exprs(const Exprs& totals, const Exprs& values)> combine;
  Exprs identity;
  bool is_commutative = true;  // and associative; otherwise schedules must keep its order
};
Exprs reduce(const Reducer& reducer, const Exprs& values, const std::vector<Axis>& axes,
             const std::optional<Expr>& where = {}, const Where& = {});

// Tensors

class Tensor {
 public:
  explicit Tensor(std::shared_ptr<TensorState> state) : state_(std::move(state)) {}

  const std::string& name() const;
  const Type& dtype() const;
  Exprs shape() const;
  std::vector<Axis> axes() const;
  std::vector<Axis> reduce_axes() const;  // of the reduction that a schedule can reach

  // An index that is out of bounds is an error: when the tensor that reads it is defined, if that
  // is certain, and otherwise when the kernel is called.
  Expr at(const Exprs& index, const Where& = {}) const;
  struct Position {
    template <std::convertible_to<Expr> T>
    Position(const T& value, Where where = {}) : value(value), where(std::move(where)) {}
    Expr value;
    Where where;
  };
  Expr operator()(const Where& where = {}) const { return at({}, where); }
  template <typename... Rest>
  Expr operator()(const Position& first, const Rest&... rest) const {
    return at({first.value, rest...}, first.where);
  }

  TensorState& state() const { return *state_; }

 private:
  std::shared_ptr<TensorState> state_;
};

Tensor placeholder(const Exprs& shape, const Type& dtype = Float(32),
                   const std::string& name = "placeholder", const Where& = {});
// A table that is part of the kernel, from its elements in row-major order, which are literals.
Tensor constant(const std::vector<int64_t>& shape, const Exprs& elements, const Type& dtype,
                const std::string& name = "constant", const Where& = {});

struct ComputeOptions {
  std::string name = "compute";
  std::vector<Type> dtypes;             // by default, those of the expressions
  std::vector<std::string> axis_names;  // by default i, j, k...
};
// One tensor for each expression. They are one stage, and share their loops.
std::vector<Tensor> compute_several(const Exprs& shape,
                                    const std::function<Exprs(const Exprs& index)>& element,
                                    const ComputeOptions& options = {}, const Where& = {});

namespace detail {
// Calls a function of one Expr for each axis, or of all of them at once.
Exprs require_rank(const Exprs& index, size_t rank);
template <typename Function, size_t... Positions>
auto spread(const Function& function, const Exprs& index, std::index_sequence<Positions...> = {}) {
  if constexpr (std::invocable<Function, decltype(index[Positions])...>) {
    [[maybe_unused]] const Exprs checked = require_rank(index, sizeof...(Positions));
    return function(checked[Positions]...);
  } else if constexpr (sizeof...(Positions) < 8) {
    return spread(function, index, std::make_index_sequence<sizeof...(Positions) + 1>());
  } else {
    return function(index);
  }
}
}  // namespace detail

template <typename Function>
Tensor compute(const Exprs& shape, const Function& element, const std::string& name = "compute",
               const std::optional<Type>& dtype = {}, const Where& where = {}) {
  const auto one = [&](const Exprs& index) { return Exprs{detail::spread(element, index)}; };
  return compute_several(shape, one, {name, dtype ? std::vector{*dtype} : std::vector<Type>(), {}},
                         where)[0];
}

// Joins `factor` neighbours along an axis into one unsigned integer, the first lowest; and back.
Tensor pack(const Tensor& x, int factor, int axis = 0, const std::string& name = "",
            const Where& = {});
Tensor unpack(const Tensor& x, int factor, int axis = 0, const std::optional<Type>& dtype = {},
              const std::string& name = "", const Where& = {});

// Host functions

// A number, a string, or a whole tensor.
struct Argument {
  template <std::convertible_to<Expr> T>
  Argument(const T& number) : value(number) {}
  Argument(const std::string& text);
  Argument(const char* text) : Argument(std::string(text)) {}
  Argument(const Tensor& tensor);
  Expr value;
};

// What a registered function returns. It is called once for each element.
Expr call(const std::string& function, const std::vector<Argument>& arguments,
          const Type& dtype = Int(32), const Where& = {});
// A tensor that a registered function fills. It gets the arguments, and then the tensor.
Tensor external(const Exprs& shape, const Type& dtype, const std::string& function,
                const std::vector<Argument>& arguments, const std::string& name = "",
                const Where& = {});
// Prints a line each time that it is evaluated, and is its last argument.
Expr trace(const std::vector<Argument>& arguments, const Where& = {});

// Imperative stages

// Statements go to the innermost open scope of this thread. One that is outside any scope is a
// stage of its own. An expression is a formula: it reads memory wherever it is used.
class Scope {
 public:
  static Scope stage(const std::string& name, const Where& = {});
  static Scope for_(const Expr& begin, const Expr& end, int64_t step = 1,
                    const std::string& name = "i", const Where& = {});
  static Scope while_(const Expr& condition, const Where& = {});
  static Scope if_(const Expr& condition, const Where& = {});
  static Scope elif_(const Expr& condition, const Where& = {});
  static Scope else_(const Where& = {});
  // The body of a sub-function, which return_ leaves. Its result is 0 if it returns none.
  static Scope function(const std::string& name, const std::optional<Type>& dtype,
                        const Where& = {});

  Scope(Scope&& other) noexcept;
  ~Scope() { abandon(); }
  void close();
  void abandon() const;  // drops the statements, unless it was closed

  const Axis& axis() const { return axis_.value(); }             // of a for_
  const std::optional<Expr>& result() const { return result_; }  // of a function, once closed

 private:
  explicit Scope(uint64_t id) : id_(id) {}
  static Scope branch(const std::optional<Expr>& condition, bool continues, const Where& where);

  uint64_t id_;
  std::function<void()> after_closing_;
  std::optional<Axis> axis_;
  std::optional<Expr> result_;
};

// `place` is an element, or bits or a field of one. The tensor's handle then names the new
// contents.
void store(const Expr& place, const Expr& value, const Where& = {});
void evaluate(const Expr& x, const Where& = {});  // for its calls
void break_(const Where& = {});
void return_(const std::optional<Expr>& value = {}, const Where& = {});

// A tensor of rank 0.
Tensor scalar(const Expr& initial, const std::string& name = "scalar",
              const std::optional<Type>& dtype = {}, const Where& = {});
// Replaces each element in turn, in row-major order.
void update(const Tensor& tensor, const std::function<Expr(const Exprs& index)>& element,
            const std::string& name = "", const Where& = {});

template <std::invocable Body>
void within(Scope scope, const Body& body) {
  body();
  scope.close();
}
template <std::invocable<Expr> Body>
Axis for_(const Expr& begin, const Expr& end, const Body& body, const std::string& name = "i",
          const Where& where = {}) {
  Scope scope = Scope::for_(begin, end, 1, name, where);
  body(scope.axis());
  scope.close();
  return scope.axis();
}

// Schedules

// What a split does when the factor does not divide the extent.
enum class Tail : uint8_t {
  Guard,    // cuts the last inner loop short
  Peel,     // does that in a copy of its own, after the whole ones
  Overlap,  // moves the last one back, and so computes some elements twice
};

enum class Partition : uint8_t { Complete, Block, Cyclic };

// A tensor of a schedule, or its stage: by handle, or by the name that the schedule prints.
struct Ref {
  Ref(const Tensor& tensor) : tensor(tensor) {}
  Ref(std::string name) : name(std::move(name)) {}
  Ref(const char* name) : name(name) {}
  std::optional<Tensor> tensor;
  std::string name;
};

// A step that is refused changes nothing.
class Stage {
 public:
  Stage(std::shared_ptr<ScheduleState> schedule, std::string name)
      : schedule_(std::move(schedule)), name_(std::move(name)) {}

  const std::string& name() const { return name_; }
  std::vector<Axis> loops() const;  // as they are now, outermost first
  Axis loop(const std::string& name, const Where& = {}) const;

  using Pair = std::pair<Axis, Axis>;  // outer and inner
  Pair split(const Axis& axis, int64_t factor, Tail = {}, const Where& = {});
  Pair split_into(const Axis& axis, int64_t parts, Tail = {}, const Where& = {});
  // x_outer, y_outer, x_inner, y_inner
  std::vector<Axis> tile(const Axis& x, const Axis& y, int64_t x_factor, int64_t y_factor,
                         Tail = {}, const Where& = {});
  Axis fuse(const std::vector<Axis>& axes, const Where& = {});
  void reorder(const std::vector<Axis>& axes, const Where& = {});

  void vectorize(const Axis& axis, const Where& = {});
  void unroll(const Axis& axis, int64_t factor = 0 /* wholly */, const Where& = {});
  void parallel(const Axis& axis, const Where& = {});
  void pipeline(const Axis& axis, int64_t initiation_interval = 1, const Where& = {});
  void prefetch(const Ref& tensor, const Axis& axis, int64_t distance = 1, const Where& = {});

  void compute_at(const Stage& consumer, const Axis& axis, const Where& = {});
  void compute_root(const Where& = {});
  void compute_inline(const Where& = {});
  // Keeps values across the loops between here and compute_at, and computes only the new ones.
  void store_at(const Stage& consumer, const Axis& axis, const Where& = {});
  void store_root(const Where& = {});
  // Stores [axis / width, the other axes..., axis % width].
  void store_in_panels(int axis, int64_t width, const Where& = {});

 private:
  std::shared_ptr<ScheduleState> schedule_;
  std::string name_;
};

// A copy is a schedule of its own.
class Schedule {
 public:
  // An input is a placeholder, or a var that no placeholder's shape gives.
  Schedule(const std::vector<Argument>& inputs, const std::vector<Tensor>& outputs,
           const Where& = {});
  Schedule(const Schedule& other);
  Schedule& operator=(Schedule other);

  Stage stage(const Ref& tensor, const Where& = {}) const;
  struct Key {
    template <std::convertible_to<Ref> T>
    Key(const T& tensor, Where where = {}) : tensor(tensor), where(std::move(where)) {}
    Ref tensor;
    Where where;
  };
  Stage operator[](const Key& key) const { return stage(key.tensor, key.where); }
  std::vector<std::string> stages() const;

  // Each of these adds a stage, at the root, and returns its first tensor.
  Tensor cache_read(const Ref& tensor, const std::vector<Ref>& readers, const Where& = {});
  Tensor cache_write(const Ref& tensor, const Where& = {});
  // Partial totals, with one more axis, at `position`.
  Tensor rfactor(const Ref& tensor, const Axis& axis, int position = 0, const Where& = {});

  // A buffer that keeps what the consumer's next iterations of `axis` read again.
  Tensor reuse_at(const Ref& tensor, const Ref& consumer, const Axis& axis,
                  const std::string& name = "", const Where& = {});
  // A buffer for what one iteration of `axis` writes, which is copied out at its end.
  Tensor buffer_at(const Ref& tensor, const Axis& axis, const Where& = {});
  // `dimension` counts from 1, and 0 means all.
  void partition(const Ref& tensor, Partition kind = {}, int dimension = 0, int64_t factor = 0,
                 const Where& = {});
  // Makes a tensor a FIFO. It has one reader, so naming that is only a check.
  void stream(const Ref& tensor, int64_t depth = 2, const std::vector<Ref>& reader = {},
              const Where& = {});

  // These do change results: the tensors get the type, and what reads them is typed anew.
  void quantize(const std::vector<Ref>& tensors, const Type& dtype, const Where& = {});
  void downsize(const std::vector<Ref>& tensors, const Type& dtype, const Where& = {});

  // The steps so far, as text that `replay` takes. Either all of them apply, or none does.
  std::string steps() const;
  void replay(const std::string& steps, const Where& = {});

  std::vector<Type> port_types() const;  // of the input tensors, and then of the outputs

  ScheduleState& state() const { return *state_; }

 private:
  std::shared_ptr<ScheduleState> state_;
};

std::string to_string(const Schedule& schedule);  // the loop nest

// Building

struct BuildOptions {
  std::string name = "main";
  bool chooses_schedule = true;  // if the schedule has no steps but quantize and downsize
  // Adds a result for each input: how often each element was read. Loops then run in turn.
  bool counts_reads = false;
};

// For CompileOptions::call_targets: a custom call of `options.name` becomes this kernel.
CallTarget as_call_target(const Schedule& schedule, const BuildOptions& options = {});

// The bytes of a .tenon file, or the text of an earlier stage.
std::string build(const Schedule& schedule, const BuildOptions& = {}, const CompileOptions& = {},
                  Artifact = Artifact::Module);
LinkedModule build_object(const Schedule& schedule, const std::string& name,
                          const BuildOptions& = {}, const CompileOptions& = {});

using Sizes = std::map<std::string, int64_t>;  // of vars, by name

// What `build` would choose.
Schedule auto_schedule(const Schedule& schedule, const std::string& target = "host");

struct TuneOptions {
  double seconds = 60;
  Sizes sizes;
  int threads = 0;
  uint64_t seed = 0;
  // Is told after each trial. What it throws ends the search.
  std::function<void(double elapsed_seconds, int trials, double best_seconds)> progress;
};
// The fastest schedule that it could measure on this machine. It drops the schedule's own loop
// steps.
Schedule tune(const Schedule& schedule, const TuneOptions& = {}, const Where& = {});

// A tensor's values on some inputs, and how far quantize and downsize move them.
struct TensorRange {
  std::string name;
  Type dtype;
  double low, high;  // without those steps
  int integer_bits;  // that hold them, with any sign
  double largest_error, rms_error;
};
struct Sample {
  std::vector<int64_t> shape;
  std::vector<double> elements;
};
std::vector<TensorRange> measure_ranges(const Schedule& schedule, const std::vector<Sample>& inputs,
                                        const Where& = {});

// Vitis HLS. `files` has NAME.cpp, NAME.h, NAME_test.cpp, NAME.tcl and NAME_report.txt.
struct HlsOptions {
  std::string name = "kernel";
  Sizes sizes;
  std::string part = "xcu250-figd2104-2L-e";
  double clock_ns = 10;
};
struct HlsReport {
  struct Buffer {
    std::string name, kind;
    int64_t bits;
  };
  struct Input {
    std::string name;
    int64_t elements;
    std::optional<int64_t> reads;  // at most; nothing if data decide how long a loop runs
  };
  struct Loop {
    std::string name;
    int64_t requested_interval, estimated_interval;
    std::string limit;  // what keeps the estimate above 1
  };
  std::vector<Buffer> buffers;
  std::vector<Input> inputs;
  std::vector<Loop> loops;
};
struct HlsProject {
  std::string name;                // of the function, made an identifier
  std::vector<std::string> ports;  // its parameters: the input tensors, and then the outputs
  std::string source;              // NAME.cpp, which includes no other of the files
  std::map<std::string, std::string> files;
  HlsReport report;
};
HlsProject emit_hls(const Schedule& schedule, const HlsOptions& = {}, const Where& = {});
std::string to_string(const HlsReport& report);

}  // namespace tenon::kernel

#pragma GCC visibility pop
