// Every scalar operation on every type gives what the reference gives.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "codegen/llvm/llvm_backend.h"
#include "reference/scalar_ops.h"
#include "tests/harness/executable.h"
#include "tests/lower/math/elementwise.h"

namespace tenon::testing {
namespace {

std::vector<ElementType> all_types() {
  std::vector<ElementType> types = {kBool, kBF16, kF16, kF32, kF64};
  for (int bits = 2; bits <= 64; bits *= 2) {
    types.insert(types.end(), {signed_integer(bits), unsigned_integer(bits)});
  }
  for (const char* name : {"f4E2M1FN", "f6E2M3FN", "f6E3M2FN", "f8E3M4", "f8E4M3", "f8E4M3FN",
                           "f8E4M3FNUZ", "f8E4M3B11FNUZ", "f8E5M2", "f8E5M2FNUZ", "f8E8M0FNU"}) {
    types.push_back(*parse_element_type(name));
  }
  return types;
}

Column special_values(ElementType type) {
  Column values = {Scalar::lowest(type), Scalar::highest(type), Scalar{type, 1},
                   Scalar::from_bits(type, Scalar::highest(type).bits - 1)};
  for (const double x : {0.0, 0.5, 1.0, 2.0, 2.5, 3.0, 7.0, 8.0, 31.0, 64.0, 100.0, 1e-30, 1e10,
                         0.49999997, 8388609.0, std::nan("")}) {
    values.insert(values.end(), {Scalar::from_double(type, x), Scalar::from_double(type, -x)});
  }
  return values;
}

// All pairs of special values, then random bits.
std::vector<Column> operand_triples(ElementType type) {
  const Column special = special_values(type);
  std::mt19937_64 random(type.bits);
  std::vector<Column> columns(3);
  for (const Scalar a : special) {
    for (const Scalar b : special) {
      columns[0].push_back(a);
      columns[1].push_back(b);
      columns[2].push_back(special[random() % special.size()]);
    }
  }
  for (Column& column : columns) {
    for (int i = 0; i < 1000; ++i) column.push_back(Scalar::from_bits(type, random()));
  }
  return columns;
}

// Each type's rounding boundaries are among these, with their neighbours on both sides.
Column conversion_inputs(ElementType type) {
  Column values = special_values(type);
  if (type.bits <= 8) {
    for (uint64_t bits = 0; bits < 256; ++bits) values.push_back(Scalar::from_bits(type, bits));
    return values;
  }
  std::mt19937_64 random(type.bits);
  for (int i = 0; i < 4000; ++i) {
    const int digits = 1 + static_cast<int>(random() % 13);
    const auto whole = static_cast<double>(random() % (1 << digits) | 1 << (digits - 1) | 1);
    const int range = type.is_float() ? (i % 2 == 0 ? 40 : 300) : type.bits;
    const int exponent = static_cast<int>(random() % range) - (type.is_float() ? range / 2 : 0);
    const double tie = std::ldexp(random() % 2 == 0 ? whole : -whole, exponent - digits);
    for (const int step : {-1, 0, 1}) {
      values.push_back(Scalar::from_bits(type, Scalar::from_double(type, tie).bits + step));
    }
  }
  return values;
}

// accuracy_test.cpp holds each function to its own bound.
uint64_t allowed_steps(ScalarOp op, ElementType type) {
  if (op < ScalarOp::Rsqrt) return 0;
  return type.is_narrow_float() ? 1 : 4;
}

bool agrees(Scalar actual, Scalar expected, uint64_t steps) {
  if (!expected.type.is_float()) return actual == expected;
  if (std::isnan(expected.to_double()) || std::isnan(actual.to_double())) {
    return std::isnan(expected.to_double()) && std::isnan(actual.to_double());
  }
  if (std::isinf(expected.to_double())) return actual == expected;
  return std::max(actual.bits, expected.bits) - std::min(actual.bits, expected.bits) <= steps;
}

bool is_right(ScalarOp op, std::vector<Scalar> x, Scalar actual) {
  if (op == ScalarOp::Select) x[0] = reference::evaluate(ScalarOp::Equal, {{x[0], x[2]}}, kBool);
  const Scalar expected = reference::evaluate(op, x, actual.type);
  if (agrees(actual, expected, allowed_steps(op, actual.type))) return true;
  if (op != ScalarOp::MultiplyAdd || !actual.type.is_float()) return false;
  const ElementType wide = accumulator_type(actual.type);
  for (Scalar& operand : x) operand = reference::convert(operand, wide);
  x[1] = reference::evaluate(ScalarOp::Multiply, std::span(x).first(2), wide);
  const Scalar rounded_twice = reference::evaluate(ScalarOp::Add, std::span(x).last(2), wide);
  return agrees(actual, reference::convert(rounded_twice, actual.type), 0);
}

// A target and a number of lanes.
class Legalize : public ::testing::TestWithParam<std::tuple<std::string, int>> {
 protected:
  static void expect_agreement(const std::vector<Operation>& operations,
                               const std::vector<Column>& operands) {
    const auto& [target, lanes] = GetParam();
    const std::vector<Column> results = apply(operations, operands, target_named(target), lanes);
    for (size_t i = 0; i < operations.size(); ++i) {
      const ScalarOpInfo& op = info(operations[i].op);
      for (size_t k = 0; k < operands[0].size(); ++k) {
        std::vector<Scalar> x;
        for (int j = 0; j < op.arity; ++j) x.push_back(operands[j][k]);
        if (is_right(op.op, x, results[i][k])) continue;
        ADD_FAILURE() << op.name << " of " << to_string(x[0].type) << " " << to_string(x.front())
                      << " ... " << to_string(x.back()) << " gave "
                      << to_string(operations[i].result) << " " << to_string(results[i][k]);
        break;
      }
    }
  }
};

std::vector<Operation> operations_on(ElementType type) {
  std::vector<Operation> operations;
  for (const ScalarOpInfo& op : scalar_ops()) {
    if (!op.accepts(type) || op.result == ScalarOpInfo::Given) continue;
    operations.push_back({op.op, op.result == ScalarOpInfo::Bool ? kBool : type});
  }
  return operations;
}

TEST_P(Legalize, EveryOperationOnEveryTypeAgreesWithTheReference) {
  for (const ElementType type : all_types()) {
    expect_agreement(operations_on(type), operand_triples(type));
  }
}

TEST_P(Legalize, EveryConversionRoundsOnceAndSaturates) {
  for (const ElementType from : all_types()) {
    std::vector<Operation> conversions;
    for (const ElementType to : all_types()) {
      conversions.push_back({ScalarOp::Convert, to});
      if (to.bits == from.bits) conversions.push_back({ScalarOp::Bitcast, to});
    }
    expect_agreement(conversions, {conversion_inputs(from)});
  }
}

TEST_P(Legalize, EveryHalfWidensExactly) {
  for (const ElementType half : {kBF16, kF16}) {
    Column all;
    for (uint64_t bits = 0; bits <= UINT16_MAX; ++bits) all.push_back({half, bits});
    expect_agreement({{ScalarOp::Convert, kF32}}, {all});
  }
}

// Arithmetic rounds to bf16 with no test for a NaN.
TEST_P(Legalize, EveryBrainFloatRoundsAsTheReferenceDoes) {
  std::vector<Column> x(2);
  for (uint64_t bits = 0; bits < 1 << 16; ++bits) {
    x[0].push_back(Scalar::from_bits(kBF16, bits));
    x[1].push_back(Scalar::from_bits(kBF16, bits * 40503 + 0x7F80));
  }
  using enum ScalarOp;
  std::vector<Operation> operations;
  for (const ScalarOp op : {Add, Multiply, Divide, Sqrt, Minimum, Maximum, Floor, RoundEven})
    operations.push_back({op, kBF16});
  expect_agreement(operations, x);
}

INSTANTIATE_TEST_SUITE_P(Targets, Legalize,
                         ::testing::Combine(::testing::ValuesIn(runnable_targets()),
                                            ::testing::Values(1, 8)));
INSTANTIATE_TEST_SUITE_P(Strips, Legalize, ::testing::Values(std::tuple("portable", 256)));

// The linker refuses code that calls the compiler's support library.
TEST(LegalizeForOtherMachines, NoOperationNeedsASupportLibrary) {
  for (const char* name : {"x86-64-v4", "aarch64"}) {
    const Target target = target_named(name);
    for (const ElementType type : {kBF16, kF16, kF32, kF64, kI8, kU64, signed_integer(4)}) {
      std::vector<Operation> operations = operations_on(type);
      for (const ElementType to : all_types()) operations.push_back({ScalarOp::Convert, to});
      for (const int lanes : {1, 16}) {
        const loops::Function function = elementwise(operations, {type, type, type}, 2, lanes);
        EXPECT_NO_THROW(codegen::compile_native(make_program({function}, target), target));
      }
    }
  }
}

}  // namespace
}  // namespace tenon::testing
