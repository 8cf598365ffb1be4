// The ops of StableHLO's test files. Each becomes two results of the entry, to be compared.

#include "import/stablehlo/ops/checks.h"

#include "import/stablehlo/ops/shape_ops.h"
#include "import/stablehlo/translator.h"

namespace tenon::stablehlo {
namespace {

// The defaults of StableHLO's interpreter, whose custom calls are more lenient than its ops.
constexpr double kOpTolerance = 1e-4;
constexpr double kCallTolerance = 1e-3;
constexpr int64_t kOpUlps = 1;
constexpr int64_t kCallUlps = 3;

bool is_call(const Op& op) { return op.definition.name.starts_with('@'); }

// The expected value is the second operand, or else an attribute.
Arrays expect(const Op& op, Expectation expectation) {
  Arrays pair = op.operands;
  if (pair.size() == 1) {
    pair.push_back(constant(op.builder, op.attributes.get("value", mlir::Attribute::Elements)));
  }
  for (Array& x : pair) x.element = x.element.type;  // a quantized tensor is its stored integers
  pair = op.same_type(std::move(pair));
  if (op.translator.only_verifies()) return {};
  std::vector<Comparison>* comparisons = op.translator.comparisons();
  if (!comparisons) op.unsupported("runs only under `tenon check`, outside loops and branches");
  expectation.location = op.syntax.location;
  comparisons->push_back({expectation, pair[0], pair[1]});
  return {};
}

Arrays expect_equal(Op& op) { return expect(op, {Expectation::Equal}); }

Arrays expect_almost_equal(Op& op) {
  const double tolerance =
      op.attributes.real("tolerance", is_call(op) ? kCallTolerance : kOpTolerance);
  return expect(op, {.kind = Expectation::AlmostEqual, .tolerance = tolerance});
}

Arrays expect_close(Op& op) {
  op.require_element(op.operands[0].element, kInexact);
  const int64_t most =
      op.attributes.integer("max_ulp_difference", is_call(op) ? kCallUlps : kOpUlps);
  const int64_t least = op.attributes.integer("min_ulp_difference", 0);
  return expect(op, {.kind = Expectation::Close,
                     .min_ulps = static_cast<uint64_t>(least),
                     .max_ulps = static_cast<uint64_t>(most)});
}

// A miss fails the whole test, so wherever the result matters it is true.
Arrays equal(Op& op) {
  expect(op, {.kind = Expectation::AlmostEqual, .tolerance = kOpTolerance});
  return op.result(full(op.builder, {}, 1, kBool));
}

constexpr OpDefinition kCheckOps[] = {
    {"check.expect_eq", expect_equal, 2, kCompares | kPerAxis, 0},
    {"check.expect_eq_const", expect_equal, 1, kCompares | kPerAxis, 0},
    {"check.expect_almost_eq", expect_almost_equal, 2, kCompares, 0},
    {"check.expect_almost_eq_const", expect_almost_equal, 1, kCompares, 0},
    {"check.expect_close", expect_close, 2, kCompares, 0},
    {"@check.expect_eq", expect_equal, 2, kCompares | kPerAxis, 0},
    {"@check.expect_almost_eq", expect_almost_equal, 2, kCompares, 0},
    {"@check.expect_close", expect_close, 2, kCompares, 0},
    {"@check.eq", equal, 2, kCompares | kPerAxis},
};

}  // namespace

OpFamily check_ops() { return kCheckOps; }

}  // namespace tenon::stablehlo
