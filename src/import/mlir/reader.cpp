#include "import/mlir/reader.h"

#include <rapidjson/encodedstream.h>

#include "import/mlir/bytecode_file.h"
#include "import/mlir/bytecode_parser.h"
#include "import/mlir/jax_export.h"
#include "import/mlir/limits.h"
#include "import/mlir/text_parser.h"

namespace tenon::mlir {
namespace {

constexpr std::string_view kSeparator = "// -----";

struct StringSink {
  using Ch = char;
  void Put(char byte) { text += byte; }  // NOLINT(readability-identifier-naming)
  std::string text;
};

// The stream tells the encoding, by a byte-order mark or by the zeros around ASCII. UTF-8 is not
// decoded, since MLIR's strings and comments may hold any bytes.
void convert_to_utf8(SourceFile& file) {
  rapidjson::MemoryStream bytes(file.contents.data(), file.contents.size());
  rapidjson::AutoUTFInputStream<char32_t, rapidjson::MemoryStream> text(bytes);
  if (text.GetType() == rapidjson::kUTF8) {
    if (text.HasBOM()) file.contents.erase(0, std::size(u8"\uFEFF") - 1);
    return;
  }
  using Transcoder = rapidjson::Transcoder<rapidjson::AutoUTF<char32_t>, rapidjson::UTF8<>>;
  StringSink converted;
  while (text.Peek() != 0 || text.Tell() < file.contents.size()) {
    if (Transcoder::Transcode(text, converted)) continue;
    file.is_text = false;
    fail({&file}, "the file starts as UTF-16 or UTF-32 text, but is damaged near byte {}",
         text.Tell());
  }
  file.contents = std::move(converted.text);
}

// The third byte of the magic number is not ASCII, so it changes with the encoding.
bool is_reencoded_bytecode(std::string_view text) {
  return text.starts_with("ML") && text.size() > 2 && static_cast<uint8_t>(text[2]) >= 0x80;
}

// Decides what the file is, and returns the whole of its program.
Part prepare(SourceFile& file) {
  if (file.contents.size() > kMaxFileBytes) {
    file.is_text = false;
    fail({&file}, "the file has {} bytes, above the limit of {}", file.contents.size(),
         kMaxFileBytes);
  }
  file.is_text =
      !file.contents.starts_with(kBytecodeMagic) && !looks_like_jax_export(file.contents);
  if (file.is_text) convert_to_utf8(file);
  if (file.is_text && is_reencoded_bytecode(file.contents)) {
    file.is_text = false;
    fail({&file}, "this is MLIR bytecode that was damaged by being saved as text; save its bytes");
  }
  return {0, file.contents.size()};
}

// The marker alone on its line: a longer rule of dashes is an ordinary comment.
bool is_separator(std::string_view text, size_t position) {
  const size_t before = position == 0 ? text.npos : text.find_last_not_of(" \t", position - 1);
  const size_t after = text.find_first_not_of(" \t\r", position + kSeparator.size());
  return (before == text.npos || text[before] == '\n') &&
         (after == text.npos || text[after] == '\n');
}

Module read_binary(SourceFile& file) {
  Builder builder(file, file.contents.size());
  try {
    return builder.finish(file.contents.starts_with(kBytecodeMagic)
                              ? read_bytecode(file, file.contents, builder)
                              : read_jax_export(file, builder),
                          builder.locate(0));
  } catch (const Error& error) {
    if (error.has_location()) throw;
    throw Error(error.message(), builder.locate(0));
  }
}

}  // namespace

std::vector<Part> split(SourceFile& file) {
  std::vector<Part> parts = {prepare(file)};
  if (!file.is_text) return parts;
  const std::string_view text = file.contents;
  for (size_t at = text.find(kSeparator); at != text.npos; at = text.find(kSeparator, at + 1)) {
    if (!is_separator(text, at)) continue;
    parts.back().end = at;
    parts.push_back({at, text.size()});
  }
  return parts;
}

Module read(SourceFile& file, Part part) {
  return file.is_text ? TextParser(file, part).read() : read_binary(file);
}

Module read(SourceFile& file) { return read(file, prepare(file)); }

}  // namespace tenon::mlir
