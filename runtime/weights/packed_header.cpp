#include "runtime/weights/packed_header.h"

#include <cstring>

#include "runtime/abi/module_format.h"
#include "runtime/base/byte_count.h"
#include "runtime/weights/json.h"
#include "runtime/weights/matching.h"
#include "runtime/weights/packed_checksums.h"
#include "runtime/weights/packed_metadata.h"

namespace tenon::runtime {
namespace {

// After a failure it does nothing, so callers check once.
class HeaderWriter {
 public:
  explicit HeaderWriter(List<char>& out) : out_(out) {}

  void raw(std::string_view text) { append(text, out_); }

  void key(std::string_view prefix, std::string_view name) {
    List<char> key;
    append(prefix, key);
    append(name, key);
    raw(",");
    if (!status_.failed())
      status_ = append_json_string({key.items().data(), key.items().size()}, out_);
    raw(":");
  }

  // The value needs no escapes.
  void member(std::string_view prefix, const schema::Weight& weight, const Text& value) {
    key(prefix, weight.name()->c_str());
    raw(Text("\"{}\"", value).view());
  }

  Status finish() { return std::move(status_); }

 private:
  void append(std::string_view text, List<char>& list) {
    for (const char c : text) {
      if (!status_.failed()) status_ = list.append(c);
    }
  }

  List<char>& out_;
  Status status_;
};

// The array that holds the weight, for other readers of the file.
Text describe_array(const PackedTensor& tensor) {
  const Storage storage = storage_of(*tensor.weight);
  const auto describe = [](std::string_view dtype, const Text& shape) {
    return Text(R"("dtype":"{}","shape":{})", dtype, shape);
  };
  if (storage.quantized_bits > 0) {
    return describe("I32", Text("[{}, {}, {}, {}]", storage.batch, storage.panels(),
                                ceil_divide(storage.depth(), kGroupSize),
                                storage.panel_bytes(kGroupSize) / sizeof(int32_t)));
  }
  const std::string_view dtype = storage.dtype->safetensors_name;
  if (dtype.empty()) return describe("U8", Text("[{}]", tensor.bytes));
  if (!storage.has_panels())
    return describe(dtype, Text("{}", TensorType{"", type_of(*tensor.weight).shape}));
  return describe(dtype, Text("[{}, {}, {}, {}]", storage.batch, storage.panels(),
                              ceil_divide(storage.depth(), storage.interleave),
                              kPanelWidth * storage.interleave));
}

}  // namespace

Status write_packed_header(const schema::Module& module, std::span<const PackedTensor> tensors,
                           List<char>& header) {
  header.truncate(0);
  HeaderWriter json(header);
  json.raw(std::string_view("????????", sizeof(uint64_t)));  // the length, once it is known
  json.raw(Text(R"({"__metadata__":{"{}":"{}")", kPackedVersionKey, kPackedVersion).view());
  json.raw(Text(R"(,"{}":"{}")", kHeaderKey, hexadecimal(0)).view());
  TENON_TRY(for_each_supplied(module, [&](const schema::Weight& source) {
    json.member(kSourceKey, source, Text("{}", type_of(source)));
    return Status();
  }));
  for (const PackedTensor& tensor : tensors) {
    json.member(kLayoutKey, *tensor.weight, describe_storage(*tensor.weight));
    json.member(kChecksumKey, *tensor.weight, hexadecimal(tensor.checksum));
  }
  json.raw("}");
  uint64_t offset = 0;
  for (const PackedTensor& tensor : tensors) {
    json.key("", tensor.weight->name()->c_str());
    json.raw(Text(R"({{},"data_offsets":[{},{}]})", describe_array(tensor), offset,
                  offset + tensor.bytes)
                 .view());
    offset += tensor.bytes;
  }
  json.raw("}");
  for (uint64_t end = round_up(header.items().size(), format::kDataAlignment),
                at = header.items().size();
       at < end; ++at)
    json.raw(" ");
  TENON_TRY(json.finish());
  sign_packed_header(header.items().subspan(sizeof(uint64_t)));
  const uint64_t length = header.items().size() - sizeof length;
  std::memcpy(header.items().data(), &length, sizeof length);
  return {};
}

}  // namespace tenon::runtime
