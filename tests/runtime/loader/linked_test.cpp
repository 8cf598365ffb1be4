// Linked modules, made by hand around a function of this file.
#include <cstring>

#include "runtime/abi/abi.h"
#include "runtime/abi/module_format.h"
#include "runtime/loader/module_file.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

using testing::HasSubstr;

int calls = 0;

int32_t count_call(const abi::Env*, void* const*, int64_t, int64_t, void*) {
  ++calls;
  return 0;
}

// One function, without inputs or results, whose code is at that position among the entries.
flatbuffers::DetachedBuffer describe(uint64_t position) {
  using namespace schema;
  flatbuffers::FlatBufferBuilder b;
  const auto none = b.CreateVector<uint64_t>({}).o;
  const auto name = b.CreateString("main");
  const auto sizes = b.CreateVectorOfStructs<SizeStep>({{0, 0, SizeOp::Constant}});
  const auto functions =
      b.CreateVector({CreateFunction(b, name, none, none, sizes, none, none, none)});
  const auto architecture = b.CreateString(tenon_cpu_architecture());
  const auto entries = b.CreateVector({position});
  const auto variants =
      b.CreateVector({CreateVariant(b, name, architecture, none, CodeFormat::Linked, none, entries,
                                    none, none, none, 0, 0, functions)});
  b.Finish(CreateModule(b, name, 0, none, none, variants));
  return b.Release();
}

class Linked : public testing::Test {
 protected:
  ~Linked() override { tenon_module_free(module_); }

  tenon_linked_module link(uint64_t position, size_t offset = 0) {
    const flatbuffers::DetachedBuffer description = describe(position);
    format::Header header = {.magic = format::kMagic,
                             .version = format::kVersion,
                             .description_bytes = description.size(),
                             .description_hash = checksum(
                                 std::as_bytes(std::span(description.data(), description.size()))),
                             .data_offset = sizeof header + description.size(),
                             .data_hash = checksum({})};
    header.header_hash =
        checksum(std::as_bytes(std::span(&header, 1)).first(offsetof(format::Header, header_hash)));
    std::memcpy(&bytes_[offset], &header, sizeof header);
    std::memcpy(&bytes_[offset + sizeof header], description.data(), description.size());
    return {&bytes_[offset], header.data_offset, entries_.data(), entries_.size()};
  }

  std::string load(const tenon_linked_module& linked) {
    return message(tenon_module_load_linked(&linked, nullptr, &module_));
  }

  tenon_module* module_ = nullptr;

 private:
  alignas(64) std::array<char, 1024> bytes_{};
  std::array<void (*)(), 2> entries_ = {nullptr, reinterpret_cast<void (*)()>(count_call)};
};

TEST_F(Linked, RunsItsEntryAndIsNotCopied) {
  const tenon_linked_module linked = link(1);
  ASSERT_EQ(load(linked), "");
  EXPECT_EQ(tenon_module_get_info(module_)->file_data, linked.file_data);
  tenon_context* context = nullptr;
  ASSERT_EQ(message(tenon_context_create(module_, &context)), "");
  calls = 0;
  EXPECT_EQ(message(tenon_context_call(context, 0, nullptr, 0, nullptr, 0)), "");
  EXPECT_EQ(calls, 1);
  tenon_context_free(context);
}

TEST_F(Linked, AnEntryThatIsNotThereIsRefused) {
  for (const uint64_t position : {uint64_t{0}, uint64_t{2}, uint64_t{1} << 32 | 1}) {
    EXPECT_THAT(load(link(position)), HasSubstr("not among the linked ones"));
  }
}

TEST_F(Linked, MisalignedBytesAreRefused) {
  EXPECT_THAT(load(link(1, /*offset=*/32)), HasSubstr("aligned to 64 bytes"));
}

TEST_F(Linked, ItsBytesAloneAreRefused) {
  const tenon_linked_module linked = link(1);
  EXPECT_THAT(
      message(tenon_module_load_memory(linked.file_data, linked.file_bytes, nullptr, &module_)),
      HasSubstr("tenon_module_load_linked"));
}

}  // namespace
}  // namespace tenon::runtime
