#include "import/onnx/tensors.h"

#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "runtime/abi/file_kinds.h"

namespace tenon::onnx {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kMaxElements = int64_t{1} << 56;
// A few bytes of a sparse tensor can stand for any number of zeros.
constexpr int64_t kMostDenseBytes = int64_t{1} << 31;

// By TensorProto.DataType.
constexpr std::array<std::string_view, 29> kTypeNames = {
    "undefined",  "f32",    "ui8",        "i8",         "ui16",    "i16",
    "i32",        "i64",    "string",     "i1",         "f16",     "f64",
    "ui32",       "ui64",   "complex64",  "complex128", "bf16",    "f8E4M3FN",
    "f8E4M3FNUZ", "f8E5M2", "f8E5M2FNUZ", "ui4",        "i4",      "f4E2M1FN",
    "f8E8M0FNU",  "ui2",    "i2",         "f6E2M3FN",   "f6E3M2FN"};

std::string subject_of(const syntax::Tensor& tensor) {
  return fmt::format("the tensor '{}'", tensor.name);
}

bool is_packed(ElementType element) { return element.bits < 8 && !element.is_bool(); }

std::optional<uint64_t> external_number(const syntax::Tensor& tensor, std::string_view key) {
  if (!tensor.external.contains(key)) return std::nullopt;
  const std::string_view text = tensor.external.at(key);
  uint64_t number = 0;
  const auto [end, problem] = std::from_chars(text.begin(), text.end(), number);
  if (problem != std::errc() || end != text.end())
    fail({}, "{} has '{}' as the {} of its external data", subject_of(tensor), text, key);
  return number;
}

bool is_within(const fs::path& path, const fs::path& folder) {
  return !path.lexically_relative(folder).string().starts_with("..");
}

// A link counts by where it leads. Hubs' caches keep a model and its data as links into one folder.
bool lies_with_model(const fs::path& data, const fs::path& model) {
  std::error_code ignored;
  const fs::path real = fs::weakly_canonical(data, ignored);
  return is_within(real, fs::weakly_canonical(model.parent_path(), ignored)) ||
         is_within(real, fs::weakly_canonical(model, ignored).parent_path());
}

format::FileKind kind_of(const fs::path& path) {
  std::array<char, format::kSniffedBytes> start{};
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), start.size());
  return format::kind_of_file({start.data(), static_cast<size_t>(file.gcount())});
}

void require_length(const syntax::Tensor& tensor, size_t found, int64_t expected,
                    std::string_view unit) {
  if (found == expected) return;
  fail({}, "{} has {} {} of data; its shape [{}] takes {}", subject_of(tensor), found, unit,
       fmt::join(tensor.dims, ", "), expected);
}

std::string stored_bytes(const syntax::Tensor& tensor, const std::string& model_path) {
  const StoredForm form = stored_form(tensor);
  if (!tensor.external.empty()) return read_external(tensor, model_path);
  std::string bytes;
  for (const std::string_view piece : tensor.bytes) bytes += piece;
  for (const int64_t integer : tensor.integers)
    bytes.append(reinterpret_cast<const char*>(&integer), form.element.bytes());
  require_length(tensor, bytes.size(), form.bytes, "bytes");
  return bytes;
}

Tensor densify(const syntax::Tensor& tensor, const std::string& model_path) {
  const std::string subject = subject_of(tensor);
  if (stored_form(tensor).bytes > kMostDenseBytes)
    fail({}, "{} is sparse, and would take more than {} bytes with its zeros", subject,
         kMostDenseBytes);
  const Tensor values = decode(tensor.sparse[0], model_path);
  Tensor dense(element_type(tensor.type, subject), tensor.dims);
  if (values.size() == 0) return dense;
  const Tensor indices = decode(tensor.sparse[1], model_path);
  const syntax::Tensor& declared = tensor.sparse[1];
  const std::vector<int64_t> bounds =
      declared.dims.size() == 1 ? std::vector{dense.size()} : tensor.dims;
  if (!element_type(declared.type, subject).is_integer() ||
      indices.size() != values.size() * std::ssize(bounds)) {
    fail({},
         "{} is sparse, and has {} values with indices of shape [{}]; expected integers, a "
         "position or a row of coordinates for each",
         subject, values.size(), fmt::join(declared.dims, ", "));
  }
  for (int64_t i = 0, next = 0; i < values.size(); ++i) {
    int64_t position = 0;
    for (const int64_t bound : bounds) {
      const int64_t index = indices.at(next++).to_int();
      if (index < 0 || index >= bound)
        fail({}, "{} is sparse, and has the index {}, which is out of range for a size of {}",
             subject, index, bound);
      position = position * bound + index;
    }
    dense.set(position, values.at(i));
  }
  return dense;
}

}  // namespace

ElementType element_type(int64_t code, std::string_view subject) {
  if (code < 0 || code >= std::ssize(kTypeNames))
    fail({}, "{} has the element type number {}, which Tenon does not know", subject, code);
  if (const std::optional<ElementType> element = parse_element_type(kTypeNames[code]))
    return *element;
  fail({}, "{} has the element type {}, which Tenon does not support", subject, kTypeNames[code]);
}

StoredForm stored_form(const syntax::Tensor& tensor) {
  const ElementType element = element_type(tensor.type, subject_of(tensor));
  int64_t room = kMaxElements;
  int64_t count = 1;
  for (const int64_t size : tensor.dims) {
    if (size < 0 || size > room || tensor.dims.size() > kMaxRank) {
      fail({}, "{} has the impossible shape [{}]", subject_of(tensor),
           fmt::join(tensor.dims, ", "));
    }
    room /= std::max<int64_t>(size, 1);
    count *= size;
  }
  if (!is_packed(element)) return {element, tensor.dims, count * element.bytes()};
  const int64_t bytes = (count * element.bits + 7) / 8;
  return {kU8, {bytes}, bytes};
}

FileRange locate_external(const syntax::Tensor& tensor, const std::string& model_path) {
  const std::string subject = subject_of(tensor);
  if (!tensor.external.contains("location")) fail({}, "{} has external data in no file", subject);
  const std::string_view location = tensor.external.at("location");
  std::error_code problem;
  // Bytes that were given with a folder are named as if they were a file in it.
  if (!fs::is_regular_file(model_path, problem) && !model_path.ends_with("/<program>")) {
    fail({}, "{} is in the file {}, which can be found only if the model is given by its path",
         subject, location);
  }
  const fs::path model = fs::absolute(model_path);
  const fs::path data = (model.parent_path() / location).lexically_normal();
  if (fs::path(location).is_absolute() || location.find('\0') != std::string_view::npos ||
      !is_within(data, model.parent_path().lexically_normal()) || !lies_with_model(data, model)) {
    fail({}, "{} is in the file {}, which is outside the model's folder", subject, location);
  }
  const uint64_t size = fs::file_size(data, problem);
  if (problem)
    fail({}, "{} is in the file {}, which cannot be read: {}", subject, data.string(),
         problem.message());

  const auto bytes = static_cast<uint64_t>(stored_form(tensor).bytes);
  const uint64_t offset = external_number(tensor, "offset").value_or(0);
  require_length(tensor, external_number(tensor, "length").value_or(bytes),
                 static_cast<int64_t>(bytes), "bytes");
  // Tensors may lie inside a file of another kind, or start like one by chance.
  const format::FileKind kind = kind_of(data);
  if (kind.use == format::FileKind::Placeholder)
    fail({}, "{}: expected the data of {}, found {}", data.string(), subject, kind.description);
  if (offset > size || bytes > size - offset) {
    fail({}, "{} is cut short: it has {} bytes, and {} takes {} from byte {}{}", data.string(),
         size, subject, bytes, offset, format::note_on(kind));
  }
  return {data, offset};
}

std::string read_external(const syntax::Tensor& tensor, const std::string& model_path) {
  const FileRange range = locate_external(tensor, model_path);
  std::string bytes(stored_form(tensor).bytes, '\0');
  std::ifstream file(range.path, std::ios::binary);
  if (!file.seekg(static_cast<std::streamoff>(range.offset)).read(bytes.data(), std::ssize(bytes)))
    fail({}, "{} is in the file {}, which cannot be read", subject_of(tensor), range.path);
  return bytes;
}

Tensor decode(const syntax::Tensor& tensor, const std::string& model_path) {
  if (!tensor.sparse.empty()) return densify(tensor, model_path);
  const ElementType element = element_type(tensor.type, subject_of(tensor));
  // Among integers, and only there, each 6-bit element has an entry to itself.
  if (element.bits == 6 && !tensor.integers.empty()) {
    syntax::Tensor as_bytes = tensor;
    as_bytes.type = std::ranges::find(kTypeNames, "ui8") - kTypeNames.begin();
    const Tensor codes = decode(as_bytes, model_path);
    Tensor decoded(element, tensor.dims);
    std::ranges::copy(codes.bytes(), decoded.bytes().begin());
    return decoded;
  }
  const std::string bytes = stored_bytes(tensor, model_path);
  Tensor decoded(element, tensor.dims);
  if (!is_packed(element)) {
    std::ranges::copy(std::as_bytes(std::span(bytes)), decoded.bytes().begin());
    return decoded;
  }
  for (int64_t i = 0, bit = 0; i < decoded.size(); ++i, bit += element.bits) {
    uint16_t pair = 0;  // the string's terminator may be its second byte
    std::memcpy(&pair, bytes.c_str() + bit / 8, sizeof pair);
    decoded.set(i, Scalar::from_bits(element, pair >> (bit % 8)));
  }
  return decoded;
}

}  // namespace tenon::onnx
