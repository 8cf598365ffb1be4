#include "kernel/types.h"

#include <algorithm>
#include <array>
#include <sstream>

#include "kernel/places.h"

namespace tenon::kernel {
namespace {

// Narrowing makes most of such a width free, so this only keeps the arithmetic on widths safe.
constexpr int64_t kWidestExpression = 1 << 20;

constexpr std::array kRoundingNames = {"truncate", "nearest", "even", "zero"};

Type declared(Type type, const Where& where) {
  if (type.bits < 1 || type.bits > kWidestType) {
    fail(locate(where), "a width is {}, expected 1 to {}", type.bits, kWidestType);
  }
  if (type.fraction < 0 || type.fraction > type.bits) {
    fail(locate(where), "a type of {} bits has {} after the point, expected 0 to {}", type.bits,
         type.fraction, type.bits);
  }
  return type;
}

}  // namespace

bool Type::operator==(const Type& other) const {
  const auto key = [](const Type& t) {
    return std::tuple(t.kind, t.bits, t.fraction, t.overflow, t.rounding, t.fields != nullptr);
  };
  return key(*this) == key(other) && (!fields || *fields == *other.fields);
}

Type Fixed(int bits, int fraction, OverflowMode overflow, RoundingMode rounding,
           const Where& where) {
  return declared({Type::Signed, bits, fraction, overflow, rounding}, where);
}

Type UFixed(int bits, int fraction, OverflowMode overflow, RoundingMode rounding,
            const Where& where) {
  return declared({Type::Unsigned, bits, fraction, overflow, rounding}, where);
}

Type Int(int bits, OverflowMode overflow, RoundingMode rounding, const Where& where) {
  return Fixed(bits, 0, overflow, rounding, where);
}

Type UInt(int bits, OverflowMode overflow, RoundingMode rounding, const Where& where) {
  return UFixed(bits, 0, overflow, rounding, where);
}

Type Float(int bits, const Where& where) {
  if (bits == 16 || bits == 32 || bits == 64) return {Type::Floating, bits};
  fail(locate(where), "a float has {} bits, expected 16, 32 or 64", bits);
}

Type BFloat16() { return {Type::BrainFloating, 16}; }
Type Bool() { return {Type::Boolean, 1}; }

Type Struct(Type::Fields fields, const Where& where) {
  Type type = {Type::Unsigned, 0};
  for (const auto& [name, member] : fields) {
    if (std::ranges::count(fields, name, &Type::Fields::value_type::first) > 1) {
      fail(locate(where), "a struct has two fields named {}", name);
    }
    type.bits = std::min<int>(type.bits + member.bits, kWidestExpression);
  }
  type.fields = std::make_shared<const Type::Fields>(std::move(fields));
  return declared(type, where);
}

std::string to_string(const Type& type) {
  if (type.is_bool()) return "Bool()";
  if (type.kind == Type::BrainFloating) return "BFloat16()";
  if (type.is_float()) return fmt::format("Float({})", type.bits);
  std::string text;
  if (type.fields) {
    for (const auto& [name, member] : *type.fields) {
      text += fmt::format("{}'{}': {}", text.empty() ? "" : ", ", name, member);
    }
    return "Struct({" + text + "})";
  }
  text = fmt::format("{}{}({}", type.is_signed() ? "" : "U", type.fraction > 0 ? "Fixed" : "Int",
                     type.bits);
  if (type.fraction > 0) text += fmt::format(", {}", type.fraction);
  if (type.overflow == OverflowMode::Saturate) text += ", overflow='saturate'";
  if (type.rounding != RoundingMode::Truncate) {
    text += fmt::format(", rounding='{}'", kRoundingNames[static_cast<size_t>(type.rounding)]);
  }
  return text + ")";
}

// Reads loosely, and then requires that the type prints as the text.
std::optional<Type> parse_type(const std::string& text) {
  Type type = {text.starts_with('U') ? Type::Unsigned : Type::Signed, 0};
  char comma = 0;
  std::istringstream(text.substr(text.find('(') + 1)) >> type.bits >> comma >> type.fraction;
  if (text.find("saturate") != std::string::npos) type.overflow = OverflowMode::Saturate;
  for (size_t mode = 0; mode < kRoundingNames.size(); ++mode) {
    if (text.find(kRoundingNames[mode]) != std::string::npos) type.rounding = RoundingMode(mode);
  }
  for (const Type& candidate : {Bool(), BFloat16(), Float(16), Float(32), Float(64), type}) {
    if (to_string(candidate) == text) return declared(candidate, {"", 0});
  }
  return std::nullopt;
}

Type exact_type(bool is_signed, int64_t integer_bits, int64_t fraction) {
  const int64_t bits = std::max<int64_t>(integer_bits + fraction, 1);
  if (bits > kWidestExpression) {
    fail({}, "an expression needs {} bits to be exact; cast a part of it to a narrower type", bits);
  }
  return {is_signed ? Type::Signed : Type::Unsigned, static_cast<int>(bits),
          static_cast<int>(fraction)};
}

Type common_type(const Type& a, const Type& b) {
  if (a.is_float()) return a == b ? a : Float(std::max({a.bits, b.bits, 32}));
  if (a.is_bool() && b.is_bool()) return a;
  if (a.fields && a == b) return a;
  const bool is_signed = a.is_signed() || b.is_signed();
  const auto whole = [&](const Type& t) { return t.integer_bits() + (is_signed != t.is_signed()); };
  return exact_type(is_signed, std::max(whole(a), whole(b)), std::max(a.fraction, b.fraction));
}

void require_storable(const Type& type, const std::string& tensor) {
  if (type.bits <= kWidestType) return;
  fail({}, "{} would be {}, and no tensor has more than {} bits; give it a dtype", tensor, type,
       kWidestType);
}

Storage storage_of(const Type& type) {
  if (type.is_bool()) return {kBool};
  if (type.kind == Type::BrainFloating) return {kBF16};
  if (type.is_float()) return {type.bits == 16 ? kF16 : type.bits == 32 ? kF32 : kF64};
  const int bits = static_cast<int>(std::bit_ceil<unsigned>(std::max(type.bits, 8)));
  if (bits > 64) return {kU64, bits / 64};
  return {type.is_signed() ? signed_integer(bits) : unsigned_integer(bits)};
}

}  // namespace tenon::kernel
