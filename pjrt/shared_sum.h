// An all_reduce that sends no terms: each member totals its share of them where they lie, and
// writes that into every member's result.
#pragma once

#include "pjrt/mail.h"

namespace tenon::pjrt {

// The tensors are both of f32, or both of f64. Terms are added in the order of the group.
void shared_sum(Mail& mail, int rank, const exchanges::Group& group, const tenon_dl_tensor& x,
                const tenon_dl_tensor& result);

}  // namespace tenon::pjrt
