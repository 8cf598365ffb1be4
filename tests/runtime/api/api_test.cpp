// The C API, on the stored module of samples/ledger.mlir.
#include <xxhash.h>

#include <array>
#include <cstring>
#include <numeric>
#include <sstream>
#include <thread>

#include "runtime/abi/module_format.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

using format::Header;
using testing::ElementsAre;
using testing::HasSubstr;

enum Function : uint8_t { Project, Score, Tally, Mark };

std::string stored_module() {
  std::ostringstream bytes;
  bytes << std::ifstream(TENON_STORED_MODULE, std::ios::binary).rdbuf();
  return bytes.str();
}

// Makes the checksums agree with whatever was changed.
std::string resealed(std::string bytes) {
  Header header{};
  std::memcpy(&header, bytes.data(), sizeof header);
  header.description_hash = XXH3_64bits(&bytes[sizeof header], header.description_bytes);
  header.header_hash = XXH3_64bits(&header, offsetof(Header, header_hash));
  std::memcpy(bytes.data(), &header, sizeof header);
  return bytes;
}

int32_t tally(tenon_context* context, int32_t amount) {
  int32_t total = 0;
  const tenon_tensor input = {"i32", 0, nullptr, &amount};
  const tenon_buffer result = {&total, sizeof total};
  EXPECT_EQ(message(tenon_context_call(context, Tally, &input, 1, &result, 1)), "");
  return total;
}

class Api : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(load(), ""); }
  void TearDown() override { unload(); }

  void unload() {
    tenon_module_free(std::exchange(module_, nullptr));
    tenon_context_free(std::exchange(context_, nullptr));
  }

  // Both weights count from 0 to 59, and are gone when this returns.
  std::string load(tenon_load_options options = {}, const std::string& bytes = stored_module()) {
    unload();
    std::vector<float> numbers(60);
    std::iota(numbers.begin(), numbers.end(), 0);
    const std::array<int64_t, 3> sizes = {3, 20, 3};
    const tenon_tensor w = {"f32", 2, sizes.data(), numbers.data()};
    const tenon_tensor v = {"f32", 2, &sizes[1], numbers.data()};
    tenon_weights* weights = nullptr;
    std::string failure = message(tenon_weights_create(&weights));
    failure += message(tenon_weights_add_array(weights, "w", &w));
    failure += message(tenon_weights_add_array(weights, "v", &v));
    options.weights = weights;
    failure += message(tenon_module_load_memory(bytes.data(), bytes.size(), &options, &module_));
    tenon_weights_free(weights);
    return failure.empty() ? message(tenon_context_create(module_, &context_)) : failure;
  }

  std::string call(Function function, const std::vector<tenon_tensor>& inputs,
                   tenon_buffer result) {
    return message(
        tenon_context_call(context_, function, inputs.data(), inputs.size(), &result, 1));
  }

  std::string mark(void* row, void* result, bool donate) {
    const int64_t size = 4;
    int32_t at = 1;
    return call(Mark, {{"f32", 1, &size, row, donate}, {"i32", 0, nullptr, &at}}, {result, 16});
  }

  tenon_module* module_ = nullptr;
  tenon_context* context_ = nullptr;
};

TEST_F(Api, OneContextServesSizesThatGrowAndShrink) {
  for (const bool guard : {false, true}) {
    ASSERT_EQ(load({.threads = 3, .guard = guard}), "");
    for (const int64_t rows : {1, 33, 0, 1000, 7}) {
      const std::array<int64_t, 2> shape = {rows, 3};
      std::vector<float> x(rows * 3, 1);
      const tenon_tensor input = {"f32", 2, shape.data(), x.data()};
      const tenon_plan* plan = nullptr;
      ASSERT_EQ(message(tenon_context_plan(context_, Project, &input, 1, &plan)), "");
      ASSERT_EQ(plan->results[0].shape[0], rows);
      std::vector<float> y(plan->result_bytes[0] / sizeof(float));
      ASSERT_EQ(call(Project, {input}, {y.data(), plan->result_bytes[0]}), "");
      for (size_t i = 0; i < y.size(); ++i) ASSERT_EQ(y[i], 60 + 3 * (i % 20));
    }
  }
}

TEST_F(Api, EachContextHasItsOwnGlobals) {
  std::vector<std::jthread> callers(3);
  for (std::jthread& caller : callers) {
    caller = std::jthread([this] {
      tenon_context* context = nullptr;
      ASSERT_EQ(message(tenon_context_create(module_, &context)), "");
      for (int i = 1; i <= 100; ++i) EXPECT_EQ(tally(context, 1), 100 + i);
      tenon_context_free(context);
    });
  }
}

TEST_F(Api, AContextKeepsItsModuleAlive) {
  tenon_module_free(std::exchange(module_, nullptr));
  EXPECT_EQ(tally(context_, 5), 105);
}

TEST_F(Api, AnInputIsWrittenOnlyIfItIsDonated) {
  for (const bool guard : {false, true}) {
    ASSERT_EQ(load({.guard = guard}), "");
    std::array<float, 4> row = {1, 2, 3, 4};
    std::array<float, 4> result{};
    EXPECT_EQ(mark(row.data(), result.data(), false), "");
    EXPECT_THAT(result, ElementsAre(1, 9, 3, 4));
    EXPECT_THAT(mark(row.data(), row.data(), false), HasSubstr("overlaps that of input 0 (row)"));
    EXPECT_THAT(mark(row.data(), &row[1], true), HasSubstr("overlaps"));
    EXPECT_THAT(row, ElementsAre(1, 2, 3, 4));
    EXPECT_EQ(mark(row.data(), row.data(), true), "");
    EXPECT_THAT(row, ElementsAre(1, 9, 3, 4));
  }
}

TEST_F(Api, BuffersMayHaveAnyAlignment) {
  std::array<float, 4> row = {1, 2, 3, 4};
  alignas(float) std::array<char, 1 + sizeof row> bytes{};
  std::memcpy(&bytes[1], row.data(), sizeof row);
  EXPECT_EQ(mark(&bytes[1], &bytes[1], true), "");
  std::memcpy(row.data(), &bytes[1], sizeof row);
  EXPECT_THAT(row, ElementsAre(1, 9, 3, 4));
}

TEST_F(Api, AWrongCallIsRefusedBeforeAnythingRuns) {
  int32_t amount = 1;
  int32_t total = 0;
  const tenon_tensor input = {"i32", 0, nullptr, &amount};
  EXPECT_THAT(call(Tally, {}, {&total, 4}), HasSubstr("0 inputs, expected 1"));
  EXPECT_THAT(call(Tally, {{"f32", 0, nullptr, &amount}}, {&total, 4}), HasSubstr("expected i32"));
  EXPECT_THAT(call(Tally, {{}}, {&total, 4}), HasSubstr("has no type"));
  EXPECT_THAT(call(Tally, {{"i32"}}, {&total, 4}), HasSubstr("0 bytes, expected 4"));
  EXPECT_THAT(call(Tally, {input}, {&total, 3}), HasSubstr("3 bytes, expected 4"));
  EXPECT_THAT(message(tenon_context_call(context_, 9, &input, 1, nullptr, 0)),
              HasSubstr("number 9"));
  EXPECT_THAT(message(tenon_context_call(nullptr, 0, &input, 1, nullptr, 0)), HasSubstr("context"));
  EXPECT_EQ(tally(context_, 0), 100);
}

TEST_F(Api, ACallThatCannotFitIsRefusedByItsPlan) {
  for (const int64_t rows : {int64_t{1} << 45, INT64_MAX}) {
    const std::array<int64_t, 2> shape = {rows, 3};
    const tenon_tensor input = {"f32", 2, shape.data()};
    const tenon_plan* plan = nullptr;
    tenon_status* status = tenon_context_plan(context_, Project, &input, 1, &plan);
    EXPECT_EQ(tenon_status_code(status), TENON_OUT_OF_MEMORY);
    tenon_status_free(status);
  }
  EXPECT_THAT(load({.memory_limit = 100}), HasSubstr("the limit is 100 bytes"));
}

TEST_F(Api, ANewerFormatIsNotCalledDamaged) {
  std::string bytes = stored_module();
  bytes[offsetof(Header, version)] = 99;
  EXPECT_THAT(load({}, resealed(bytes)), HasSubstr("format version 99"));
}

// As a faulty writer would make it. The sanitizers are the judge of those that load.
TEST_F(Api, AnInconsistentDescriptionIsSafeToLoadAndPlan) {
  const std::string whole = stored_module();
  Header header{};
  std::memcpy(&header, whole.data(), sizeof header);
  size_t refused = 0;
  for (size_t at = 0; at < header.description_bytes; ++at) {
    std::string bytes = whole;
    bytes[sizeof header + at] ^= static_cast<char>(1 << at % 7);
    if (!load({.threads = 1, .memory_limit = 1 << 20}, resealed(bytes)).empty()) {
      ++refused;
      continue;
    }
    const int64_t size = 5;
    const tenon_plan* plan = nullptr;
    tenon_status_free(tenon_context_plan_symbols(context_, Project, &size, 1, &plan));
    tenon_status_free(tenon_context_plan_symbols(context_, Score, nullptr, 0, &plan));
  }
  EXPECT_GT(refused, 0);
}

}  // namespace
}  // namespace tenon::runtime
