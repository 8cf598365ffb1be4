// The kernel language and host functions as a C++ program uses them: through the shared compiler.

#include <gmock/gmock.h>
#include <pthread.h>

#include <fstream>
#include <numeric>

#include "tenon/host_function.h"
#include "tenon/kernel.h"

namespace tenon {
namespace {

namespace tk = kernel;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

using Module = std::unique_ptr<tenon_module, decltype(&tenon_module_free)>;

Module load(const std::string& bytes) {
  tenon_module* module = nullptr;
  throw_if_failed(tenon_module_load_memory(bytes.data(), bytes.size(), nullptr, &module));
  return {module, tenon_module_free};
}

// Of a function whose ports are all vectors or matrices of i32.
std::vector<int32_t> call(const Module& module, std::vector<int32_t> input = {}) {
  tenon_context* created = nullptr;
  throw_if_failed(tenon_context_create(module.get(), &created));
  const std::unique_ptr<tenon_context, decltype(&tenon_context_free)> context(created,
                                                                              tenon_context_free);
  const int64_t size = std::ssize(input);
  const tenon_tensor tensor = {"i32", 1, &size, input.data()};
  const size_t count = input.empty() ? 0 : 1;
  const tenon_plan* plan = nullptr;
  throw_if_failed(tenon_context_plan(created, 0, &tensor, count, &plan));
  std::vector<int32_t> result(plan->result_bytes[0] / sizeof(int32_t));
  const tenon_buffer buffer = {result.data(), plan->result_bytes[0]};
  throw_if_failed(tenon_context_call(created, 0, &tensor, count, &buffer, 1));
  return result;
}

uint64_t lookups_of(std::string_view wanted) {
  std::pair<std::string_view, uint64_t> found = {wanted, 0};
  tenon_list_functions(
      [](void* user, const char* name, uint64_t lookups) {
        auto& [own, count] = *static_cast<decltype(found)*>(user);
        if (own == name) count = lookups;
      },
      &found);
  return found.second;
}

void on_small_stack(std::function<void()> work) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  const auto run = [](void* own) -> void* {
    return (*static_cast<decltype(work)*>(own))(), nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &work), 0);
  pthread_join(thread, nullptr);
}

TEST(HostFunctions, AMillionCallsThroughASavedModuleTakeOneLookupAndLittleStack) {
  int64_t calls = 0;
  register_function("my_debug", [&](int64_t i, int64_t j) { return ++calls, i - j; });
  const std::string path = testing::TempDir() + "callback.tenon";
  on_small_stack([&] {
    const tk::Tensor d = tk::compute({1024, 1024}, [](const tk::Expr& i, const tk::Expr& j) {
      return tk::call("my_debug", {i, j});
    });
    std::ofstream(path, std::ios::binary) << tk::build(tk::Schedule({}, {d}));
    tenon_module* module = nullptr;
    throw_if_failed(tenon_module_load_file(path.c_str(), nullptr, &module));
    EXPECT_EQ(call({module, tenon_module_free})[5 * 1024 + 7], -2);
  });
  EXPECT_EQ(calls, 1'048'576);
  EXPECT_EQ(lookups_of("my_debug"), 1);
  std::remove(path.c_str());
}

TEST(HostFunctions, AnExceptionCrossesAParallelLoopAndAMissingCalleeFailsTheLoad) {
  struct Mine {
    int64_t where;
  };
  const tk::Tensor out =
      tk::compute({5000}, [](const tk::Expr& i) { return tk::call("fragile", {"at", i}); });
  tk::Schedule s({}, {out});
  s[out].parallel(out.axes()[0]);
  const std::string bytes = tk::build(s);
  EXPECT_THAT([&] { load(bytes); },
              ThrowsMessage<std::runtime_error>(HasSubstr("'fragile' is not registered")));
  register_function("fragile", [](std::string_view, int64_t i) {
    if (i == 4000) throw Mine{i};
  });
  EXPECT_THAT([&] { call(load(bytes)); },
              testing::Throws<Mine>(testing::Field(&Mine::where, 4000)));
  register_function("fragile", [](double, double) {});
  EXPECT_THAT([&] { call(load(bytes)); },
              ThrowsMessage<std::invalid_argument>("argument 0 is not a number"));
}

TEST(HostFunctions, ACalleeLivesAsLongAsItsLastModule) {
  auto state = std::make_shared<int>(3);
  const std::weak_ptr<int> watcher = state;
  register_function("three", [own = std::move(state)] { return *own; });
  Module module =
      load(tk::build(tk::Schedule({}, {tk::compute({}, [] { return tk::call("three", {}); })})));
  EXPECT_TRUE(tenon_unregister_function("three"));
  EXPECT_THAT(call(module), ElementsAre(3));
  module.reset();
  EXPECT_TRUE(watcher.expired());
}

TEST(Language, SchedulesStatementsAndCustomCalls) {
  const tk::Expr n = tk::var("n");
  const tk::Tensor a = tk::placeholder({n + 2}, tk::Int(32), "a");
  const tk::Axis k = tk::reduce_axis(3);
  const tk::Tensor sums = tk::compute(
      {n}, [&](const tk::Expr& i) { return tk::sum(a(i + k), {k}); }, "sums", tk::Int(32));
  tk::for_(1, n, [&](const tk::Expr& i) {
    tk::within(tk::Scope::if_(sums(i) < sums(i - 1)), [&] { tk::store(sums(i), sums(i - 1)); });
  });
  tk::Schedule s({a}, {sums});
  s["sums_2"].vectorize(sums.axes()[0]);
  EXPECT_THAT(to_string(s), HasSubstr("vectorized for i in range(n)"));
  EXPECT_THAT(call(load(tk::build(s)), {1, 2, 3, -9, 20, 1}), ElementsAre(6, 6, 14, 14));

  const std::string program = R"(func.func @main(%x: tensor<4xi32>) -> tensor<2xi32> {
    %0 = stablehlo.custom_call @mine(%x) : (tensor<4xi32>) -> tensor<2xi32>
    %1 = stablehlo.negate %0 : tensor<2xi32>
    return %1 : tensor<2xi32>
  })";
  const CompileOptions options = {.call_targets = {tk::as_call_target(s, {"mine"})}};
  EXPECT_THAT(call(load(compile({{"model", program}}, options)), {1, 2, 3, 4}),
              ElementsAre(-6, -9));
  EXPECT_THAT(tk::build_object(s, "mine").header, HasSubstr("mine_module"));
  EXPECT_THAT(tk::emit_hls(s, {.sizes = {{"n", 4}}}).source, HasSubstr("ap_int<32> a[6]"));
}

TEST(Language, AnErrorCitesItsLine) {
  const tk::Tensor a = tk::placeholder({4}, tk::Float(32), "a");
  const auto past_the_end = [&](const tk::Expr& i) { return a(i + 1); };
  const std::string place = "api_test.cpp:" + std::to_string(__LINE__ - 1);
  EXPECT_THAT(
      [&] { tk::compute({4}, past_the_end); },
      ThrowsMessage<std::runtime_error>(HasSubstr(place + ": error: a[i + 1] is out of bounds")));
}

}  // namespace
}  // namespace tenon
