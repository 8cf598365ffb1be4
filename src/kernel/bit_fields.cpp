// Bits, slices, structs and packing.

#include "kernel/arithmetic.h"
#include "kernel/definition.h"
#include "kernel/places.h"

namespace tenon::kernel {
namespace {

void require_slice(const Expr& x, const Expr& low, int count) {
  const int width = x->type.bits;
  if (low->type.is_float() || low->type.fraction > 0) {
    fail({}, "the position of a bit is {}, expected an integer", low->type);
  }
  if (count < 1 || count > width)
    fail({}, "a slice of {} has {} bits, expected 1 to {}", x->type, count, width);
  const int64_t first = low.constant().value_or(0);
  if (first < 0 || first > width - count) {
    fail({}, "bit {} is outside {}", first < 0 ? first : first + (count - 1), x->type);
  }
}

Expr unsigned_bits(const Expr& x) {
  const Expr given = settled(x);
  return reinterpret(exact_type(false, given->type.bits), given);
}

// As a balanced tree, the first lowest.
Expr concatenate(std::span<const Expr> parts) {
  if (parts.size() == 1) return unsigned_bits(parts[0]);
  const Expr low = concatenate(parts.first(parts.size() / 2));
  return (concatenate(parts.subspan(parts.size() / 2)) << low->type.bits) | low;
}

size_t checked_axis(const Tensor& x, int axis) {
  const auto rank = std::ssize(x.shape());
  if (axis < -rank || axis >= rank)
    fail({}, "{} has no axis {}: its rank is {}", x.name(), axis, rank);
  return axis < 0 ? axis + rank : axis;
}

}  // namespace

Expr bits(const Expr& x, const Expr& low, int count) {
  require_slice(x, low, count);
  return make_node(
      {.op = Op::Bits, .type = exact_type(false, count), .operands = {settled(x), low}});
}

Expr with_bits(const Expr& x, const Expr& low, int count, const Expr& value) {
  require_slice(x, low, count);
  const Type whole = exact_type(false, x->type.bits);
  const auto placed = [&](const Expr& part) {
    const Expr position =
        cast(Range(0, whole.bits).type(), select(low < 0, whole.bits, minimum(low, whole.bits)));
    return cast(whole, part << (low.constant() ? low : position));
  };
  const Expr kept = unsigned_bits(x) & ~placed(power_of_two(count) - 1);
  return reinterpret(settled(x)->type, kept | placed(cast(exact_type(false, count), value)));
}

Expr field(const Expr& x, const std::string& name) {
  int low = 0;
  for (const auto& [own, type] : x->type.fields ? *x->type.fields : Type::Fields()) {
    if (own == name) return reinterpret(type, bits(x, low, type.bits));
    low += type.bits;
  }
  fail({}, "{} has no field {}", x->type, name);
}

Expr make_struct(const Type& dtype, const Exprs& fields) {
  if (!dtype.fields || dtype.fields->size() != fields.size()) {
    fail({}, "{} is not a struct of {} fields", dtype, fields.size());
  }
  Exprs parts;
  for (const auto& [name, type] : *dtype.fields) parts.push_back(cast(type, fields[parts.size()]));
  return reinterpret(dtype, concatenate(parts));
}

Tensor pack(const Tensor& x, int factor, int axis, const std::string& name, const Where& where) {
  return located(where, [&] {
    const size_t along = checked_axis(x, axis);
    if (factor < 1 || factor > kWidestType / x.dtype().bits) {
      fail({}, "the factor is {}, expected 1 to {} for {}", factor, kWidestType / x.dtype().bits,
           x.dtype());
    }
    Exprs shape = x.shape();
    const Dim length = shape[along]->dims[0];
    const Requirement divides = {
        -mod(length, factor),
        fmt::format("cannot pack axis {} of {}: its length, {{0}}, is not a multiple of {}", along,
                    x.name(), factor),
        {length}};
    shape[along] = floor_div(shape[along], factor);
    const auto element = [&](const Exprs& word) {
      Exprs parts;
      for (Exprs index = word; parts.size() < factor;) {
        index[along] = word[along] * factor + parts.size();
        parts.push_back(x.at(index, where));
      }
      return Exprs{concatenate(parts)};
    };
    return define_compute(shape, element, {name.empty() ? x.name() + "_packed" : name}, {divides},
                          where)[0];
  });
}

Tensor unpack(const Tensor& x, int factor, int axis, const std::optional<Type>& dtype,
              const std::string& name, const Where& where) {
  return located(where, [&] {
    const size_t along = checked_axis(x, axis);
    if (factor < 1 || x.dtype().bits % factor != 0) {
      fail({}, "cannot unpack {}: the {} bits of {} do not make {} equal parts", x.name(),
           x.dtype().bits, x.dtype(), factor);
    }
    const Type part = dtype.value_or(UInt(x.dtype().bits / factor));
    if (part.bits * factor != x.dtype().bits) {
      fail({}, "cannot unpack {}: {} is not {} times as wide as {}", x.name(), x.dtype(), factor,
           part);
    }
    Exprs shape = x.shape();
    shape[along] = shape[along] * factor;
    const auto element = [&](const Exprs& index) {
      Exprs word = index;
      word[along] = floor_div(index[along], factor);
      return Exprs{
          reinterpret(part, bits(x.at(word, where), index[along] % factor * part.bits, part.bits))};
    };
    return compute_several(shape, element, {name.empty() ? x.name() + "_unpacked" : name},
                           where)[0];
  });
}

}  // namespace tenon::kernel
