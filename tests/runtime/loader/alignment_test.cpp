// FlatBuffers' verifier accepts a vector of 8-byte elements at any multiple of 4.
#include <cstring>
#include <sstream>

#include "runtime/loader/module_file.h"
#include "tests/runtime/harness.h"

namespace tenon::runtime {
namespace {

using namespace schema;

struct Field {
  const void* table;
  flatbuffers::voffset_t slot;
  size_t element_bytes;
};

// Moves a vector to the description's end, with its elements `shift` past a multiple of 8.
std::string load_with_moved(Field (*find)(const Module&), size_t shift) {
  std::string file = (std::stringstream() << std::ifstream(TENON_STORED_MODULE).rdbuf()).str();
  format::Header header{};
  std::memcpy(&header, file.data(), sizeof header);
  char* description = &file[sizeof header];
  const Field field = find(*GetModule(description));
  const auto* table = static_cast<const flatbuffers::Table*>(field.table);
  const auto* vector = table->GetPointer<const flatbuffers::Vector<uint8_t>*>(field.slot);
  auto* link = reinterpret_cast<char*>(const_cast<uint8_t*>(table->GetAddressOf(field.slot)));

  const size_t bytes = sizeof(uint32_t) + vector->size() * field.element_bytes;
  char* place = description + header.description_bytes + sizeof(uint32_t) + shift;
  std::memcpy(place, static_cast<const void*>(vector), bytes);
  flatbuffers::WriteScalar(link, static_cast<uint32_t>(place - link));
  header.description_bytes = place + bytes - description;
  header.description_hash =
      checksum(std::as_bytes(std::span(description, header.description_bytes)));
  header.header_hash =
      checksum(std::as_bytes(std::span(&header, 1)).first(offsetof(format::Header, header_hash)));
  std::memcpy(file.data(), &header, sizeof header);

  const tenon_load_options options = {.inspect_only = true};
  tenon_module* module = nullptr;
  std::string outcome =
      message(tenon_module_load_memory(file.data(), file.size(), &options, &module));
  tenon_module_free(module);
  return outcome;
}

TEST(Alignment, AMisalignedVectorOfWideElementsIsRefused) {
  for (const auto find : {
           +[](const Module& m) { return Field{m.weights()->Get(0), Weight::VT_SHAPE, 8}; },
           +[](const Module& m) {
             return Field{m.variants()->Get(0), Variant::VT_ENTRY_ADDRESSES, 8};
           },
           +[](const Module& m) {
             return Field{m.variants()->Get(0)->functions()->Get(0), Function::VT_SIZES,
                          sizeof(SizeStep)};
           },
       }) {
    EXPECT_EQ(load_with_moved(find, 0), "");
    EXPECT_THAT(load_with_moved(find, 4), testing::HasSubstr("damaged"));
  }
}

}  // namespace
}  // namespace tenon::runtime
