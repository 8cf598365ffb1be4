// Joins a product to the one kernel that reads it, where the planner would make it a band at a
// time: the first layer of an MLP to the second, and a convolution to a depthwise one or a pool.
// A product of integers also takes over the search for the range of what it makes.
#pragma once

#include "optimize/fusion/fusion_groups.h"
#include "optimize/fusion/fusion_traits.h"

namespace tenon::optimize {

// Needs: the groups cover the function. Leaves: a group has at most one product as a producer.
void chain_products(const graph::Function& function, const graph::ValueMap<FusionTraits>& traits,
                    std::vector<FusionGroup>& groups);

}  // namespace tenon::optimize
