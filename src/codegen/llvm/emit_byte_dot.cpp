#include "codegen/llvm/emit_byte_dot.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace tenon::codegen {
namespace {

using llvm::Value;
using loops::ByteDot;
using Values = llvm::ArrayRef<Value*>;
namespace Intrinsic = llvm::Intrinsic;

// Eight sums of two products of a nibble and a signed byte fit 16 bits.
constexpr size_t kMostNibbleSteps = 8;

bool fits_signed(ByteDot::Range range) { return range != ByteDot::Unsigned; }
bool fits_unsigned(ByteDot::Range range) { return range >= ByteDot::Unsigned; }

// Works on one register of columns.
class ByteDotEmitter {
 public:
  ByteDotEmitter(Frame& frame, const ByteDot& dot, int columns)
      : ir_(frame.ir),
        target_(frame.target),
        dot_(dot),
        columns_(columns),
        bytes_(llvm::FixedVectorType::get(ir_.getInt8Ty(), 4 * columns)),
        halves_(llvm::FixedVectorType::get(ir_.getInt16Ty(), 2 * columns)),
        words_(llvm::FixedVectorType::get(ir_.getInt32Ty(), columns)) {}

  Value* add_row(Value* sums, Values rights, Values lefts) {
    if (is_x86() && !has_vnni() && target_.has("ssse3") && dot_.right == ByteDot::Nibble &&
        fits_signed(dot_.left) && rights.size() <= kMostNibbleSteps) {
      Value* pairs = llvm::Constant::getNullValue(halves_);
      for (const auto [right, left] : llvm::zip(rights, lefts)) {
        pairs = ir_.CreateAdd(pmaddubsw(right, splat(left)), pairs);
      }
      return add_pairs(sums, pairs);
    }
    for (const auto [right, left] : llvm::zip(rights, lefts)) {
      sums = is_x86() ? x86_step(sums, right, splat(left)) : neon_step(sums, right, splat(left));
    }
    return sums;
  }

  // smmla multiplies two columns by two rows, eight bytes deep.
  Value* add_two_rows(Value* sums, Values rights, Values upper, Values lower) {
    TENON_ASSERT(target_.has("i8mm") && rights.size() % 2 == 0);
    TENON_ASSERT(fits_signed(dot_.left) && fits_signed(dot_.right));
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
        parts[half] = neon_dot(Intrinsic::aarch64_neon_smmla, parts[half], columns, rows);
      }
    }
    return llvm::concatenateVectors(ir_, parts);
  }

 private:
  bool is_x86() const { return target_.architecture == Target::X86; }
  bool has_vnni() const {
    return target_.has("avx512vnni") || (target_.has("avxvnni") && columns_ <= 8);
  }
  Value* splat(Value* word) { return ir_.CreateVectorSplat(columns_, word); }

  Value* x86_step(Value* sums, Value* right, Value* left) {
    if (has_vnni()) {
      if (fits_unsigned(dot_.right) && fits_signed(dot_.left)) return vpdpbusd(sums, right, left);
      if (fits_unsigned(dot_.left) && fits_signed(dot_.right)) return vpdpbusd(sums, left, right);
      // Flipping the top bit reads a byte the other way, and is off by that bit's worth.
      Value* top = llvm::ConstantInt::get(words_, 0x80808080);
      Value* flipped = ir_.CreateXor(right, top);
      Value* zero = llvm::Constant::getNullValue(words_);
      return fits_signed(dot_.left)
                 ? ir_.CreateSub(vpdpbusd(sums, flipped, left), vpdpbusd(zero, top, left))
                 : ir_.CreateSub(vpdpbusd(sums, left, flipped), vpdpbusd(zero, left, top));
    }
    if (dot_.left == ByteDot::Symmetric && fits_signed(dot_.right) && target_.has("ssse3") &&
        columns_ <= 8) {
      // With the right's sign moved to the left, two products cannot saturate.
      Value* magnitude =
          ir_.CreateBinaryIntrinsic(Intrinsic::abs, as(bytes_, right), ir_.getFalse());
      Value* signed_left =
          x86({Intrinsic::x86_ssse3_psign_b_128, Intrinsic::x86_avx2_psign_b}, {left, right});
      return add_pairs(sums, pmaddubsw(magnitude, signed_left));
    }
    for (const bool is_odd : {false, true}) {
      sums = ir_.CreateAdd(
          sums, pmaddwd(widen(right, dot_.right, is_odd), widen(left, dot_.left, is_odd)));
    }
    return sums;
  }

  Value* neon_step(Value* sums, Value* right, Value* left) {
    const bool both_signed = fits_signed(dot_.left) && fits_signed(dot_.right);
    const bool both_unsigned = fits_unsigned(dot_.left) && fits_unsigned(dot_.right);
    if (target_.has("dotprod") && (both_signed || both_unsigned)) {
      return neon_dot(both_signed ? Intrinsic::aarch64_neon_sdot : Intrinsic::aarch64_neon_udot,
                      sums, right, left);
    }
    if (target_.has("i8mm") && !both_signed && !both_unsigned) {
      if (fits_unsigned(dot_.right)) std::swap(left, right);
      return neon_dot(Intrinsic::aarch64_neon_usdot, sums, left, right);
    }
    const auto add_neighbours =
        both_unsigned ? Intrinsic::aarch64_neon_uaddlp : Intrinsic::aarch64_neon_saddlp;
    for (const bool is_odd : {false, true}) {
      Value* products =
          ir_.CreateMul(widen(right, dot_.right, is_odd), widen(left, dot_.left, is_odd));
      sums =
          ir_.CreateAdd(sums, ir_.CreateIntrinsic(add_neighbours, {words_, halves_}, {products}));
    }
    return sums;
  }

  // Every other byte, in 16 bits.
  Value* widen(Value* x, ByteDot::Range range, bool is_odd) {
    x = is_odd ? as(halves_, x) : ir_.CreateShl(as(halves_, x), 8);
    return fits_unsigned(range) ? ir_.CreateLShr(x, 8) : ir_.CreateAShr(x, 8);
  }

  Value* add_pairs(Value* sums, Value* pairs) {
    return ir_.CreateAdd(sums, pmaddwd(pairs, llvm::ConstantInt::get(halves_, 1)));
  }
  Value* pmaddwd(Value* a, Value* b) {
    return x86({Intrinsic::x86_sse2_pmadd_wd, Intrinsic::x86_avx2_pmadd_wd,
                Intrinsic::x86_avx512_pmaddw_d_512},
               {a, b});
  }
  Value* pmaddubsw(Value* unsigned_bytes, Value* signed_bytes) {
    return x86({Intrinsic::x86_ssse3_pmadd_ub_sw_128, Intrinsic::x86_avx2_pmadd_ub_sw,
                Intrinsic::x86_avx512_pmaddubs_w_512},
               {unsigned_bytes, signed_bytes});
  }
  Value* vpdpbusd(Value* sums, Value* unsigned_bytes, Value* signed_bytes) {
    return x86({Intrinsic::x86_avx512_vpdpbusd_128, Intrinsic::x86_avx512_vpdpbusd_256,
                Intrinsic::x86_avx512_vpdpbusd_512},
               {sums, unsigned_bytes, signed_bytes});
  }

  // Calls the form for 128, 256 or 512 bits, with the arguments read as it wants them.
  Value* x86(llvm::ArrayRef<Intrinsic::ID> by_width, Values arguments) {
    const Intrinsic::ID id = by_width[std::countr_zero(columns_ / 4U)];
    const llvm::FunctionType* type = Intrinsic::getType(ir_.getContext(), id);
    llvm::SmallVector<Value*, 3> cast;
    for (const auto [x, wanted] : llvm::zip(arguments, type->params()))
      cast.push_back(as(wanted, x));
    return ir_.CreateIntrinsic(id, cast);
  }

  Value* neon_dot(Intrinsic::ID id, Value* sums, Value* a, Value* b) {
    return ir_.CreateIntrinsic(id, {words_, bytes_}, {sums, as(bytes_, a), as(bytes_, b)});
  }

  Value* as(llvm::Type* type, Value* x) { return ir_.CreateBitCast(x, type); }

  llvm::IRBuilder<>& ir_;
  const Target& target_;
  const ByteDot& dot_;
  int columns_;
  llvm::Type *bytes_, *halves_, *words_;
};

// AVX has wide registers before it has integer instructions for them.
int integer_register_columns(const Target& target) {
  return target.has("avx512bw") ? 16 : target.has("avx2") ? 8 : 4;
}

}  // namespace

Value* emit_byte_dot(Frame& frame, const ByteDot& dot, Values operands) {
  const size_t steps = (operands.size() - 1) / (dot.rows + 1);
  const Values lefts = operands.drop_front(1 + steps);
  const auto all_columns =
      static_cast<int>(llvm::cast<llvm::FixedVectorType>(operands[1]->getType())->getNumElements());
  const int columns = std::min(all_columns, integer_register_columns(frame.target));
  const auto part = [&](Value* x, int first, int count) {
    return frame.ir.CreateShuffleVector(x, llvm::createSequentialMask(first, count, 0));
  };

  ByteDotEmitter emitter(frame, dot, columns);
  llvm::SmallVector<Value*> results;
  for (int first = 0; first < all_columns; first += columns) {
    llvm::SmallVector<Value*> rights;
    for (Value* right : operands.slice(1, steps)) rights.push_back(part(right, first, columns));
    Value* sums = part(operands[0], first * dot.rows, columns * dot.rows);
    results.push_back(dot.rows == 1 ? emitter.add_row(sums, rights, lefts)
                                    : emitter.add_two_rows(sums, rights, lefts.take_front(steps),
                                                           lefts.drop_front(steps)));
  }
  return results.size() == 1 ? results[0] : llvm::concatenateVectors(frame.ir, results);
}

}  // namespace tenon::codegen
