#include "profile/probes.h"

#include <algorithm>
#include <numeric>

#include "kernel/emit/scheduled_kernel.h"
#include "loops/builder.h"
#include "lower/custom_kernel.h"
#include "lower/word_microkernel.h"
#include "plan/register_tiles.h"

namespace tenon::profile {
namespace {

constexpr int64_t kLanes = graph::kPanelWidth;
constexpr int64_t kMultiplyAddSteps = 100'000;
constexpr int64_t kReadStreams = 4;
constexpr int64_t kLeastBytesOfCall = 16 << 20;  // so that starting the threads does not count
constexpr int64_t kWordSteps = 32;  // so few that their words stay in the first-level cache

// A kernel that reads x, of [tiles, rows, length, lanes], and gives a vector of sums for each row.
class ProbeKernel final : public lower::CustomKernel {
 public:
  // Gives a tile's sums.
  using Body = std::function<std::vector<loops::Value>(loops::Builder&, loops::BufferId x,
                                                       const Dim& tile, const Dim& lane)>;

  ProbeKernel(const std::vector<int64_t>& shape, Body body)
      : shape_(shape.begin(), shape.end()), body_(std::move(body)) {
    signature = {.name = "main",
                 .inputs = {{"x", kF32, shape_}},
                 .results = {{"sums", kF32, {shape_[0], shape_[1], kLanes}}}};
  }

  loops::FunctionId lower(const lower::CallSite& site) const override {
    loops::Function function = {.name = "probe"};
    loops::Builder b(function, site.facts);
    const loops::BufferId x = b.add_buffer({"x", kF32, shape_});
    const loops::BufferId result =
        b.add_buffer({"sums", kF32, signature.results[0].shape, loops::Buffer::Argument, 1});
    const Dim tile = b.split_into_tiles(shape_[0]);
    b.vectorized(kLanes, kLanes, [&](const Dim& lane) {
      const std::vector<loops::Value> sums = body_(b, x, tile, lane);
      for (size_t row = 0; row < sums.size(); ++row) b.store(result, {tile, row, lane}, sums[row]);
    });
    site.program.functions.push_back(std::move(function));
    return static_cast<loops::FunctionId>(site.program.functions.size() - 1);
  }

 private:
  Shape shape_;
  Body body_;
};

// A call goes over x so many times.
Probe make_probe(const std::vector<int64_t>& shape, int64_t passes, double amount_of_element,
                 ProbeKernel::Body body) {
  return {
      kernel::module_around(std::make_shared<ProbeKernel>(shape, std::move(body))), shape,
      amount_of_element * static_cast<double>(passes * shape[0] * shape[1] * shape[2] * kLanes)};
}

// Gives what a row's sum becomes, at one position along it.
using Step = std::function<loops::Value(loops::Builder&, loops::Value sum,
                                        const std::function<loops::Value()>& load)>;

Probe sum_rows(const std::vector<int64_t>& shape, int64_t passes, double amount_of_element,
               const Step& step) {
  const auto body = [=](loops::Builder& b, loops::BufferId x, const Dim& tile, const Dim& lane) {
    std::vector<loops::Variable> sums(shape[1]);
    for (size_t row = 0; row < sums.size(); ++row)
      sums[row] = b.variable(b.load(x, {tile, row, 0, lane}));
    b.loop(0, passes, [&](const Dim&) {
      b.loop(0, shape[2], [&](const Dim& at) {
        for (size_t row = 0; row < sums.size(); ++row)
          b.write(sums[row],
                  step(b, b.read(sums[row]), [&] { return b.load(x, {tile, row, at, lane}); }));
      });
    });
    std::vector<loops::Value> results(sums.size());
    for (size_t row = 0; row < sums.size(); ++row) results[row] = b.read(sums[row]);
    return results;
  };
  return make_probe(shape, passes, amount_of_element, body);
}

// Keeps all of a WordDot's sums alive, in one vector of f32.
loops::Value fold_sums(loops::Builder& b, loops::Value sums) {
  if (b.type(sums).element != kF32) sums = b.reinterpret(sums, kF32);
  if (b.type(sums).lanes == kLanes) return sums;
  std::vector<int> low(kLanes), high(kLanes);
  std::iota(low.begin(), low.end(), 0);
  std::iota(high.begin(), high.end(), kLanes);
  return b.compute(ScalarOp::Add, {b.shuffle({sums}, low), b.shuffle({sums}, high)});
}

}  // namespace

Probe multiply_add_probe(const Target& target, int threads) {
  const RegisterTile tile = target.matmul_tiles[0];  // its sums just fit the registers
  const int64_t rows = int64_t{tile.rows} * tile.panels;
  return sum_rows({threads, rows, 1, kLanes}, kMultiplyAddSteps, 2,
                  [](loops::Builder& b, loops::Value sum, auto&) {
                    const loops::Value half = b.constant_like(sum, 0.5);
                    return b.compute(ScalarOp::MultiplyAdd, {sum, half, half});
                  });
}

// A tile of a product, whose operands are in the nearest cache. Those of each step are new, or LLVM
// would multiply them once, ahead of the loop, and leave only the additions.
Probe word_dot_probe(const Target& target, const plan::Factors& factors, int threads) {
  const RegisterTile tile =
      factors.is_like_multiply_add() ? target.matmul_tiles[0] : target.word_tiles[0];
  loops::WordDot dot = lower::dot_of(factors);
  dot.rows = factors.rows;
  const loops::Type sum = factors.has_short_sums ? loops::Type{kI16, 2 * kLanes}
                                                 : loops::Type{factors.left == kBF16 ? kF32 : kI32,
                                                               int{kLanes} * dot.rows};
  const int64_t passes = kMultiplyAddSteps / kWordSteps;
  const auto body = [=](loops::Builder& b, loops::BufferId x, const Dim& task, const Dim& lane) {
    std::vector<loops::Variable> sums(tile.rows / dot.rows * tile.panels);
    for (loops::Variable& each : sums) each = b.variable(b.constant({sum.element}, sum.lanes));
    const auto add_step = [&](const Dim& turn) {
      // Instructions of two rows add as they go, and new operands would have to be paired up.
      const Dim at = dot.rows == 1 ? turn : 0;
      for (int i = 0; i < std::ssize(sums); ++i) {
        std::vector<loops::Value> operands = {b.read(sums[i])};
        const auto load = [&](const Dim& panel, const Dim& step, const Dim& place) {
          operands.push_back(b.bitcast(b.load(x, {task, panel, step, place}), kI32));
        };
        for (int word = 0; word < dot.rows; ++word) load(i % tile.panels, at + word, lane);
        for (int word = 0; word < dot.rows * dot.rows; ++word)
          load(tile.panels, at + word, i / tile.panels);
        b.write(sums[i], b.append(dot, std::move(operands), sum));
      }
    };
    b.loop(0, passes,
           [&](const Dim&) { b.loop(0, kWordSteps / dot.rows, add_step, plan::kDepthUnroll); });
    std::vector<loops::Value> results(sums.size());
    for (size_t i = 0; i < sums.size(); ++i) results[i] = fold_sums(b, b.read(sums[i]));
    return results;
  };
  return make_probe({threads, int64_t{tile.rows} * tile.panels, kWordSteps, kLanes}, passes,
                    2 * factors.interleave(), body);
}

Probe read_probe(double bytes, int threads) {
  const int64_t bytes_of_step = threads * kReadStreams * kLanes * 4;
  const int64_t length =
      static_cast<int64_t>(bytes) / bytes_of_step | 1;  // odd, to spread over the cache
  const int64_t passes = 1 + kLeastBytesOfCall / (length * bytes_of_step);
  return sum_rows({threads, kReadStreams, length, kLanes}, passes, 4,
                  [](loops::Builder& b, loops::Value sum, auto& load) {
                    return b.compute(ScalarOp::Add, {sum, load()});
                  });
}

}  // namespace tenon::profile
