#include "codegen/llvm/emit_word_dot.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace tenon::codegen {
namespace {

using llvm::Value;
using loops::WordDot;
using Values = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

struct DotIntrinsics {
  std::string_view name;
  std::array<Intrinsic::ID, 3> by_width;  // for 128, 256 and 512 bits
};

constexpr DotIntrinsics kDotIntrinsics[] = {
    {"vpdpbusd",
     {Intrinsic::x86_avx512_vpdpbusd_128, Intrinsic::x86_avx512_vpdpbusd_256,
      Intrinsic::x86_avx512_vpdpbusd_512}},
    {"vpdpwssd",
     {Intrinsic::x86_avx512_vpdpwssd_128, Intrinsic::x86_avx512_vpdpwssd_256,
      Intrinsic::x86_avx512_vpdpwssd_512}},
    {"vdpbf16ps",
     {Intrinsic::x86_avx512bf16_dpbf16ps_128, Intrinsic::x86_avx512bf16_dpbf16ps_256,
      Intrinsic::x86_avx512bf16_dpbf16ps_512}},
    {"pmaddubsw",
     {Intrinsic::x86_ssse3_pmadd_ub_sw_128, Intrinsic::x86_avx2_pmadd_ub_sw,
      Intrinsic::x86_avx512_pmaddubs_w_512}},
    {"pmaddwd",
     {Intrinsic::x86_sse2_pmadd_wd, Intrinsic::x86_avx2_pmadd_wd,
      Intrinsic::x86_avx512_pmaddw_d_512}},
    {"psignb", {Intrinsic::x86_ssse3_psign_b_128, Intrinsic::x86_avx2_psign_b}},
    {"smmla", {Intrinsic::aarch64_neon_smmla}},
    {"ummla", {Intrinsic::aarch64_neon_ummla}},
    {"bfmmla", {Intrinsic::aarch64_neon_bfmmla}},
    {"sdot", {Intrinsic::aarch64_neon_sdot}},
    {"udot", {Intrinsic::aarch64_neon_udot}},
    {"usdot", {Intrinsic::aarch64_neon_usdot}},
    {"bfdot", {Intrinsic::aarch64_neon_bfdot}},
};

bool fits(WordDot::Range range, ElementType element) {
  switch (range) {
    case WordDot::Signed:
    case WordDot::Paired:
    case WordDot::Symmetric: return element == kI8;
    case WordDot::Unsigned: return element == kU8;
    case WordDot::Nibble: return element == kI8 || element == kU8;
    case WordDot::Short: return element == kI16;
    case WordDot::BFloat: return element == kBF16;
  }
  return false;
}

// Works on one register of columns.
class WordDotEmitter {
 public:
  WordDotEmitter(Frame& frame, const WordDot& dot, ElementType sum, int columns)
      : frame_(frame),
        ir_(frame.ir),
        target_(frame.target),
        dot_(dot),
        sum_(sum),
        columns_(columns),
        halves_(frame.type({kI16, 2 * columns})),
        words_(frame.type({kI32, columns})) {}

  Value* add_row(Value* sums, Values rights, Values lefts) {
    for (const auto [right, word] : llvm::zip(rights, lefts)) {
      Value* left = ir_.CreateVectorSplat(columns_, word);
      Value* added = try_instruction(sums, right, left);
      sums = added ? added : add_bytes(sums, right, left);
    }
    return sums;
  }

  Value* add_two_rows(Value* sums, Values rights, Values upper, Values lower) {
    TENON_ASSERT(rights.size() % 2 == 0);
    std::array<Value*, 2> parts = {ir_.CreateShuffleVector(sums, {0, 1, 2, 3}),
                                   ir_.CreateShuffleVector(sums, {4, 5, 6, 7})};
    for (size_t k = 0; k < rights.size(); k += 2) {
      Value* rows = llvm::PoisonValue::get(words_);
      for (const auto [lane, word] :
           llvm::enumerate(std::array{upper[k], upper[k + 1], lower[k], lower[k + 1]})) {
        rows = ir_.CreateInsertElement(rows, word, lane);
      }
      for (int half = 0; half < 2; ++half) {
        const int c = 2 * half;
        Value* columns =
            ir_.CreateShuffleVector(rights[k], rights[k + 1], {c, c + 4, c + 1, c + 5});
        parts[half] = try_instruction(parts[half], columns, rows);
        TENON_ASSERT(parts[half] != nullptr);
      }
    }
    return llvm::concatenateVectors(ir_, parts);
  }

 private:
  // Null if none takes these elements as they are.
  Value* try_instruction(Value* sums, Value* right, Value* left) {
    for (const DotInstruction& instruction : target_.dots) {
      if (instruction.sum != sum_ || instruction.rows != dot_.rows) continue;
      if (fits(dot_.right, instruction.first) && fits(dot_.left, instruction.second))
        return add(instruction, sums, right, left);
      if (fits(dot_.left, instruction.first) && fits(dot_.right, instruction.second))
        return add(instruction, sums, left, right);
    }
    return nullptr;
  }

  Value* add(const DotInstruction& instruction, Value* sums, Value* a, Value* b) {
    if (!instruction.accumulates) return ir_.CreateAdd(sums, call(instruction.name, {a, b}));
    llvm::Type* factors = frame_.type({instruction.first, columns_ * instruction.interleave()});
    if (instruction.first == kBF16)
      factors = llvm::FixedVectorType::get(ir_.getBFloatTy(), 2 * columns_);
    return call(instruction.name, {sums, as(factors, a), as(factors, b)});
  }

  Value* add_bytes(Value* sums, Value* right, Value* left) {
    TENON_ASSERT(sum_ == kI32 && dot_.left < WordDot::Short);
    const DotInstruction* of_shorts = target_.find_dot(kI16, kI16, kI32);
    const auto add_pairs = [&](Value* unsigned_bytes, Value* signed_bytes) {
      return add(*of_shorts, sums, call("pmaddubsw", {unsigned_bytes, signed_bytes}),
                 llvm::ConstantInt::get(halves_, 1));
    };
    const bool has_pairs = target_.find_dot(kU8, kI8, kI16) != nullptr;
    if (has_pairs && dot_.left == WordDot::Unsigned && dot_.right == WordDot::Paired)
      return add_pairs(left, right);
    if (has_pairs && dot_.left == WordDot::Symmetric && fits(dot_.right, kI8) && columns_ <= 8) {
      // With the right's sign moved to the left, two products cannot saturate.
      return add_pairs(
          ir_.CreateBinaryIntrinsic(Intrinsic::abs, as(frame_.type({kI8, 4 * columns_}), right),
                                    ir_.getFalse()),
          call("psignb", {left, right}));
    }
    for (const bool is_odd : {false, true}) {
      Value *a = widen(right, dot_.right, is_odd), *b = widen(left, dot_.left, is_odd);
      sums = of_shorts ? add(*of_shorts, sums, a, b) : add_neighbours(sums, ir_.CreateMul(a, b));
    }
    return sums;
  }

  // Every other byte, in 16 bits.
  Value* widen(Value* x, WordDot::Range range, bool is_odd) {
    x = is_odd ? as(halves_, x) : ir_.CreateShl(as(halves_, x), 8);
    return fits(range, kU8) ? ir_.CreateLShr(x, 8) : ir_.CreateAShr(x, 8);
  }

  Value* add_neighbours(Value* sums, Value* products) {
    const auto id = fits(dot_.left, kU8) && fits(dot_.right, kU8) ? Intrinsic::aarch64_neon_uaddlp
                                                                  : Intrinsic::aarch64_neon_saddlp;
    return ir_.CreateAdd(sums, ir_.CreateIntrinsic(id, {words_, halves_}, {products}));
  }

  // Calls the form for this width of register, with the arguments read as it wants them.
  Value* call(std::string_view name, Values arguments) {
    const Intrinsic::ID id = std::ranges::find(kDotIntrinsics, name, &DotIntrinsics::name)
                                 ->by_width[std::countr_zero(columns_ / 4U)];
    if (Intrinsic::isOverloaded(id))
      return ir_.CreateIntrinsic(arguments[0]->getType(), id, arguments);
    const llvm::FunctionType* type = Intrinsic::getType(ir_.getContext(), id);
    llvm::SmallVector<Value*, 3> cast;
    for (const auto [x, wanted] : llvm::zip(arguments, type->params()))
      cast.push_back(as(wanted, x));
    return ir_.CreateIntrinsic(id, cast);
  }

  Value* as(llvm::Type* type, Value* x) { return ir_.CreateBitCast(x, type); }

  Frame& frame_;
  llvm::IRBuilder<>& ir_;
  const Target& target_;
  const WordDot& dot_;
  ElementType sum_;
  int columns_;
  llvm::Type *halves_, *words_;
};

int lanes_of(const Value* x) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(x->getType())->getNumElements());
}

}  // namespace

Value* emit_word_dot(Frame& frame, const WordDot& dot, Values operands) {
  const size_t steps = (operands.size() - 1) / (dot.rows + 1);
  const Values lefts = operands.drop_front(1 + steps);
  const int all_columns = lanes_of(operands[1]),
            sums_of_column = lanes_of(operands[0]) / all_columns;
  const int columns = std::min(all_columns, frame.target.integer_vector_bytes() / 4);
  const auto part = [&](Value* x, int first, int count) {
    return frame.ir.CreateShuffleVector(x, llvm::createSequentialMask(first, count, 0));
  };
  const ElementType sum = dot.left == WordDot::BFloat ? kF32
                          : sums_of_column > dot.rows ? kI16
                                                      : kI32;

  WordDotEmitter emitter(frame, dot, sum, columns);
  llvm::SmallVector<Value*> results;
  for (int first = 0; first < all_columns; first += columns) {
    llvm::SmallVector<Value*> rights;
    for (Value* right : operands.slice(1, steps)) rights.push_back(part(right, first, columns));
    Value* sums = part(operands[0], first * sums_of_column, columns * sums_of_column);
    results.push_back(dot.rows == 1 ? emitter.add_row(sums, rights, lefts)
                                    : emitter.add_two_rows(sums, rights, lefts.take_front(steps),
                                                           lefts.drop_front(steps)));
  }
  return results.size() == 1 ? results[0] : llvm::concatenateVectors(frame.ir, results);
}

}  // namespace tenon::codegen
