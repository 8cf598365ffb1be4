// What each instruction of the loop IR does, on every back end that this machine can run.
#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "tests/harness/executable.h"

namespace tenon::testing {
namespace {

using namespace loops;
using ::testing::ElementsAre;

Value integer(Builder& b, int64_t value) { return b.constant(Scalar::from_int(kI32, value)); }
Value add(Builder& b, Value x, Value y) { return b.compute(ScalarOp::Add, {x, y}); }

class Execution : public ::testing::TestWithParam<std::string> {
 protected:
  static Executable compile(std::vector<Function> functions) {
    return {std::move(functions), target_named(GetParam())};
  }

  // Copies `count` elements to or from `position`, between arrays that end at a guard page.
  static void expect_copy(ElementType element, int lanes, const Dim& count, int64_t size,
                          const Dim& position, bool scatter) {
    const auto value = [&](const Dim& dim, int64_t lane) {
      return dim.evaluate([&](Symbol symbol) { return symbol == kLane ? lane : size; });
    };
    const int64_t active = value(count, 0);
    int64_t extent = 0;
    for (int64_t k = 0; k < active; ++k) extent = std::max(extent, value(position, k) + 1);
    const Executable copy =
        compile({make_function({{element, {extent}}, {element, {active}}}, [&](Builder& b) {
          const Access spread = {kFirst, {position}, count};
          const Access dense = {kSecond, {kLane}, count};
          const Value x = b.append(Load{scatter ? dense : spread}, {}, {element, lanes});
          b.append(Store{scatter ? spread : dense}, {x});
        })});

    const int64_t bytes = element.bytes();
    const GuardedBytes spread(extent * bytes), dense(active * bytes);
    std::iota(spread.data(), spread.data() + extent * bytes, 1);
    std::iota(dense.data(), dense.data() + active * bytes, 100);
    std::vector<uint8_t> expected_spread(spread.data(), spread.data() + extent * bytes);
    std::vector<uint8_t> expected_dense(dense.data(), dense.data() + active * bytes);
    for (int64_t k = 0; k < active; ++k) {
      uint8_t* far = &expected_spread[value(position, k) * bytes];
      uint8_t* near = &expected_dense[k * bytes];
      std::memcpy(scatter ? far : near, scatter ? near : far, bytes);
    }
    copy.run({spread.data(), dense.data()}, {size});
    EXPECT_TRUE(std::ranges::equal(expected_spread, std::span(spread.data(), extent * bytes)) &&
                std::ranges::equal(expected_dense, std::span(dense.data(), active * bytes)))
        << to_string(element) << " at " << to_string(position) << ", " << to_string(count) << " = "
        << active << (scatter ? " stored" : " loaded");
  }
};

TEST_P(Execution, AccessesTouchOnlyTheirActiveLanes) {
  const Dim lane = kLane;
  const std::vector<std::pair<Dim, int64_t>> counts = {
      {16, 3}, {5, 3}, {kSize, 0}, {kSize, 11}, {kSize, 16}};
  for (const ElementType element : {kU8, kF32, kI64}) {
    for (const auto& [count, size] : counts) {
      for (const Dim& position : {lane, 2 * lane, count - 1 - lane, kSize * lane, Dim(3),
                                  floor_div(lane, 3), mod(5 * lane + 2, 7)}) {
        expect_copy(element, 16, count, size, position, /*scatter=*/false);
        expect_copy(element, 16, count, size, position, /*scatter=*/true);
      }
    }
  }
}

TEST_P(Execution, PatternsOfLanesStayWithinTheirSpan) {
  const Dim lane = kLane;
  const std::vector<std::pair<Dim, int64_t>> counts = {{32, 0}, {15, 0}, {kSize, 32}, {kSize, 9}};
  for (const ElementType element : {kU8, kF16, kF32, kI64}) {
    for (const auto& [count, size] : counts) {
      for (const Dim& position :
           {3 * lane, 130 - 4 * lane, mod(lane + 1, 3), 8 * mod(lane, 4) + floor_div(lane, 4),
            50 * floor_div(lane + 2, 5) + mod(lane + 2, 5)}) {
        expect_copy(element, 32, count, size, position, /*scatter=*/false);
        expect_copy(element, 32, count, size, position, /*scatter=*/true);
      }
    }
  }
}

TEST_P(Execution, SiblingsRunEachOfTheirTilesOnce) {
  const auto counter = [](const Dim& tiles, int64_t step) {
    return make_function(
        {{kI32, {4}}},
        [&](Builder& b) {
          const Dim tile = b.split_into_tiles(tiles);
          b.store(kFirst, {tile}, add(b, b.load(kFirst, {tile}), integer(b, step)));
        },
        Buffer::Argument);
  };
  const Function host = make_function({{kI32, {4}}, {kI32, {4}}, {kI32, {4}}}, [](Builder& b) {
    b.append(Launch{.callee = FunctionId{0}, .buffers = {kFirst}, .upcoming = {kThird}});
    b.append(Launch{.callee = FunctionId{1}, .buffers = {kSecond}, .is_sibling = true});
    b.append(Launch{.callee = FunctionId{0}, .buffers = {kThird}, .is_sibling = true});
    b.append(Launch{FunctionId{0}, {kThird}});
  });
  const Executable siblings = compile({counter(3, 1), counter(kSize, 10), host});
  for (const int64_t size : {0, 1, 4}) {
    std::vector<int32_t> first(4), second(4), third(4);
    siblings.run({first.data(), second.data(), third.data()}, {size});
    EXPECT_THAT(first, ElementsAre(1, 1, 1, 0));
    EXPECT_EQ(std::ranges::count(second, 10), size);
    EXPECT_THAT(third, ElementsAre(2, 2, 2, 0));
  }
}

TEST_P(Execution, InactiveLanesLoadZero) {
  std::vector<int32_t> in = {1, 2, 3, 4}, out(4, -1);
  compile({make_function({{kI32, {4}}, {kI32, {4}}}, [](Builder& b) {
    const Value x = b.append(Load{{kFirst, {kLane}, kSize}}, {}, {kI32, 4});
    b.append(Store{{kSecond, {kLane}, 4}}, {x});
  })}).run({in.data(), out.data()}, {3});
  EXPECT_THAT(out, ElementsAre(1, 2, 3, 0));
}

TEST_P(Execution, IndicesFromDataAreClamped) {
  std::vector<int32_t> table = {10, 11, 12}, out(8);
  std::vector<uint64_t> indices = {2, 0, 1, 3, UINT64_MAX, 1ULL << 63, 1ULL << 32, 0};
  compile({make_function({{kI32, {3}}, {kU64, {8}}, {kI32, {8}}}, [](Builder& b) {
    b.vectorized(8, 8, [&](const Dim& lane) {
      b.store(kThird, {lane}, b.load(kFirst, {b.bind_index(b.load(kSecond, {lane}), 0, 2)}));
    });
  })}).run({table.data(), indices.data(), out.data()});
  EXPECT_THAT(out, ElementsAre(12, 10, 11, 12, 12, 12, 12, 10));
}

TEST_P(Execution, IndexDivisionRoundsDown) {
  std::vector<int32_t> out(8);
  compile({make_function({{kI32, {8}}}, [](Builder& b) {
    b.vectorized(8, 8, [&](const Dim& lane) {
      b.store(kFirst, {lane}, b.index_value(floor_div(lane - 4, kSize), kI32));
    });
  })}).run({out.data()}, {3});
  EXPECT_THAT(out, ElementsAre(-2, -1, -1, -1, 0, 0, 0, 1));
}

TEST_P(Execution, ShufflesPickFromOperandsOfUnequalLength) {
  std::vector<int32_t> data = {1, 2, 3, 4};
  compile({make_function({{kI32, {4}}}, [](Builder& b) {
    b.vectorized(4, 4, [&](const Dim& lane) {
      b.store(kFirst, {lane}, b.shuffle({integer(b, 9), b.load(kFirst, {lane})}, {4, 0, 1, 1}));
    });
  })}).run({data.data()});
  EXPECT_THAT(data, ElementsAre(4, 9, 1, 1));
}

TEST_P(Execution, AReadKeepsItsValueAcrossAWrite) {
  std::vector<int32_t> out(2);
  compile({make_function({{kI32, {2}}}, [](Builder& b) {
    const Variable previous = b.variable(integer(b, 0)), current = b.variable(integer(b, 1));
    b.loop(
        0, kSize,
        [&](const Dim&) {
          const Value x = b.read(current);
          b.write(current, add(b, b.read(previous), x));
          b.write(previous, x);
        },
        /*unroll=*/4);
    b.store(kFirst, {0}, b.read(previous));
    b.store(kFirst, {1}, b.read(current));
  })}).run({out.data()}, {10});
  EXPECT_THAT(out, ElementsAre(55, 89));
}

TEST_P(Execution, ALoopOfLaunchesCarriesStackBuffers) {
  for (const bool always_inline : {false, true}) {
    Function step = make_function(
        {{kI32, {}}},
        [](Builder& b) { b.store(kFirst, {}, add(b, b.load(kFirst, {}), integer(b, 7))); },
        Buffer::Argument);
    step.always_inline = always_inline;
    const Function host = make_function({{kI32, {}}}, [](Builder& b) {
      const BufferId state = b.add_buffer({"state", kI32, {}, Buffer::Stack});
      b.store(state, {}, b.load(kFirst, {}));
      b.loop_while([&] { return b.compute(ScalarOp::Less, {b.load(state, {}), integer(b, 100)}); },
                   [&] { b.append(Launch{FunctionId{0}, {state}}); });
      b.store(kFirst, {}, b.load(state, {}));
    });
    int32_t number = 3;
    compile({step, host}).run({&number});
    EXPECT_EQ(number, 101);
  }
}

// A kernel that numbers its tiles by way of scratch memory, and fails at tile 5.
std::vector<Function> numbering_program() {
  const Function kernel = make_function(
      {{kI32, {kSize}}},
      [](Builder& b) {
        const Dim tile = b.split_into_tiles(kSize);
        b.add_buffer({"unused", kU8, {kSize}, Buffer::Scratch});
        const BufferId scratch = b.add_buffer({"number", kI32, {}, Buffer::Scratch});
        b.append(Check{{4 - tile}, "too many tiles"});
        b.store(scratch, {}, b.index_value(tile + 1, kI32));
        b.guard(
            {tile - 1}, [&] { b.store(kFirst, {tile}, b.load(scratch, {})); },
            [&] { b.store(kFirst, {tile}, integer(b, -1)); });
      },
      Buffer::Argument);
  return {kernel, make_function({{kI32, {kSize}}},
                                [](Builder& b) { b.append(Launch{FunctionId{0}, {kFirst}}); })};
}

TEST_P(Execution, ALaunchRunsEveryTile) {
  const Executable program = compile(numbering_program());
  std::vector<int32_t> out(4);
  EXPECT_EQ(program.run({out.data()}, {0}), "");
  EXPECT_THAT(out, ElementsAre(0, 0, 0, 0));
  EXPECT_EQ(program.run({out.data()}, {4}), "");
  EXPECT_THAT(out, ElementsAre(-1, 2, 3, 4));
}

TEST_P(Execution, AFailedCheckEndsTheCall) {
  std::vector<int32_t> out(6);
  EXPECT_EQ(compile(numbering_program()).run({out.data()}, {6}), "too many tiles");
  EXPECT_EQ(out[5], 0);
}

TEST_P(Execution, ACheckIgnoresInactiveLanes) {
  const Executable program = compile({make_function(
      {}, [](Builder& b) { b.append(Check{{2 - Dim(kLane)}, "out of range", 8, kSize}); })});
  EXPECT_EQ(program.run({}, {3}), "");
  EXPECT_EQ(program.run({}, {4}), "out of range");
}

INSTANTIATE_TEST_SUITE_P(Targets, Execution, ::testing::ValuesIn(runnable_targets()));

}  // namespace
}  // namespace tenon::testing
