#include "codegen/llvm/emit_compute.h"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/PatternMatch.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "codegen/llvm/register_parts.h"

namespace tenon::codegen {
namespace {

using llvm::Value;
namespace Intrinsic = llvm::Intrinsic;

class ComputeEmitter {
 public:
  ComputeEmitter(Frame& frame, ScalarOp op, ElementType from)
      : frame_(frame), ir_(frame.ir), op_(op), from_(from) {}

  Value* emit(llvm::ArrayRef<Value*> operands, loops::Type result) {
    if (op_ == ScalarOp::Select) return ir_.CreateSelect(operands[0], operands[1], operands[2]);
    if (op_ == ScalarOp::Bitcast) return ir_.CreateBitCast(operands[0], frame_.type(result));
    if (op_ == ScalarOp::Convert) return convert(operands[0], result);
    if (from_.is_narrow_float()) not_legalized();
    return from_.is_float() ? float_op(operands) : integer_op(operands);
  }

 private:
  [[noreturn]] void not_legalized() const {
    TENON_BUG("{} of {} was not legalized", info(op_).name, to_string(from_));
  }

  Value* float_op(llvm::ArrayRef<Value*> operands) {
    Value* a = operands.front();
    Value* b = operands.back();
    const auto call = [&](Intrinsic::ID id) {
      return ir_.CreateIntrinsic(id, {a->getType()}, operands);
    };
    const bool x86 = frame_.target.architecture == Target::X86;
    if (x86 && !frame_.target.has("sse4.1")) {
      if (op_ == ScalarOp::RoundEven) return sse2_round_even(a);
      if (op_ == ScalarOp::Floor) return sse2_floor(a);
      if (op_ == ScalarOp::Ceil) return ir_.CreateFNeg(sse2_floor(ir_.CreateFNeg(a)));
    }
    // clang-format off
    switch (op_) {
      case ScalarOp::Add:         return ir_.CreateFAdd(a, b);
      case ScalarOp::Subtract:    return ir_.CreateFSub(a, b);
      case ScalarOp::Multiply:    return ir_.CreateFMul(a, b);
      case ScalarOp::Divide:      return ir_.CreateFDiv(a, b);
      case ScalarOp::Negate:      return ir_.CreateFNeg(a);
      case ScalarOp::Equal:       return ir_.CreateFCmpOEQ(a, b);
      case ScalarOp::NotEqual:    return ir_.CreateFCmpUNE(a, b);
      case ScalarOp::Less:        return ir_.CreateFCmpOLT(a, b);
      case ScalarOp::LessEqual:   return ir_.CreateFCmpOLE(a, b);
      case ScalarOp::Minimum:     return x86 ? x86_extremum(a, b) : call(Intrinsic::minimum);
      case ScalarOp::Maximum:     return x86 ? x86_extremum(a, b) : call(Intrinsic::maximum);
      case ScalarOp::MultiplyAdd: return call(Intrinsic::fmuladd);
      case ScalarOp::Abs:         return call(Intrinsic::fabs);
      case ScalarOp::CopySign:    return call(Intrinsic::copysign);
      case ScalarOp::Floor:       return call(Intrinsic::floor);
      case ScalarOp::Ceil:        return call(Intrinsic::ceil);
      case ScalarOp::RoundEven:   return call(Intrinsic::roundeven);
      case ScalarOp::Sqrt:        return call(Intrinsic::sqrt);
      default:                    not_legalized();
    }
    // clang-format on
  }

  // LLVM would call the C library. Adding a number that has no fraction bits rounds just as well.
  Value* sse2_round_even(Value* x) {
    Value* whole = llvm::ConstantFP::get(x->getType(), from_ == kF32 ? 0x1p23 : 0x1p52);
    Value* magnitude = ir_.CreateUnaryIntrinsic(Intrinsic::fabs, x);
    Value* rounded = ir_.CreateFSub(ir_.CreateFAdd(magnitude, whole), whole);
    return ir_.CreateSelect(ir_.CreateFCmpOLT(magnitude, whole), ir_.CreateCopySign(rounded, x), x);
  }

  Value* sse2_floor(Value* x) {
    Value* nearest = sse2_round_even(x);
    Value* below = ir_.CreateFSub(nearest, llvm::ConstantFP::get(x->getType(), 1));
    return ir_.CreateSelect(ir_.CreateFCmpOGT(nearest, x), below, nearest);
  }

  // x86's min and max return their second operand for a NaN, and for two zeros. Taking them both
  // ways round and merging the bits is shorter than what LLVM makes of its intrinsics.
  Value* x86_extremum(Value* a, Value* b) {
    const bool is_maximum = op_ == ScalarOp::Maximum;
    const auto first_if_beyond = [&](Value* x, Value* y) {
      return ir_.CreateSelect(is_maximum ? ir_.CreateFCmpOGT(x, y) : ir_.CreateFCmpOLT(x, y), x, y);
    };

    if (llvm::isa<llvm::Constant>(a)) std::swap(a, b);
    const llvm::APFloat* bound = nullptr;
    if (llvm::PatternMatch::match(b, llvm::PatternMatch::m_APFloat(bound)) && !bound->isNaN()) {
      const bool wins_ties = bound->isZero() && bound->isNegative() != is_maximum;
      if (!wins_ties) return first_if_beyond(b, a);
      return ir_.CreateSelect(is_maximum ? ir_.CreateFCmpUGT(a, b) : ir_.CreateFCmpULT(a, b), a, b);
    }

    llvm::Type* bits = a->getType()->getWithNewType(ir_.getIntNTy(from_.bits));
    Value* one_way = ir_.CreateBitCast(first_if_beyond(a, b), bits);
    Value* other_way = ir_.CreateBitCast(first_if_beyond(b, a), bits);
    if (is_maximum) {
      one_way = ir_.CreateAnd(one_way, other_way);
      other_way = ir_.CreateSExt(ir_.CreateFCmpUNO(a, b), bits);
    }
    return ir_.CreateBitCast(ir_.CreateOr(one_way, other_way), a->getType());
  }

  Value* integer_op(llvm::ArrayRef<Value*> operands) {
    Value* a = operands.front();
    Value* b = operands.back();
    const bool is_signed = from_.is_signed();
    const auto call = [&](Intrinsic::ID id, Value* second) {
      return ir_.CreateBinaryIntrinsic(id, a, second);
    };
    Value* const no_poison = ir_.getFalse();
    // clang-format off
    switch (op_) {
      case ScalarOp::Add:            return ir_.CreateAdd(a, b);
      case ScalarOp::Subtract:       return ir_.CreateSub(a, b);
      case ScalarOp::Multiply:       return ir_.CreateMul(a, b);
      case ScalarOp::MultiplyAdd:    return ir_.CreateAdd(ir_.CreateMul(a, operands[1]), b);
      case ScalarOp::Divide:
      case ScalarOp::Remainder:      return divide(a, b);
      case ScalarOp::Minimum:        return call(is_signed ? Intrinsic::smin : Intrinsic::umin, b);
      case ScalarOp::Maximum:        return call(is_signed ? Intrinsic::smax : Intrinsic::umax, b);
      case ScalarOp::Negate:         return ir_.CreateNeg(a);
      case ScalarOp::Abs:            return is_signed ? call(Intrinsic::abs, no_poison) : a;
      case ScalarOp::And:            return ir_.CreateAnd(a, b);
      case ScalarOp::Or:             return ir_.CreateOr(a, b);
      case ScalarOp::Xor:            return ir_.CreateXor(a, b);
      case ScalarOp::Not:            return ir_.CreateNot(a);
      case ScalarOp::ShiftLeft:
      case ScalarOp::ShiftRightZero:
      case ScalarOp::ShiftRightSign: return shift(a, b);
      case ScalarOp::CountOnes:      return ir_.CreateUnaryIntrinsic(Intrinsic::ctpop, a);
      case ScalarOp::LeadingZeros:   return call(Intrinsic::ctlz, no_poison);
      case ScalarOp::Equal:          return ir_.CreateICmpEQ(a, b);
      case ScalarOp::NotEqual:       return ir_.CreateICmpNE(a, b);
      case ScalarOp::Less:      return is_signed ? ir_.CreateICmpSLT(a, b) : ir_.CreateICmpULT(a, b);
      case ScalarOp::LessEqual: return is_signed ? ir_.CreateICmpSLE(a, b) : ir_.CreateICmpULE(a, b);
      default:                       not_legalized();
    }
    // clang-format on
  }

  // With a constant divisor the tests fold away, and LLVM multiplies by its inverse.
  Value* divide(Value* a, Value* b) {
    Value* const minus_one = llvm::Constant::getAllOnesValue(a->getType());
    Value* const by_zero = ir_.CreateIsNull(b);
    Value* const negates = from_.is_signed() ? ir_.CreateICmpEQ(b, minus_one)
                                             : llvm::Constant::getNullValue(by_zero->getType());
    Value* whole = nullptr;
    if (a->getType()->isVectorTy() && from_.bits <= 32 && !llvm::isa<llvm::Constant>(b)) {
      whole = divide_as_floats(a, b);
    } else {
      Value* const one = llvm::ConstantInt::get(b->getType(), 1);
      Value* const safe = ir_.CreateSelect(ir_.CreateOr(by_zero, negates), one, b);
      whole = from_.is_signed() ? ir_.CreateSDiv(a, safe) : ir_.CreateUDiv(a, safe);
    }
    whole =
        ir_.CreateSelect(by_zero, minus_one, ir_.CreateSelect(negates, ir_.CreateNeg(a), whole));
    return op_ == ScalarOp::Divide ? whole : ir_.CreateSub(a, ir_.CreateMul(whole, b));
  }

  // No target divides vectors of integers. A float that holds both operands exactly never rounds
  // their quotient up to a whole number.
  Value* divide_as_floats(Value* a, Value* b) {
    llvm::Type* type = a->getType();
    llvm::Type* real =
        type->getWithNewType(from_.bits <= 16 ? ir_.getFloatTy() : ir_.getDoubleTy());
    const auto widen = [&](Value* x) {
      return from_.is_signed() ? ir_.CreateSIToFP(x, real) : ir_.CreateUIToFP(x, real);
    };
    Value* const dividend = widen(a);
    Value* const ratio = ir_.CreateFDiv(dividend, widen(b));
    return from_.is_signed() ? ir_.CreateFPToSI(ratio, type) : ir_.CreateFPToUI(ratio, type);
  }

  Value* shift(Value* a, Value* amount) {
    Value* most = llvm::ConstantInt::get(a->getType(), from_.bits - 1);
    if (op_ == ScalarOp::ShiftRightSign) {
      return ir_.CreateAShr(a, ir_.CreateBinaryIntrinsic(Intrinsic::umin, amount, most));
    }
    Value* shifted =
        op_ == ScalarOp::ShiftLeft ? ir_.CreateShl(a, amount) : ir_.CreateLShr(a, amount);
    return ir_.CreateSelect(ir_.CreateICmpULE(amount, most), shifted,
                            llvm::Constant::getNullValue(a->getType()));
  }

  Value* convert(Value* x, loops::Type result) {
    const ElementType to = result.element;
    llvm::Type* type = frame_.type(result);
    llvm::Type* half = type->getWithNewType(ir_.getHalfTy());
    if (from_ == to) return x;
    if (from_ == kF16 && to == kF32) return ir_.CreateFPExt(ir_.CreateBitCast(x, half), type);
    if (from_ == kF32 && to == kF16) return ir_.CreateBitCast(ir_.CreateFPTrunc(x, half), type);
    if (from_.is_narrow_float() || to.is_narrow_float()) not_legalized();

    if (from_.is_float()) {
      if (to.is_bool()) return ir_.CreateFCmpUNE(x, llvm::Constant::getNullValue(x->getType()));
      if (to.is_float()) return ir_.CreateFPCast(x, type);
      const bool packs = from_ == kF32 && (to.bits == 8 || to.bits == 16) && result.lanes >= 4;
      return packs ? pack(x, result) : saturate(x, to, type);
    }
    if (to.is_bool()) return ir_.CreateIsNotNull(x);
    if (!to.is_float()) return ir_.CreateIntCast(x, type, from_.is_signed());
    return from_.is_signed() ? ir_.CreateSIToFP(x, type) : ir_.CreateUIToFP(x, type);
  }

  // By way of i32. LLVM makes saturating packs of the clamps and the truncation.
  Value* pack(Value* x, loops::Type result) {
    llvm::Type* words = frame_.type({kI32, result.lanes});
    Value* whole = frame_.target.architecture == Target::X86
                       ? x86_to_words(x, result)
                       : ir_.CreateIntrinsic(Intrinsic::fptosi_sat, {words, x->getType()}, {x});
    const auto bound = [&](Scalar end) {
      return llvm::ConstantInt::getSigned(words, end.to_int());
    };
    whole =
        ir_.CreateBinaryIntrinsic(Intrinsic::smax, whole, bound(Scalar::lowest(result.element)));
    whole =
        ir_.CreateBinaryIntrinsic(Intrinsic::smin, whole, bound(Scalar::highest(result.element)));
    return ir_.CreateTrunc(whole, frame_.type(result));
  }

  // These conversions give the lowest i32 for a NaN and for whatever is out of range. One of them
  // rounds to even, as a call's floating-point mode says.
  Value* x86_to_words(Value* x, loops::Type result) {
    using namespace llvm::PatternMatch;
    constexpr int kCurrentRounding = 4;
    Value* unrounded = nullptr;
    const bool rounds = match(x, m_Intrinsic<Intrinsic::roundeven>(m_Value(unrounded)));
    if (rounds) x = unrounded;
    Value* highest =
        llvm::ConstantFP::get(x->getType(), Scalar::highest(result.element).to_double());
    x = ir_.CreateSelect(ir_.CreateFCmpOLT(highest, x), highest, x);
    if (result.element.is_signed())
      x = ir_.CreateSelect(ir_.CreateFCmpORD(x, x), x, llvm::Constant::getNullValue(x->getType()));

    const int width = std::min(result.lanes, frame_.target.vector_bytes / 4);
    const Intrinsic::ID id =
        width == 16 ? (rounds ? Intrinsic::x86_avx512_mask_cvtps2dq_512
                              : Intrinsic::x86_avx512_mask_cvttps2dq_512)
        : width == 8
            ? (rounds ? Intrinsic::x86_avx_cvt_ps2dq_256 : Intrinsic::x86_avx_cvtt_ps2dq_256)
            : (rounds ? Intrinsic::x86_sse2_cvtps2dq : Intrinsic::x86_sse2_cvttps2dq);
    llvm::SmallVector<Value*> parts;
    for (int first = 0; first < result.lanes; first += width) {
      llvm::SmallVector<Value*> operands = {
          ir_.CreateShuffleVector(x, llvm::createSequentialMask(first, width, 0))};
      if (width == 16) {
        operands.append({llvm::Constant::getNullValue(frame_.type({kI32, width})),
                         ir_.getInt16(UINT16_MAX), ir_.getInt32(kCurrentRounding)});
      }
      parts.push_back(ir_.CreateIntrinsic(id, {}, operands));
    }
    return parts.size() == 1 ? parts[0] : llvm::concatenateVectors(ir_, parts);
  }

  // NEON's conversions saturate. On x86, LLVM would take the intrinsic a lane at a time.
  Value* saturate(Value* x, ElementType to, llvm::Type* type) {
    if (frame_.target.architecture == Target::AArch64 && to.bits == from_.bits) {
      return ir_.CreateIntrinsic(to.is_signed() ? Intrinsic::fptosi_sat : Intrinsic::fptoui_sat,
                                 {type, x->getType()}, {x});
    }
    const auto number = [&](double value) { return llvm::ConstantFP::get(x->getType(), value); };
    const auto integer = [&](const llvm::APInt& bits) {
      return llvm::ConstantInt::get(type, bits);
    };
    const double limit = std::ldexp(1.0, to.bits - (to.is_signed() ? 1 : 0));

    Value* result = to.is_signed() ? ir_.CreateFPToSI(x, type) : ir_.CreateFPToUI(x, type);
    result = ir_.CreateSelect(ir_.CreateFCmpOGE(x, number(limit)), integer(~lowest(to)), result);
    result = ir_.CreateSelect(ir_.CreateFCmpOGT(x, number(to.is_signed() ? -limit : 0)), result,
                              integer(lowest(to)));
    if (to.is_unsigned()) return result;
    return ir_.CreateSelect(ir_.CreateFCmpORD(x, x), result, llvm::Constant::getNullValue(type));
  }

  static llvm::APInt lowest(ElementType type) {
    return type.is_signed() ? llvm::APInt::getSignedMinValue(type.bits) : llvm::APInt(type.bits, 0);
  }

  Frame& frame_;
  llvm::IRBuilder<>& ir_;
  ScalarOp op_;
  ElementType from_;
};

// In how many parts an op that makes or reads a mask is taken.
int mask_parts(const Target& target, llvm::ArrayRef<Value*> operands, ElementType from,
               loops::Type result) {
  if (target.architecture != Target::X86 || target.has("avx512f") || result.lanes == 1 ||
      !std::has_single_bit(static_cast<unsigned>(result.lanes)))
    return 1;
  int parts = 1;
  if (result.element.is_bool() && !from.is_bool() && from.bits <= 64)
    parts = std::max(1, result.lanes * static_cast<int>(from.bytes()) / target.vector_bytes);
  for (Value* operand : operands) {
    if (operand->getType()->isIntOrIntVectorTy(1)) parts = std::max(parts, count_parts(operand));
  }
  return std::has_single_bit(static_cast<unsigned>(parts)) && parts < result.lanes ? parts : 1;
}

}  // namespace

Value* emit_compute(Frame& frame, ScalarOp op, llvm::ArrayRef<Value*> operands, ElementType from,
                    loops::Type result) {
  ComputeEmitter emitter(frame, op, from);
  const int parts = mask_parts(frame.target, operands, from, result);
  if (parts == 1) return emitter.emit(operands, result);
  llvm::SmallVector<llvm::SmallVector<Value*, 3>> operands_of_part(parts);
  for (Value* operand : operands) {
    for (auto [all, part] : llvm::zip(operands_of_part, split_into_parts(frame.ir, operand, parts)))
      all.push_back(part);
  }
  llvm::SmallVector<Value*> results;
  for (const auto& each : operands_of_part)
    results.push_back(emitter.emit(each, {result.element, result.lanes / parts}));
  return llvm::concatenateVectors(frame.ir, results);
}

Value* emit_any_lane(llvm::IRBuilder<>& ir, Value* mask) {
  if (!mask->getType()->isVectorTy()) return mask;
  return ir.CreateOrReduce(ir.CreateOr(split_into_parts(ir, mask, count_parts(mask))));
}

}  // namespace tenon::codegen
