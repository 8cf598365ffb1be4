// Stages that branch and loop, and specializations: in the runtime and on the reference back end.
#include "graph/stages.h"

#include <gmock/gmock.h>
#include <xxhash.h>

#include <cstring>

#include "driver/pipeline.h"
#include "embed/reference_module.h"
#include "graph/parser.h"
#include "module_generated.h"
#include "runtime/abi/module_format.h"
#include "tests/native/loaded_module.h"

namespace tenon::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

// Keeps the last `width` elements of its state followed by x, `turns` times, and counts in a
// global.
constexpr std::string_view kGrowingLoop = R"(
global @count: i64[] = 0
func @start(%x: i64[s0], %turns: i64[], %width: i64[], %count: i64[]) {
  yield %turns, %x, %count
}
func @turn(%x: i64[s1], %turns: i64[], %width: i64[], %left: i64[], %state: i64[s2], %count: i64[]) {
  %one: i64[] = constant 1
  %rest = subtract %left, %one
  %more: i1[] = less %one, %left
  %joined: i64[s2 + s1] = concatenate %state, %x axis 0
  %kept: i64[min(s2 + s1, s3)] = view %joined at [d0 + s2 + s1 - min(s2 + s1, s3)]
  %counted = add %count, %one
  yield %more, %rest, %kept, %counted
}
func @end(%x: i64[s4], %turns: i64[], %width: i64[], %a: i64[s5], %b: i64[s5], %count: i64[]) {
  %sum = add %a, %b
  yield %sum, %count, %count
}
stage "main" = @start writes [0, 5] next [1] { global @count }
stage "main" = @turn reads [0, 5] writes [1, 0, 5] next [2, 1] {
  global @count
  size s1 "n" = input 0 axis 0
  size s2 "length" = input 4 axis 0
  size s3 "width" = input 2
  check s3 >= 0
}
entry "main" = @end reads [5, 5] { global @count }
)";

// The first is for equal lengths, the second for a scalar, and the third for another rank.
constexpr std::string_view kSpecialized = R"(
func @measure(%x: i64[s0], %y: i64[s0], %k: i64[]) { yield %k }
func @equal(%x: i64[s1], %y: i64[s1], %k: i64[], %mode: i64[]) {
  %sum = add %x, %y
  yield %sum
}
func @broadcast(%x: i64[s3], %y: i64[1], %k: i64[]) { yield %x }
func @matrix(%x: i64[s4, s5], %y: i64[s6], %k: i64[]) { yield %x }
stage "main" = @measure writes [0] next [1] assumes_shapes {
  input "x": i64[s0]
  input "it's y": i64[s0]
  input "k": i64[]
}
entry "main" = @equal reads [0] {
  size s1 "n" = input 0 axis 0
  size s2 "k[0]" = input 3
  check s2 >= 0 else "k is negative"
  check 1 - s2 >= 0 else "k is {0}" with [s2] assumed
}
entry "main" = @broadcast assumes_shapes {}
entry "main" = @matrix assumes_shapes {}
)";

Tensor integers(std::vector<int64_t> shape, const std::vector<int64_t>& values) {
  Tensor tensor(kI64, std::move(shape));
  std::ranges::copy(std::as_bytes(std::span(values)), tensor.bytes().begin());
  return tensor;
}
Tensor list_of(const std::vector<int64_t>& values) {
  return integers({std::ssize(values)}, values);
}
Tensor scalar_of(int64_t value) { return integers({}, {value}); }

std::string compile_text(std::string_view text, const std::string& target = "portable") {
  return compile_module(graph::parse(text), {.targets = {target}});
}

// Runs `test` with a way to call "main", for each back end.
void on_each_back_end(std::string_view text, const auto& test) {
  for (const std::string target : {"host", "portable"}) {
    SCOPED_TRACE(target);
    LoadedModule module(compile_text(text, target), {.guard = target == "portable"});
    test([&](std::vector<Tensor> inputs) { return module.call("main", std::move(inputs)); });
  }
  ReferenceModule module(graph::parse(text), nullptr, 0);
  test([&](std::vector<Tensor> inputs) { return module.call(0, std::move(inputs)); });
}

TEST(Stages, ALoopGrowsItsState) {
  on_each_back_end(kGrowingLoop, [](const auto& call) {
    EXPECT_THAT(call({list_of({1, 2}), scalar_of(2), scalar_of(5)}),
                ElementsAre(list_of({4, 2, 4, 2, 4}), scalar_of(2)));
    EXPECT_THAT(call({list_of({}), scalar_of(1), scalar_of(5)}),
                ElementsAre(list_of({}), scalar_of(3)));
    const std::vector<Tensor> long_one =
        call({list_of(std::vector<int64_t>(100, 3)), scalar_of(99), scalar_of(1 << 20)});
    EXPECT_EQ(long_one[0], list_of(std::vector<int64_t>(10000, 6)));
  });
}

TEST(Stages, ALoopKeepsTheMemoryLimitAndAFailurePutsTheGlobalsBack) {
  LoadedModule module(compile_text(kGrowingLoop), {.threads = 1, .memory_limit = 4 << 20});
  const Tensor x = list_of(std::vector<int64_t>(10000));
  EXPECT_THAT([&] { module.call("main", {x, scalar_of(INT64_MAX), scalar_of(1 << 30)}); },
              ThrowsMessage<Error>(HasSubstr("the limit is 4.0 MiB")));
  EXPECT_EQ(module.call("main", {x, scalar_of(3), scalar_of(1)})[1], scalar_of(3));
}

TEST(Stages, AnEndlessLoopCanBeInterrupted) {
  LoadedModule module(compile_text(kGrowingLoop), {});
  tenon_context_set_interrupt(module.context(), {[](void*) { return true; }});
  EXPECT_THAT([&] { module.call("main", {list_of({1}), scalar_of(INT64_MAX), scalar_of(1)}); },
              ThrowsMessage<Error>(HasSubstr("interrupted")));
  EXPECT_EQ(module.call("main", {list_of({1}), scalar_of(3), scalar_of(1)})[1], scalar_of(3));
}

TEST(Stages, ACallGoesOnFromItsPlanOnlyIfWhatThatReadIsUnchanged) {
  LoadedModule module(compile_text(kGrowingLoop), {});
  int64_t one = 1, x = 5, turns = 2, width = 1, sum = 0, count = 0;
  const tenon_tensor inputs[] = {
      {"i64", 1, &one, &x}, {"i64", 0, nullptr, &turns}, {"i64", 0, nullptr, &width}};
  const tenon_buffer results[] = {{&sum, 8}, {&count, 8}};
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan(module.context(), 0, inputs, 3, &plan));
  x = 7;
  check(tenon_context_call(module.context(), 0, inputs, 3, results, 2));
  EXPECT_EQ(sum, 14);
  EXPECT_EQ(count, 2);  // the plan's turns were undone
}

// The module with a changed description, and checksums that match it.
std::string tampered(const std::string& file, const auto& change) {
  format::Header header;
  std::memcpy(&header, file.data(), sizeof header);
  const auto description = schema::UnPackModule(file.data() + sizeof header);
  change(description->variants[0]->functions);
  flatbuffers::FlatBufferBuilder b;
  b.Finish(schema::Module::Pack(b, description.get()));
  header.description_bytes = b.GetSize();
  header.description_hash = XXH3_64bits(b.GetBufferPointer(), b.GetSize());
  header.header_hash = XXH3_64bits(&header, offsetof(format::Header, header_hash));
  std::string changed(reinterpret_cast<const char*>(&header), sizeof header);
  changed.append(reinterpret_cast<const char*>(b.GetBufferPointer()), b.GetSize());
  changed.resize(header.data_offset);
  return changed + file.substr(header.data_offset);
}

TEST(Stages, DamagedLinksAreRefused) {
  using Functions = std::vector<std::unique_ptr<schema::FunctionT>>;
  const std::string file = compile_text(kGrowingLoop, "host");
  const auto call = [&](const auto& change) {
    LoadedModule(tampered(file, change), {})
        .call("main", {list_of({1}), scalar_of(2), scalar_of(2)});
  };
  call([](Functions&) {});
  for (const auto change : std::initializer_list<void (*)(Functions&)>{
           [](Functions& f) { f[1]->next[0] = 3; }, [](Functions& f) { f[0]->next.push_back(1); },
           [](Functions& f) { f[1]->next.clear(); }, [](Functions& f) { f[1]->writes.pop_back(); },
           [](Functions& f) { f[1]->writes[0] = 5; },
           [](Functions& f) { f[1]->reads[0] = UINT32_MAX; },
           [](Functions& f) { f[2]->reads[0] = 4; }, [](Functions& f) { f[0]->reads = {0}; },
           [](Functions& f) { f[2]->is_stage = true; }}) {
    EXPECT_THAT([&] { call(change); }, ThrowsMessage<Error>(HasSubstr("damaged")));
  }
}

TEST(Stages, ATextMayNotReadASlotThatSomePathLeavesUnwritten) {
  EXPECT_THAT(
      [] {
        graph::parse(R"(
    func @f(%c: i1[]) { yield %c }
    func @g(%c: i1[], %d: i1[]) { yield %d }
    stage "main" = @f writes [0] next [1, 2] {}
    stage "main" = @f writes [1] next [2] {}
    entry "main" = @g reads [1] {})");
      },
      ThrowsMessage<Error>(HasSubstr("a slot is written before it is read")));
}

TEST(Specializations, ACallTakesTheFirstThatDoesNotRefuseIt) {
  on_each_back_end(kSpecialized, [](const auto& call) {
    const Tensor x = list_of({1, 2}), matrix = integers({1, 2}, {1, 2});
    EXPECT_EQ(call({x, x, scalar_of(0)})[0], list_of({2, 4}));
    EXPECT_EQ(call({x, list_of({7}), scalar_of(0)})[0], x);
    EXPECT_EQ(call({matrix, x, scalar_of(0)})[0], matrix);
    EXPECT_EQ(call({list_of({3}), list_of({4}), scalar_of(1)})[0], list_of({7}));
    EXPECT_EQ(call({list_of({3}), list_of({4}), scalar_of(2)})[0], list_of({3}));
    EXPECT_THAT(
        [&] { call({list_of({3}), list_of({4}), scalar_of(-1)}); },
        ThrowsMessage<Error>(AllOf(HasSubstr("k is negative"), ::testing::Not(HasSubstr("note")))));
    EXPECT_THAT([&] { call({x, x, scalar_of(2)}); }, ThrowsMessage<Error>(HasSubstr("k is 2")));
  });
}

TEST(Specializations, ARefusalGivesTheExampleThatMendsIt) {
  const std::vector<Tensor> inputs = {list_of({1, 2}), list_of({1, 2}), scalar_of(2)};
  LoadedModule module(compile_text(kSpecialized), {});
  EXPECT_EQ(module.info().function_count, 1);
  EXPECT_THAT([&] { module.call("main", inputs); },
              ThrowsMessage<Error>(HasSubstr(
                  R"(tenon compile MODEL --example 'x=[2] "it'\''s y"=[2] k=[] k[0]=2')")));
  const tenon_refusal* refusal = tenon_context_refusal(module.context());
  ASSERT_NE(refusal, nullptr);
  EXPECT_STREQ(refusal->reason, "k is 2");
  module.call("main", {inputs[0], inputs[1], scalar_of(0)});
  EXPECT_EQ(tenon_context_refusal(module.context()), nullptr);
  try {
    ReferenceModule(graph::parse(kSpecialized), nullptr, 0).call(0, inputs);
    FAIL();
  } catch (const UnexpectedCall& call) {
    EXPECT_EQ(call.example, (ExampleCall{{{"x", {2}}, {"it's y", {2}}, {"k", {}}}, {{"k[0]", 2}}}));
  }
}

}  // namespace
}  // namespace tenon::testing
