#include "lower/prefetch.h"

#include "graph/indexing.h"

namespace tenon::lower {

void prefetch_vector(Kernel& k, const Address& address) {
  if (k.position(address).stride(kLane) != 1) return;
  const int64_t lanes_per_line =
      plan::kCacheLine / k.function().buffer(address.buffer).element.bytes();
  for (int64_t lane = 0; lane < k.lanes(); lane += lanes_per_line) {
    Index start = address.index;
    for (Dim& at : start) at = at.substitute(kLane, lane);
    k.prefetch(address.buffer, start);
  }
}

void prefetch_reads(Kernel& k, const AccessTracer& reads, Index point, int along,
                    int64_t distance) {
  point[along] = point[along] + distance;
  for (const graph::Value parameter : k.members.parameters) {
    if (k.type_of(parameter).is_quantized()) continue;
    for (const Index& index : reads.indices_of(parameter)) {
      if (graph::depends_on_any(index, {along}))
        prefetch_vector(k, k.address(parameter, apply_map(index, point)));
    }
  }
}

}  // namespace tenon::lower
