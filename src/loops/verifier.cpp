#include "loops/verifier.h"

#include <algorithm>
#include <bit>

namespace tenon::loops {
namespace {

// A function's Stack buffers together. The deepest chain of calls has to stay under 64 KB.
constexpr int64_t kMaxStackBytes = 32 * 1024;

class Verifier {
 public:
  Verifier(const Function& function, const Program& program)
      : function_(function), program_(program), values_(function.value_types.size(), Undefined) {}

  void verify() {
    for (Type type : function_.value_types) verify_type(type);
    for (Type type : function_.variable_types) verify_type(type);
    verify_buffers();
    verify_index(function_.tiles, 1);
    require(!function_.always_inline || function_.tiles == 1, "an inline function has one tile");
    symbols_.push_back({kTile, 1});
    verify_block(function_.body);
  }

 private:
  enum State : uint8_t { Undefined, Visible, OutOfScope };

  struct BoundSymbol {
    Symbol symbol;
    int lanes;
  };

  void require(bool holds, std::string_view rule) const {
    if (holds) return;
    std::string place;
    if (current_ != nullptr && current_->result != kNoValue) {
      place = fmt::format(" at %{}", static_cast<uint32_t>(current_->result));
    } else if (current_ != nullptr && last_defined_ != kNoValue) {
      place = fmt::format(" after %{}", static_cast<uint32_t>(last_defined_));
    }
    TENON_BUG("invalid loops in @{}{}: {}", function_.name, place, rule);
  }

  void verify_lanes(int lanes) const {
    require(lanes > 0 && std::has_single_bit<unsigned>(lanes), "lane counts are powers of two");
  }

  void verify_type(Type type) const {
    verify_lanes(type.lanes);
    require(!type.element.is_complex(), "complex numbers are held as their parts");
  }

  void verify_buffers() {
    int64_t stack_bytes = 0;
    for (const Buffer& buffer : function_.buffers) {
      verify_type({buffer.element});
      for (const Dim& size : buffer.shape) verify_index(size, 1);
      if (buffer.storage == Buffer::Argument) {
        require(&buffer == &function_.buffers[arguments_] && buffer.index == arguments_,
                "the arguments come first, in order");
        ++arguments_;
      } else if (buffer.storage == Buffer::Stack) {
        const auto count = element_count(buffer.shape).constant();
        require(count && *count <= kMaxStackBytes, "a stack buffer has a small constant size");
        stack_bytes += *count * buffer.element.bytes();
      }
      has_scratch_ |= buffer.storage == Buffer::Scratch;
    }
    require(stack_bytes <= kMaxStackBytes, "the stack buffers are small");
  }

  // Scopes.

  bool is(State state, Value value) const {
    const auto number = static_cast<size_t>(value);
    return number < values_.size() && values_[number] == state;
  }

  void bind(Symbol symbol, int lanes) {
    require(symbol.kind == Symbol::Loop && symbol.index < function_.symbol_count,
            "a loop symbol is one of the function's");
    require(symbol > symbols_.back().symbol, "a symbol is numbered above those that enclose it");
    symbols_.push_back({symbol, lanes});
  }

  // With one lane, the index has to be the same in every lane.
  void verify_index(const Dim& index, int lanes) const {
    for (const Dim::Term& term : index.terms()) {
      for (const Atom* atom : term.monomial->atoms) {
        if (atom->kind == Atom::Variable) {
          verify_symbol(atom->symbol, lanes);
        } else {
          verify_index(atom->lhs, lanes);
          verify_index(atom->rhs, lanes);
        }
      }
    }
  }

  void verify_symbol(Symbol symbol, int lanes) const {
    if (symbol.kind == Symbol::Size) return;
    if (symbol == kLane) return require(lanes > 1, "only a vector has lanes");
    const auto bound = std::ranges::find(symbols_, symbol, &BoundSymbol::symbol);
    require(bound != symbols_.end(), "a symbol is used within its scope");
    require(bound->lanes == 1 || bound->lanes == lanes, "a vector index has its user's lanes");
  }

  void open_block(const Block& block) {
    const Instruction* owner = current_;
    for (const Instruction& instruction : block) verify_instruction(instruction);
    current_ = owner;
  }

  void close_block(const Block& block) {
    for (const Instruction& instruction : block) {
      if (instruction.as<BindIndex>() != nullptr) symbols_.pop_back();
      if (instruction.result == kNoValue) continue;
      values_[static_cast<size_t>(instruction.result)] = OutOfScope;
    }
  }

  void verify_block(const Block& block) {
    open_block(block);
    close_block(block);
  }

  void verify_instruction(const Instruction& instruction) {
    current_ = &instruction;
    const Value defined = instruction.result;
    require(defined == kNoValue || is(Undefined, defined), "a value is defined once");
    std::visit([this](const auto& kind) { this->verify_kind(kind); }, instruction.kind);
    if (defined == kNoValue) return;
    values_[static_cast<size_t>(defined)] = Visible;
    last_defined_ = defined;
  }

  // Pieces that several instructions share.

  Type operand(size_t number) const {
    const Value value = current_->operands[number];
    require(is(Visible, value), "a value is used within its scope");
    return function_.type(value);
  }
  Type result() const { return function_.type(current_->result); }

  void require_counts(size_t operands, size_t results, size_t regions = 0) const {
    require(current_->operands.size() == operands, "the number of operands is right");
    require((current_->result != kNoValue) == (results == 1), "the number of results is right");
    require(current_->regions.size() == regions, "the number of regions is right");
  }

  const Buffer& buffer(BufferId id) const {
    require(static_cast<size_t>(id) < function_.buffers.size(), "the buffer exists");
    return function_.buffer(id);
  }

  Type variable(Variable id) const {
    require(static_cast<size_t>(id) < function_.variable_types.size(), "the variable exists");
    return function_.type(id);
  }

  void verify_access(const Access& access, Type type) const {
    const Buffer& accessed = buffer(access.buffer);
    require(accessed.element == type.element, "an access has its buffer's element type");
    require(access.index.size() == accessed.shape.size(), "an index has its buffer's rank");
    for (const Dim& index : access.index) verify_index(index, type.lanes);
    verify_index(access.active, 1);
  }

  void require_condition() const {
    require(operand(0) == Type{kBool}, "a condition is a Bool scalar");
  }

  void verify_branches() {
    for (const Block& branch : current_->regions) verify_block(branch);
  }

  // The instructions.

  void verify_kind(const Constant& constant) const {
    require_counts(0, 1);
    require(constant.scalar.type == result().element, "a constant has its scalar's type");
  }

  void verify_kind(const Compute& compute) const {
    const int arity = info(compute.op).arity;
    require_counts(arity, 1);
    ElementType elements[3];
    for (int k = 0; k < arity; ++k) {
      require(operand(k).lanes == result().lanes, "operands have the result's lanes");
      elements[k] = operand(k).element;
    }
    require(is_well_typed(compute.op, std::span(elements).first(arity), result().element),
            "the operation takes these element types");
  }

  void verify_kind(const Shuffle& shuffle) const {
    const size_t count = std::clamp<size_t>(current_->operands.size(), 1, 2);
    require_counts(count, 1);
    int available = 0;
    for (size_t k = 0; k < count; ++k) {
      require(operand(k).element == result().element, "a shuffle keeps the element type");
      available += operand(k).lanes;
    }
    require(std::ssize(shuffle.lanes) == result().lanes &&
                std::ranges::all_of(shuffle.lanes, [&](int k) { return k >= 0 && k < available; }),
            "each lane of a shuffle comes from a lane of its operands");
  }

  void verify_kind(const Reinterpret&) const {
    require_counts(1, 1);
    const auto [from, to] = std::pair(operand(0), result());
    require(from.element.bits == 8 * from.element.bytes() &&
                to.element.bits == 8 * to.element.bytes() &&
                from.element.bits * int64_t{from.lanes} == to.element.bits * int64_t{to.lanes},
            "a reinterpretation keeps the number of bits, and has lanes of whole bytes");
  }

  void verify_kind(const WordDot& dot) const {
    require(dot.rows == 1 || dot.rows == 2, "a word_dot has one or two rows");
    const size_t rights =
        std::max<int64_t>(1, (std::ssize(current_->operands) - 1) / (dot.rows + 1));
    require_counts(1 + rights * (dot.rows + 1), 1);
    const bool has_bytes = std::max(dot.left, dot.right) < WordDot::Short;
    const bool has_halves = has_bytes && dot.rows == 1 && result().element == kI16;
    const int columns = result().lanes / (has_halves ? 2 : dot.rows);
    require(has_bytes || dot.left == dot.right, "a word_dot multiplies elements of one width");
    require(operand(0) == result() && columns >= 4 &&
                (has_halves || result().element == (dot.left == WordDot::BFloat ? kF32 : kI32)),
            "a word_dot sums at least four columns, in the type that its elements call for");
    for (size_t k = 1; k < current_->operands.size(); ++k) {
      require(operand(k) == Type{kI32, k <= rights ? columns : 1},
              "a word_dot takes vectors of words, and then single words");
    }
  }

  void verify_kind(const AnyLane&) const {
    require_counts(1, 1);
    require(operand(0).element == kBool && result() == Type{kBool}, "any_lane works on Bools");
  }

  void verify_kind(const IndexValue& value) const {
    require_counts(0, 1);
    require(result().element.is_integer(), "an index is an integer");
    verify_index(value.index, result().lanes);
  }

  void verify_kind(const BindIndex& binding) {
    require_counts(1, 0);
    require(operand(0).element.is_integer(), "an index is an integer");
    verify_index(binding.low, operand(0).lanes);
    verify_index(binding.high, operand(0).lanes);
    bind(binding.symbol, operand(0).lanes);
  }

  void verify_kind(const Load& load) const {
    require_counts(0, 1);
    verify_access(load.access, result());
  }

  void verify_kind(const Store& store) const {
    require_counts(1, 0);
    verify_access(store.access, operand(0));
  }

  void verify_kind(const Prefetch& prefetch) const {
    require_counts(0, 0);
    verify_access(prefetch.access, {buffer(prefetch.access.buffer).element});
  }

  void verify_kind(const Read& read) const {
    require_counts(0, 1);
    require(variable(read.variable) == result(), "a read has its variable's type");
  }

  void verify_kind(const Write& write) const {
    require_counts(1, 0);
    require(variable(write.variable) == operand(0), "a write has its variable's type");
  }

  void verify_kind(const CallMath&) const {
    require_counts(std::max<size_t>(current_->operands.size(), 1), 1);
    for (size_t k = 0; k < current_->operands.size(); ++k) {
      require(operand(k) == result() && result().element.is_float(),
              "a math function works on floats of one type");
    }
  }

  void verify_kind(const CallHost& call) const {
    using Argument = CallHost::Argument;
    require_counts(std::ranges::count(call.arguments, Argument::Number, &Argument::kind),
                   current_->result != kNoValue);
    const auto is_word = [](Type type) { return type.lanes == 1 && type.element.bits == 64; };
    require(current_->result == kNoValue || is_word(result()), "a host function gives one word");
    for (size_t k = 0; k < current_->operands.size(); ++k) {
      require(is_word(operand(k)), "a host function takes numbers of one word");
    }
    for (const Argument& argument : call.arguments) {
      if (argument.kind >= Argument::Tensor) buffer(argument.buffer);
    }
  }

  void open_loop(const For& loop) {
    require_counts(0, 0, 1);
    require(loop.unroll >= 1, "the unroll factor is positive");
    verify_index(loop.begin, 1);
    verify_index(loop.end, 1);
    bind(loop.symbol, 1);
    open_block(current_->regions[0]);
  }

  void close_loop() {
    close_block(current_->regions[0]);
    symbols_.pop_back();
  }

  void verify_kind(const For& loop) {
    open_loop(loop);
    close_loop();
  }

  void verify_kind(const TileProduct& product) {
    const auto& [steps, sums, left, right] = product;
    require(!sums.empty() && sums.size() == left.size() * right.size(),
            "a tile has sums for each pair of factors");
    const Type type = variable(sums[0]);
    for (const Variable sum : sums) require(variable(sum) == type, "a tile's sums have one type");
    open_loop(steps);
    for (const Access& scalar : left) verify_access(scalar, {buffer(scalar.buffer).element});
    for (const Access& vector : right)
      verify_access(vector, {buffer(vector.buffer).element, type.lanes});
    close_loop();
  }

  void verify_kind(const While&) {
    require_counts(1, 0, 2);
    open_block(current_->regions[0]);
    require_condition();
    verify_block(current_->regions[1]);
    close_block(current_->regions[0]);
  }

  void verify_kind(const If&) {
    require_counts(1, 0, 2);
    require_condition();
    verify_branches();
  }

  void verify_kind(const Guard& guard) {
    require_counts(0, 0, 2);
    for (const Dim& dim : guard.nonnegative) verify_index(dim, 1);
    verify_branches();
  }

  void verify_kind(const Check& check) const {
    require_counts(0, 0);
    verify_lanes(check.lanes);
    for (const Dim& dim : check.nonnegative) verify_index(dim, check.lanes);
    verify_index(check.active, 1);
  }

  void verify_kind(const Launch& launch) const {
    require_counts(0, 0);
    require(!has_scratch_, "a function that launches has no scratch");
    require(static_cast<size_t>(launch.callee) < program_.functions.size(), "the callee exists");
    const Function& callee = program_.function(launch.callee);
    require(&callee != &function_, "a function does not launch itself");
    require(std::ranges::count(callee.buffers, Buffer::Argument, &Buffer::storage) ==
                std::ssize(launch.buffers),
            "a launch passes a buffer for each argument");
    for (BufferId passed : launch.buffers) buffer(passed);
    for (BufferId named : launch.upcoming) buffer(named);
  }

  const Function& function_;
  const Program& program_;
  const Instruction* current_ = nullptr;
  Value last_defined_ = kNoValue;
  std::vector<State> values_;
  std::vector<BoundSymbol> symbols_;  // in scope, outermost first
  uint32_t arguments_ = 0;
  bool has_scratch_ = false;
};

}  // namespace

void verify(const Function& function, const Program& program) {
  Verifier(function, program).verify();
}

}  // namespace tenon::loops
