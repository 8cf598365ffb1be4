// Integers of any width in the loop IR. One of more than 64 bits is a row of 32-bit limbs, whose
// products and carries fit the 64-bit lanes of every back end. All arithmetic wraps.
#pragma once

#include "loops/builder.h"

namespace tenon::kernel {

// A float, a Bool or a narrow integer is one value.
struct Number {
  std::vector<loops::Value> limbs;  // the lowest first
  bool is_signed = false;

  loops::Value value() const { return limbs.front(); }
  bool is_wide() const { return limbs.size() > 1; }
};

// 8, 16, 32, 64, or a greater multiple of 32.
int machine_width(int bits);

class IntegerBuilder {
 public:
  explicit IntegerBuilder(loops::Builder& builder) : b_(builder) {}

  int width(const Number& x) const;
  // Cuts it, or extends it as its own sign says.
  Number resize(const Number& x, int width, bool is_signed);
  // Makes the bits from `bits` up copies of the one below, or zeros.
  Number wrap(const Number& x, int bits, bool is_signed);

  // Operands have one width and sign. These take ops from Add to Not.
  Number compute(ScalarOp op, const Number& a, const Number& b);
  Number compute(ScalarOp op, const Number& x);
  loops::Value compare(ScalarOp op, const Number& a, const Number& b);
  Number select(loops::Value condition, const Number& a, const Number& b);

  // Left if the amount is positive.
  Number shift(const Number& x, int64_t amount);
  // The amount is a ui32 of at most the width.
  Number shift(const Number& x, loops::Value amount, bool is_left);
  // Both give a ui32.
  loops::Value count_ones(const Number& x);
  loops::Value bit_length(const Number& x);

 private:
  using Limbs = std::vector<loops::Value>;

  loops::Value limb(uint32_t value) { return b_.constant(Scalar::from_bits(kU32, value)); }
  loops::Value with(ScalarOp op, loops::Value x, int64_t constant);
  loops::Value extension(const Number& x);
  Limbs add(const Limbs& a, const Limbs& b, loops::Value factor, bool has_carry);
  Number multiply(const Number& a, const Number& b);
  Number divide(const Number& a, const Number& b, bool wants_remainder);
  std::vector<Number> iterate(
      int count, const std::vector<Number>& first,
      const std::function<std::vector<Number>(const std::vector<Number>&)>& step);

  loops::Builder& b_;
};

}  // namespace tenon::kernel
