#include "codegen/llvm/emit_lookup.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsX86.h>

namespace tenon::codegen {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

constexpr int kHalfTable = kLookupTableBytes / 2;
// One pshufb reaches this far, however wide its register is.
constexpr int kShuffledBytes = 16;
// Of a register with AVX-512, and of the four that one tbl reads.
constexpr int kQuarterTable = 64;
constexpr int kFewestLookups = 8;

int length_of(const Value* vector) {
  return static_cast<int>(llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements());
}

class LookupEmitter {
 public:
  LookupEmitter(Frame& frame, TablePart table)
      : ir_(frame.ir), target_(frame.target), table_(table) {}

  Value* emit(Value* indices) {
    const bool permutes = target_.has("avx512vbmi");
    const int lanes = length_of(indices), step = permutes ? kQuarterTable : kShuffledBytes;
    llvm::SmallVector<Value*> found;
    for (int first = 0; first < lanes; first += step) {
      Value* some = take(indices, first, step);
      found.push_back(permutes                              ? with_vpermi2b(some)
                      : target_.architecture == Target::X86 ? with_pshufb(some)
                                                            : with_tbl(some));
    }
    return take(found.size() == 1 ? found[0] : llvm::concatenateVectors(ir_, found), 0, lanes);
  }

 private:
  // Past its end, the vector repeats.
  Value* take(Value* vector, int first, int count) {
    llvm::SmallVector<int, kQuarterTable> picks(count);
    for (int k = 0; k < count; ++k) picks[k] = (first + k) % length_of(vector);
    return ir_.CreateShuffleVector(vector, picks);
  }

  // Blends look at the top bit of each byte, which shifting pairs of bytes sets just as well.
  Value* by_bit(Value* indices, int bit, Value* if_clear, Value* if_set) {
    llvm::Type* pairs = llvm::FixedVectorType::get(ir_.getInt16Ty(), length_of(indices) / 2);
    Value* shifted = ir_.CreateShl(ir_.CreateBitCast(indices, pairs), 7 - bit);
    Value* is_set = ir_.CreateIsNeg(ir_.CreateBitCast(shifted, indices->getType()));
    return ir_.CreateSelect(is_set, if_set, if_clear);
  }

  Value* with_vpermi2b(Value* indices) {
    const auto half = [&](int first) {
      return ir_.CreateIntrinsic(
          Intrinsic::x86_avx512_vpermi2var_qi_512, {},
          {table_(first, kQuarterTable), indices, table_(first + kQuarterTable, kQuarterTable)});
    };
    Value* low = half(0);
    return by_bit(indices, 7, low, half(kHalfTable));
  }

  // Each 16 bytes of the table are shuffled by the indices' low bits, and the high bits choose
  // among the results. The top one needs no blend, since pshufb gives 0 where it is set.
  Value* with_pshufb(Value* indices) {
    const int width = target_.has("avx512bw") ? 64 : target_.has("avx2") ? 32 : 16;
    const Intrinsic::ID pshufb = width == 64   ? Intrinsic::x86_avx512_pshuf_b_512
                                 : width == 32 ? Intrinsic::x86_avx2_pshuf_b
                                               : Intrinsic::x86_ssse3_pshuf_b_128;
    Value* repeated = take(indices, 0, width);
    Value* flipped = ir_.CreateXor(repeated, kHalfTable);
    llvm::SmallVector<Value*> choices;
    for (int first = 0; first < kHalfTable; first += width) {
      Value* low = ir_.CreateIntrinsic(pshufb, {}, {table_(first, width), repeated});
      Value* high = ir_.CreateIntrinsic(pshufb, {}, {table_(first + kHalfTable, width), flipped});
      choices.push_back(ir_.CreateOr(low, high));
    }
    int bit = 6;
    for (size_t half = choices.size() / 2; half > 0; half /= 2, --bit) {
      for (size_t k = 0; k < half; ++k)
        choices[k] = by_bit(repeated, bit, choices[k], choices[k + half]);
    }
    Value* found = choices[0];
    for (int half = width / 2; half >= kShuffledBytes; half /= 2, --bit) {
      Value* low = take(found, 0, half);
      Value* high = take(found, half, half);
      found = by_bit(take(indices, 0, half), bit, low, high);
    }
    return found;
  }

  // tbx keeps what it has where an index is beyond its four registers.
  Value* with_tbl(Value* indices) {
    Value* found = llvm::Constant::getNullValue(indices->getType());
    for (int first = 0; first < kLookupTableBytes; first += kQuarterTable) {
      llvm::SmallVector<Value*> operands = {found};
      for (int part = 0; part < kQuarterTable; part += kShuffledBytes)
        operands.push_back(table_(first + part, kShuffledBytes));
      operands.push_back(ir_.CreateSub(indices, llvm::ConstantInt::get(indices->getType(), first)));
      found = ir_.CreateIntrinsic(Intrinsic::aarch64_neon_tbx4, {indices->getType()}, operands);
    }
    return found;
  }

  llvm::IRBuilder<>& ir_;
  const Target& target_;
  TablePart table_;
};

}  // namespace

bool has_lookup(const Target& target, int lanes) {
  return lanes >= kFewestLookups && (target.architecture == Target::AArch64 || target.has("ssse3"));
}

llvm::Value* emit_lookup(Frame& frame, TablePart table, llvm::Value* indices) {
  return LookupEmitter(frame, table).emit(indices);
}

}  // namespace tenon::codegen
