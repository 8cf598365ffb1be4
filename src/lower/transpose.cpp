#include "lower/transpose.h"

namespace tenon::lower {

void trade_runs(Kernel& k, Value& a, Value& b, int run) {
  const int lanes = k.type(a).lanes;
  std::vector<int> upper, lower;
  for (int lane = 0; lane < lanes; ++lane) {
    upper.push_back((lane & run) == 0 ? lane : lanes + lane - run);
    lower.push_back(upper.back() + run);
  }
  const Values pair = {a, b};
  a = k.shuffle(pair, upper);
  b = k.shuffle(pair, lower);
}

// Each round has pairs of rows trade runs of lanes, half as long as those of the round before.
void transpose_vectors(Kernel& k, Values& rows) {
  const auto side = static_cast<int>(rows.size());
  for (int run = side / 2; run > 0; run /= 2) {
    for (int i = 0; i < side; ++i) {
      if ((i & run) == 0) trade_runs(k, rows[i], rows[i + run], run);
    }
  }
}

void transpose_square(Kernel& k, const std::function<Value(const Dim&, const Dim&)>& read,
                      const std::function<void(const Dim&, const Dim&, Value)>& write,
                      const Dim& height, const Dim& width, int side) {
  Values rows(side);
  for (int i = 0; i < side; ++i) {
    k.vectorized(side, width,
                 [&](const Dim& lane) { rows[i] = k.splat(read(min(i, height - 1), lane), side); });
  }
  transpose_vectors(k, rows);
  for (int i = 0; i < side; ++i) {
    k.guard({width - 1 - i},
            [&] { k.vectorized(side, height, [&](const Dim& lane) { write(i, lane, rows[i]); }); });
  }
}

}  // namespace tenon::lower
