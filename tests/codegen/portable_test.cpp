// What is particular to portable code: its matmul instruction, its frames and its validation.
#include <gmock/gmock.h>

#include <cstring>
#include <numeric>

#include "codegen/portable/portable_backend.h"
#include "runtime/portable/bytecode.h"
#include "runtime/portable/interpreter.h"
#include "tests/harness/executable.h"

namespace tenon::testing {
namespace {

using namespace loops;
using bytecode::FunctionHeader;
using bytecode::ImageHeader;
using bytecode::Op;
using bytecode::Opcode;
using bytecode::Word;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr BufferId kLeft{0}, kRight{1}, kProduct{2};

Program portable_program(std::vector<Function> functions) {
  return make_program(std::move(functions), target_named("portable"));
}

std::string listing(const Function& function) {
  return codegen::emit_bytecode_listing(portable_program({function}));
}

// out = left[:, first:] * right[first:, :], and only `active` columns of it.
Function product(ElementType type, int rows, int columns, int first, int active,
                 std::optional<ElementType> right_type = {}) {
  const std::vector<Parameter> parameters = {{type, {rows, kSize}},
                                             {right_type.value_or(type), {kSize, columns}},
                                             {type, {rows, columns}}};
  return make_function(parameters, [&](Builder& b) {
    b.vectorized(columns, active, [&](const Dim& lane) {
      std::vector<Variable> sums(rows);
      for (Variable& sum : sums) sum = b.variable(b.constant({type}, columns));
      b.tile_product(sums, kSize - first, 1, [&](const Dim& step, TileProduct& factors) {
        factors.right = {{kRight, {first + step, lane}}};
        for (int r = 0; r < rows; ++r) factors.left.push_back({kLeft, {r, first + step}});
      });
      for (int r = 0; r < rows; ++r) b.store(kProduct, {r, lane}, b.read(sums[r]));
    });
  });
}

template <typename T>
void expect_product(ElementType type, int rows, int columns, int first, int active) {
  const Executable program({product(type, rows, columns, first, active)}, target_named("portable"));
  for (const int depth : {0, 1, 7, 33}) {
    std::vector<T> left(rows * depth), right(depth * columns), out(rows * columns);
    std::iota(left.begin(), left.end(), -9);
    std::iota(right.begin(), right.end(), -40);
    std::vector<T> expected(out.size());
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < active; ++c) {
        for (int k = first; k < depth; ++k) {
          expected[r * columns + c] += left[r * depth + k] * right[k * columns + c];
        }
      }
    }
    program.run({left.data(), right.data(), out.data()}, {depth});
    EXPECT_EQ(out, expected) << rows << "x" << depth << "x" << columns << " from " << first;
  }
}

TEST(PortableMatmul, TheLoopOverTheDepthIsOneInstruction) {
  const std::string text = listing(product(kF32, 6, 16, 0, 16));
  EXPECT_THAT(text, HasSubstr("MatmulTile.f32 x6"));
  EXPECT_THAT(text, Not(HasSubstr("MultiplyAdd")));
}

TEST(PortableMatmul, EveryShapeOfTileGivesTheProduct) {
  for (const int rows : {1, 2, 3, 4, 5, 6, 7}) {
    for (const int columns : {8, 16, 64}) {
      for (const int first : {0, 2}) {
        expect_product<float>(kF32, rows, columns, first, columns);
        expect_product<float>(kF32, rows, columns, first, columns - 3);
        expect_product<double>(kF64, rows, columns, first, columns);
        expect_product<int32_t>(kI32, rows, columns, first, columns);
      }
    }
  }
}

TEST(PortableMatmul, HalvesWidenInsideTheInstruction) {
  constexpr int kRows = 4, kDepth = 5, kColumns = 32;
  for (const ElementType half : {kBF16, kF16}) {
    const Function function = product(kF32, kRows, kColumns, 0, kColumns, half);
    EXPECT_THAT(listing(function), HasSubstr("MatmulTile.f32." + to_string(half)));

    std::vector<float> left(kRows * kDepth), out(kRows * kColumns), expected = out;
    std::iota(left.begin(), left.end(), -9);
    std::vector<uint16_t> right;
    for (int i = 0; i < kDepth * kColumns; ++i) {
      right.push_back(Scalar::from_int(half, i - 40).bits);
      for (int r = 0; r < kRows; ++r) {
        expected[r * kColumns + i % kColumns] += left[r * kDepth + i / kColumns] * float(i - 40);
      }
    }
    Executable({function}, target_named("portable"))
        .run({left.data(), right.data(), out.data()}, {kDepth});
    EXPECT_EQ(out, expected);
  }
}

TEST(PortableFrame, ALongChainOfValuesReusesItsRegisters) {
  const auto frames_bytes = [](int length) {
    const Function chain = make_function({{kF32, {256}}}, [&](Builder& b) {
      b.vectorized(256, 256, [&](const Dim& lane) {
        Value x = b.load(kLeft, {lane});
        for (int i = 0; i < length; ++i) x = b.compute(ScalarOp::Add, {x, x});
        b.store(kLeft, {lane}, x);
      });
    });
    const std::string code = codegen::compile_portable(portable_program({chain})).code;
    return runtime::portable::frames_bytes(std::as_bytes(std::span(code)));
  };
  EXPECT_EQ(frames_bytes(1000), frames_bytes(2));
}

// Valid code with an operand of each kind, for the tests to damage.
class PortableValidation : public ::testing::Test {
 protected:
  PortableValidation() {
    const Function kernel = make_function(
        {{kF64, {kSize}}},
        [](Builder& b) {
          b.append(Check{{kSize}, "negative"});
          b.loop(0, kSize, [&](const Dim& i) {
            b.store(kLeft, {i}, b.compute(ScalarOp::Tan, {b.load(kLeft, {i})}));
          });
        },
        Buffer::Argument);
    const Function host = make_function(
        {{kF64, {kSize}}}, [](Builder& b) { b.append(Launch{FunctionId{0}, {kLeft}}); });
    const codegen::Image image = codegen::compile_portable(portable_program({kernel, host}));
    words_.resize(image.code.size() / sizeof(Word));
    std::memcpy(words_.data(), image.code.data(), image.code.size());
    entries_ = image.entry_addresses;
  }

  std::string fault(std::span<const Word> words) const {
    const char* text = runtime::portable::validate(std::as_bytes(words), entries_, {1, 1, 1, 1});
    return text == nullptr ? "" : text;
  }

  std::string fault_with(size_t position, Word word) const {
    std::vector<Word> damaged = words_;
    damaged[position] = word;
    return fault(damaged);
  }

  std::vector<size_t> instructions() const {
    std::vector<size_t> starts;
    for (size_t at = bytecode::kWordsOf<ImageHeader>; at < words_.size();) {
      const size_t end = at + bytecode::kWordsOf<FunctionHeader> + words_[at];
      at += bytecode::kWordsOf<FunctionHeader>;
      for (; at < end; at += 1 + Opcode::decode(words_[at]).operand_count()) starts.push_back(at);
    }
    return starts;
  }

  std::vector<Word> words_;
  std::vector<uint64_t> entries_;
};

TEST_F(PortableValidation, OnlyTheWholeCodeIsValid) {
  EXPECT_EQ(fault(words_), "");
  for (size_t size = 0; size < words_.size(); ++size) {
    EXPECT_NE(fault(std::span(words_).first(size)), "") << size;
  }
}

TEST_F(PortableValidation, AnotherVersionIsRefused) {
  EXPECT_THAT(fault_with(1, bytecode::kVersion + 1), HasSubstr("version"));
}

TEST_F(PortableValidation, FramesMustFitTheScratch) {
  EXPECT_THAT(fault_with(2, words_[2] - bytecode::kFrameAlignment), HasSubstr("frame"));
}

TEST_F(PortableValidation, AnUnknownInstructionOrTypeIsRefused) {
  for (const size_t at : instructions()) {
    EXPECT_THAT(fault_with(at, words_[at] | 0xFF), HasSubstr("unknown"));
    EXPECT_THAT(fault_with(at, words_[at] | 0xF00), HasSubstr("unknown"));
    EXPECT_THAT(fault_with(at, words_[at] | 0xF000), HasSubstr("unknown"));
    Opcode from_half = Opcode::decode(words_[at]);  // none of these is an F32 instruction
    from_half.source = bytecode::Type::F16;
    EXPECT_THAT(fault_with(at, from_half.encode()), HasSubstr("unknown"));
  }
}

TEST_F(PortableValidation, EveryOperandIsHeldToItsRange) {
  for (const size_t at : instructions()) {
    const Opcode opcode = Opcode::decode(words_[at]);
    for (size_t k = 0; k < opcode.operand_count(); ++k) {
      if (opcode.letter(k) == 'w') continue;
      for (const Word word : {Word{1} << 20, Word{1} << 31, -Word{1 << 20}}) {
        EXPECT_THAT(fault_with(at + 1 + k, word), HasSubstr("operand")) << opcode.letter(k);
      }
    }
  }
}

TEST_F(PortableValidation, ControlStaysOnInstructionsAndNeverRecurses) {
  const size_t host = entries_[0] / sizeof(Word);
  for (const size_t at : instructions()) {
    const Op op = Opcode::decode(words_[at]).op;
    if (op == Op::Jump) EXPECT_THAT(fault_with(at + 1, 1), HasSubstr("operand"));
    if (op == Op::Launch) EXPECT_THAT(fault_with(at + 3, host - at), HasSubstr("operand"));
  }
  entries_[0] += sizeof(Word);
  EXPECT_THAT(fault(words_), HasSubstr("entry"));
}

}  // namespace
}  // namespace tenon::testing
