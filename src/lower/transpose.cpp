#include "lower/transpose.h"

namespace tenon::lower {

// Each round has pairs of rows trade runs of lanes, half as long as those of the round before.
void transpose_square(Kernel& k, const std::function<Value(const Dim&, const Dim&)>& read,
                      const std::function<void(const Dim&, const Dim&, Value)>& write,
                      const Dim& height, const Dim& width, int side) {
  Values rows(side);
  for (int i = 0; i < side; ++i) {
    k.vectorized(side, width,
                 [&](const Dim& lane) { rows[i] = k.splat(read(min(i, height - 1), lane), side); });
  }
  for (int run = side / 2; run > 0; run /= 2) {
    std::vector<int> upper, lower;
    for (int lane = 0; lane < side; ++lane) {
      upper.push_back((lane & run) == 0 ? lane : side + lane - run);
      lower.push_back(upper.back() + run);
    }
    for (int i = 0; i < side; ++i) {
      if ((i & run) != 0) continue;
      const Values pair = {rows[i], rows[i + run]};
      rows[i] = k.shuffle(pair, upper);
      rows[i + run] = k.shuffle(pair, lower);
    }
  }
  for (int i = 0; i < side; ++i) {
    k.guard({width - 1 - i},
            [&] { k.vectorized(side, height, [&](const Dim& lane) { write(i, lane, rows[i]); }); });
  }
}

}  // namespace tenon::lower
