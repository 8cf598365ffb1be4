// Portable code inside a module, by way of the C API: which variant runs, and what it maps.
#include <gmock/gmock.h>
#include <xxhash.h>

#include <fstream>

#include "codegen/llvm/llvm_backend.h"
#include "codegen/portable/portable_backend.h"
#include "module_generated.h"
#include "runtime/abi/module_format.h"
#include "runtime/portable/bytecode.h"
#include "tenon/runtime.h"
#include "tests/harness/executable.h"

namespace tenon::testing {
namespace {

using namespace loops;
using ::testing::HasSubstr;

constexpr int kTiles = 1000;
constexpr BufferId kOut{0};

// Each tile writes its own number, which it passes through the worker's scratch.
std::vector<Function> numbering() {
  const Function kernel = make_function(
      {{kI32, {kTiles}}},
      [](Builder& b) {
        const Dim tile = b.split_into_tiles(kTiles);
        const BufferId scratch = b.add_buffer({"number", kI32, {}, Buffer::Scratch});
        b.store(scratch, {}, b.index_value(tile, kI32));
        b.store(kOut, {tile}, b.load(scratch, {}));
      },
      Buffer::Argument);
  return {kernel, make_function({{kI32, {kTiles}}},
                                [](Builder& b) { b.append(Launch{FunctionId{0}, {kOut}}); })};
}

std::unique_ptr<schema::FunctionT> signature() {
  auto function = std::make_unique<schema::FunctionT>();
  const auto size = [&](int64_t value) {
    function->sizes.emplace_back(value, 0, schema::SizeOp::Constant);
    return static_cast<uint32_t>(function->sizes.size() - 1);
  };
  function->name = "main";
  function->results.push_back(std::make_unique<schema::PortT>(
      schema::PortT{.name = "numbers", .dtype = "i32", .shape = {size(kTiles)}}));
  function->buffers.emplace_back(0, size(kTiles * kI32.bytes()), schema::BufferKind::Result);
  function->scratch_bytes = size(numbering()[0].scratch_bytes().offset());
  return function;
}

class Variants : public ::testing::Test {
 protected:
  schema::VariantT& add(const std::string& name) {
    const Target target = target_named(name);
    const bool is_portable = target.architecture == Target::Portable;
    const Program program = make_program(numbering(), target);
    const codegen::Image image =
        is_portable ? codegen::compile_portable(program) : codegen::compile_native(program, target);
    auto& variant = *description_.variants.emplace_back(std::make_unique<schema::VariantT>());
    variant.name = name;
    variant.architecture = is_portable ? name : target.triple.substr(0, target.triple.find('-'));
    variant.features = target.features;
    variant.format = is_portable ? schema::CodeFormat::Bytecode : schema::CodeFormat::Elf;
    variant.code.assign(image.code.begin(), image.code.end());
    variant.entry_addresses = image.entry_addresses;
    variant.functions.push_back(signature());
    return variant;
  }

  // Returns the name of the selected variant, or the error.
  std::string load(const tenon_load_options& options) {
    flatbuffers::FlatBufferBuilder builder;
    builder.Finish(schema::Module::Pack(builder, &description_));
    const std::string_view body(reinterpret_cast<const char*>(builder.GetBufferPointer()),
                                builder.GetSize());
    format::Header header = {.magic = format::kMagic,
                             .version = format::kVersion,
                             .description_bytes = body.size(),
                             .description_hash = XXH3_64bits(body.data(), body.size()),
                             .data_offset = sizeof(format::Header) + body.size(),
                             .data_hash = XXH3_64bits("", 0)};
    header.header_hash = XXH3_64bits(&header, offsetof(format::Header, header_hash));
    const std::string file =
        std::string(reinterpret_cast<const char*>(&header), sizeof(header)).append(body);

    tenon_module* module = nullptr;
    const std::string error =
        message(tenon_module_load_memory(file.data(), file.size(), &options, &module));
    module_.reset(module);
    const tenon_module_info* info = error.empty() ? tenon_module_get_info(module) : nullptr;
    return info != nullptr ? info->variants[info->selected_variant].name : error;
  }

  void expect_numbers() const {
    tenon_context* context = nullptr;
    ASSERT_EQ(message(tenon_context_create(module_.get(), &context)), "");
    std::vector<int32_t> numbers(kTiles, -1);
    const tenon_buffer result = {numbers.data(), numbers.size() * sizeof(int32_t)};
    EXPECT_EQ(message(tenon_context_call(context, 0, nullptr, 0, &result, 1)), "");
    tenon_context_free(context);
    for (int i = 0; i < kTiles; ++i) ASSERT_EQ(numbers[i], i);
  }

 private:
  static std::string message(tenon_status* status) {
    std::string text = status == nullptr ? "" : tenon_status_message(status);
    tenon_status_free(status);
    return text;
  }

  schema::ModuleT description_;
  std::unique_ptr<tenon_module, decltype(&tenon_module_free)> module_{nullptr, tenon_module_free};
};

int executable_mappings() {
  std::ifstream maps("/proc/self/maps");
  int count = 0;
  for (std::string line; std::getline(maps, line);) count += line[line.find(' ') + 3] == 'x';
  return count;
}

TEST_F(Variants, PortableCodeRunsOnAnyNumberOfThreadsAndUnderGuard) {
  add("portable");
  for (const int threads : {1, 2, 5}) {
    for (const bool guard : {false, true}) {
      ASSERT_EQ(load({.threads = threads, .guard = guard}), "portable");
      expect_numbers();
    }
  }
}

TEST_F(Variants, PortableCodeStandsInForWhatTheMachineCannotRun) {
  add("x86-64-v2").features = {"a-future-extension"};
  add("aarch64").architecture = "another";
  add("portable");
  ASSERT_EQ(load({}), "portable");
  expect_numbers();
}

TEST_F(Variants, OnlyNativeCodeMapsExecutableMemory) {
  const std::string native = runnable_targets().back();
  if (native == "portable") GTEST_SKIP() << "there is no native target for this machine";
  add(native);
  add("portable");
  const int before = executable_mappings();
  ASSERT_EQ(load({.variant = "portable"}), "portable");
  expect_numbers();
  EXPECT_EQ(executable_mappings(), before);
  ASSERT_EQ(load({}), native);
  expect_numbers();
  EXPECT_GT(executable_mappings(), before);
}

TEST_F(Variants, AskingForAbsentPortableCodeIsAnError) {
  add("aarch64");
  EXPECT_THAT(load({.variant = "portable"}), HasSubstr("not compiled for 'portable'"));
}

TEST_F(Variants, InvalidBytecodeIsRefusedThoughItsChecksumHolds) {
  std::vector<uint8_t>& code = add("portable").code;
  code[code.size() - sizeof(bytecode::Word)] = 0xFF;
  EXPECT_THAT(load({}), HasSubstr("in its portable code, an instruction is unknown"));
}

}  // namespace
}  // namespace tenon::testing
