#include "runtime/weights/json.h"

// A program that links the runtime may have another RapidJSON, and need not have the C++ library.
#define RAPIDJSON_NAMESPACE tenon_rapidjson
#define RAPIDJSON_NEW(object) nullptr
#define RAPIDJSON_DELETE(pointer)
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>
#include <rapidjson/writer.h>

#include <array>

namespace tenon::runtime {
namespace {

namespace rapidjson = tenon_rapidjson;

// Bounds the stack, since the reader recurses. Real files nest three deep.
constexpr size_t kMaxJsonDepth = 64;

// Numbers stay text, since version 1.1.0 reads out of bounds when it converts some to doubles.
// Python writes NaN and Infinity, though JSON has neither.
constexpr unsigned kJsonFlags = rapidjson::kParseInsituFlag |
                                rapidjson::kParseNumbersAsStringsFlag |
                                rapidjson::kParseNanAndInfFlag;

// Gives each of the reader's events its path.
class JsonHandler : public rapidjson::BaseReaderHandler<rapidjson::UTF8<>, JsonHandler> {
 public:
  explicit JsonHandler(FunctionRef<Status(const JsonValue&)> visit) : visit_(visit) {}

  // NOLINTBEGIN(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)
  bool Default() { return report(JsonValue::Other); }
  bool String(const char* text, size_t size, bool) {
    return report(JsonValue::String, {text, size});
  }
  bool RawNumber(const char* text, size_t size, bool) {
    return report(JsonValue::Number, {text, size});
  }
  bool Key(const char* text, size_t size, bool) {
    path_[depth_ - 1] = {text, size};
    return true;
  }
  bool StartObject() { return enter(); }
  bool StartArray() { return enter(); }
  bool EndObject(size_t) { return leave(JsonValue::Object); }
  bool EndArray(size_t) { return leave(JsonValue::Array); }
  // NOLINTEND(readability-identifier-naming,bugprone-derived-method-shadowing-base-method)

  Status take_status() { return std::move(status_); }

 private:
  bool enter() {
    if (depth_ == path_.size()) return false;
    path_[depth_++] = {};
    return true;
  }

  bool leave(JsonValue::Kind kind) {
    --depth_;
    return report(kind);
  }

  bool report(JsonValue::Kind kind, std::string_view text = {}) {
    status_ = visit_({kind, {path_.data(), depth_}, text});
    return !status_.failed();
  }

  FunctionRef<Status(const JsonValue&)> visit_;
  std::array<std::string_view, kMaxJsonDepth> path_;
  size_t depth_ = 0;
  Status status_;
};

// After a failure it does nothing.
struct ListStream {
  using Ch = char;

  // NOLINTBEGIN(readability-identifier-naming)
  void Put(char character) {
    if (!status.failed()) status = list.append(character);
  }
  void Flush() {}
  // NOLINTEND(readability-identifier-naming)

  List<char>& list;
  Status status;
};

std::span<char> after_byte_order_mark(std::span<char> text) {
  rapidjson::MemoryStream bytes(text.data(), text.size());
  return text.subspan(
      rapidjson::EncodedInputStream<rapidjson::UTF8<>, decltype(bytes)>(bytes).Tell());
}

}  // namespace

Status visit_json(const JsonText& json, FunctionRef<Status(const JsonValue&)> visit) {
  const std::span<char> text = after_byte_order_mark(json.characters);
  rapidjson::InsituStringStream stream(text.data());
  JsonHandler handler(visit);
  rapidjson::ParseResult result = rapidjson::Reader().Parse<kJsonFlags>(stream, handler);
  TENON_TRY(handler.take_status());
  if (!result.IsError() && stream.Tell() < text.size())  // the reader stops at any zero
    result.Set(rapidjson::kParseErrorDocumentRootNotSingular, stream.Tell());
  if (!result.IsError()) return {};
  const bool is_too_deep = result.Code() == rapidjson::kParseErrorTermination;
  return error(TENON_INVALID_FILE, "{} is malformed JSON at byte {}: {}", json.subject,
               json.file_offset + (text.data() - json.characters.data()) + result.Offset(),
               is_too_deep ? "It nests too deeply." : rapidjson::GetParseError_En(result.Code()));
}

Status append_json_string(std::string_view text, List<char>& out) {
  ListStream stream = {out};
  rapidjson::Writer<ListStream>(stream).String(text.data(), text.size());
  return std::move(stream.status);
}

}  // namespace tenon::runtime
