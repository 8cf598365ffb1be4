#include "profile/probes.h"

#include <algorithm>

#include "kernel/emit/scheduled_kernel.h"
#include "loops/builder.h"
#include "lower/custom_kernel.h"

namespace tenon::profile {
namespace {

constexpr int64_t kLanes = graph::kPanelWidth;
constexpr int64_t kMultiplyAddSteps = 100'000;
constexpr int64_t kReadStreams = 4;
constexpr int64_t kLeastBytesOfCall = 16 << 20;  // so that starting the threads does not count

// Each tile keeps a sum for each row of its [rows, length, lanes], and goes over them many times.
class Sums final : public lower::CustomKernel {
 public:
  // Gives what a row's sum becomes, at one position along it.
  using Step = std::function<loops::Value(loops::Builder&, loops::Value sum,
                                          const std::function<loops::Value()>& load)>;

  Sums(const std::vector<int64_t>& shape, int64_t passes, Step step)
      : shape_(shape.begin(), shape.end()), passes_(passes), step_(std::move(step)) {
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
      std::vector<loops::Variable> sums(shape_[1].offset());
      for (size_t row = 0; row < sums.size(); ++row)
        sums[row] = b.variable(b.load(x, {tile, row, 0, lane}));
      b.loop(0, passes_, [&](const Dim&) {
        b.loop(0, shape_[2], [&](const Dim& at) {
          for (size_t row = 0; row < sums.size(); ++row)
            b.write(sums[row],
                    step_(b, b.read(sums[row]), [&] { return b.load(x, {tile, row, at, lane}); }));
        });
      });
      for (size_t row = 0; row < sums.size(); ++row)
        b.store(result, {tile, row, lane}, b.read(sums[row]));
    });
    site.program.functions.push_back(std::move(function));
    return static_cast<loops::FunctionId>(site.program.functions.size() - 1);
  }

 private:
  Shape shape_;
  int64_t passes_;
  Step step_;
};

Probe make_probe(const std::vector<int64_t>& shape, int64_t passes, double amount_of_element,
                 Sums::Step step) {
  return {
      kernel::module_around(std::make_shared<Sums>(shape, passes, std::move(step))), shape,
      amount_of_element * static_cast<double>(passes * shape[0] * shape[1] * shape[2] * kLanes)};
}

}  // namespace

Probe multiply_add_probe(const Target& target, int threads) {
  const RegisterTile tile = target.matmul_tiles[0];  // its sums just fit the registers
  const int64_t rows = int64_t{tile.rows} * tile.panels;
  return make_probe({threads, rows, 1, kLanes}, kMultiplyAddSteps, 2,
                    [](loops::Builder& b, loops::Value sum, auto&) {
                      const loops::Value half = b.constant_like(sum, 0.5);
                      return b.compute(ScalarOp::MultiplyAdd, {sum, half, half});
                    });
}

Probe read_probe(double bytes, int threads) {
  const int64_t bytes_of_step = threads * kReadStreams * kLanes * 4;
  const int64_t length =
      static_cast<int64_t>(bytes) / bytes_of_step | 1;  // odd, to spread over the cache
  const int64_t passes = 1 + kLeastBytesOfCall / (length * bytes_of_step);
  return make_probe({threads, kReadStreams, length, kLanes}, passes, 4,
                    [](loops::Builder& b, loops::Value sum, auto& load) {
                      return b.compute(ScalarOp::Add, {sum, load()});
                    });
}

}  // namespace tenon::profile
