#include "profile/narrow_products.h"

#include <variant>
#include <vector>

#include "graph/indexing.h"

namespace tenon::profile {
namespace {

// Of a 3x3 convolution's multiplications, those that are left.
constexpr double kIntegerWinogradShare = double{plan::kIntegerPatch * plan::kIntegerPatch} /
                                         (9 * plan::kIntegerTile * plan::kIntegerTile);

// In the order of the fusion's Dots.
std::vector<const plan::ProductPlan*> product_plans(const plan::Plan& plan) {
  if (const auto* product = std::get_if<plan::ProductPlan>(&plan)) return {product};
  if (const auto* chain = std::get_if<plan::ChainedWindowsPlan>(&plan)) return {&chain->product};
  if (const auto* chain = std::get_if<plan::ChainedProductsPlan>(&plan))
    return {&chain->first, &chain->second};
  return {};
}

// Bytes that no instruction takes as they are still end up in one, if the target has any.
plan::Factors factors_at_peak(const plan::Factors& factors, const Target& target) {
  if (!factors.instruction.empty()) return factors;
  return plan::choose_factors(target, kI8, kI8, kI32, false).value_or(factors);
}

}  // namespace

void count_narrow_products(Work& work, const graph::Function& function, const graph::Op& fusion,
                           const plan::Plan& plan, const Target& target, const Measure& measure) {
  const auto add = [&](const plan::Factors& factors, double flops) {
    NarrowWork& part = work.narrow[factors.instruction.empty() ? "bytes" : factors.instruction];
    part = {factors, part.flops + flops};
  };
  const std::vector<const plan::ProductPlan*> plans = product_plans(plan);
  auto next = plans.begin();
  for (const graph::Op& op : fusion.regions[0].ops) {
    if (!op.is<graph::Dot>()) continue;
    const double flops = count_flops(function, op, measure);
    if (const auto* winograd = std::get_if<plan::IntegerWinogradPlan>(&plan)) {
      work.flops -= flops * (1 - kIntegerWinogradShare);
      add(winograd->factors, flops * kIntegerWinogradShare);
    }
    if (next == plans.end()) return;
    const plan::ProductPlan* product = *next++;
    const double rows = measure(element_count(graph::DotGeometry(function, op).rows));
    if (product->for_few_rows && rows <= plan::kFewUnknownRows)
      product = product->for_few_rows.get();
    if (product->arithmetic == plan::ProductPlan::Words ||
        product->arithmetic == plan::ProductPlan::Groups)
      add(factors_at_peak(product->split_factors.value_or(product->factors), target), flops);
  }
}

}  // namespace tenon::profile
