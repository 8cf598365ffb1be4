#include "loops/aliasing.h"

#include <gmock/gmock.h>

#include "loops/parser.h"

namespace tenon::loops {
namespace {

using testing::HasSubstr;

// `a` and `also_a` share a slot, and `weight` is read-only. @staged uses the slot of `b`.
std::string fault_in(std::string_view host_code) {
  const Program program = parse(fmt::format(R"(
    func @add {{
      argument x: f32[]
      argument y: f32[]
      argument sum: f32[]
      %0: f32 = load x[]
      %1: f32 = load y[]
      %2: f32 = add %0, %1
      store %2 to sum[]
    }}
    func @increase {{
      argument x: f32[]
      %0: f32 = load x[]
      %1: f32 = add %0, %0
      store %1 to x[]
    }}
    func @staged {{
      argument x: f32[]
      argument y: f32[]
      table temporary: f32[] = 2
      launch @add(x, x, temporary)
      launch @add(temporary, x, y)
    }}
    func @main {{
      table a: f32[] = 0
      table also_a: f32[] = 1
      table b: f32[] = 2
      table c: f32[] = 3
      table weight: f32[] = 4
      stack local: f32[]
      {}
    }}
    entry @main)",
                                            host_code));
  const std::vector<std::vector<TableMemory>> tables = {{{0}, {0}, {1}, {2}, {3, true}}};
  try {
    verify_aliasing(program, tables);
  } catch (const InternalError& error) {
    return error.what();
  }
  return "";
}

TEST(Aliasing, ReadsMayShareMemoryAndAnUpdateMayBeInPlace) {
  EXPECT_EQ(fault_in("launch @add(a, also_a, b) launch @increase(b) launch @add(b, b, a)"), "");
  EXPECT_EQ(fault_in("launch @staged(weight, c)"), "");
}

TEST(Aliasing, AWrittenBufferIsNoOtherArgument) {
  for (const char* code : {"launch @add(a, b, a)", "launch @add(a, b, also_a)",
                           "launch @add(local, b, local)", "launch @staged(a, also_a)"}) {
    EXPECT_THAT(fault_in(code), HasSubstr("also has as another buffer")) << code;
  }
}

TEST(Aliasing, AnArgumentIsNoTemporaryOfTheCallee) {
  EXPECT_THAT(fault_in("launch @staged(b, c)"), HasSubstr("also has as another buffer"));
}

TEST(Aliasing, ReadOnlyMemoryIsNotWrittenThroughACallee) {
  EXPECT_THAT(fault_in("launch @staged(a, weight)"), HasSubstr("read-only"));
}

TEST(Aliasing, SiblingsShareOnlyWhatTheyRead) {
  EXPECT_EQ(fault_in("launch @add(a, weight, b) launch @add(a, weight, c) sibling"), "");
  for (const char* code :
       {"launch @add(a, a, b) launch @add(b, b, c) sibling",
        "launch @add(a, a, b) launch @increase(c) sibling launch @increase(also_a) sibling"}) {
    EXPECT_THAT(fault_in(code), HasSubstr("its sibling touches")) << code;
  }
  EXPECT_THAT(fault_in("launch @increase(a) sibling"), HasSubstr("follows no launch"));
}

}  // namespace
}  // namespace tenon::loops
