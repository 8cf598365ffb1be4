#include "tools/data/value.h"

#include <unistd.h>

#include "import/mlir/limits.h"
#include "support/diagnostics.h"
#include "tools/data/elements.h"
#include "tools/data/files.h"
#include "tools/data/npy.h"
#include "tools/data/number.h"
#include "tools/data/tensors.h"

namespace tenon::tools {
namespace {

struct TensorType {
  std::vector<int64_t> shape;
  std::string_view element_name;
};

// "2x3xf32"
TensorType split_type(std::string_view text) {
  TensorType type;
  for (size_t x = 0; (x = text.find('x')) != std::string_view::npos; text.remove_prefix(x + 1)) {
    const std::optional<int64_t> size = parse_number<int64_t>(text.substr(0, x));
    if (!size || *size < 0) break;
    type.shape.push_back(*size);
  }
  type.element_name = text;
  return type;
}

void read_raw(const std::string& path, std::string_view type, Tensor& tensor) {
  InputFile file(path);
  const uint64_t count = file.read(tensor.bytes());
  const bool has_more = !file.read_text(1).empty();
  const format::FileKind kind = file.kind();
  if (kind.use == format::FileKind::Placeholder)
    fail({}, "{}: expected the bytes of {}, found {}", file.name(), type, kind.description);
  if (count == tensor.bytes().size() && !has_more) return;
  throw Error(fmt::format("{}: the file has {}{} bytes, expected {} for {}{}", file.name(),
                          has_more && !file.size() ? "more than " : "", file.size().value_or(count),
                          tensor.bytes().size(), type, format::note_on(kind)));
}

bool looks_like_path(const std::string& value) {
  return value == "-" || value.ends_with(".npy") || access(value.c_str(), F_OK) == 0 ||
         (value.find('=') == std::string::npos && value.find_first_of("/.") != std::string::npos &&
          !parse_number<double>(value));
}

}  // namespace

Tensor parse_value(const std::string& value, std::optional<ElementType> expected) {
  if (value.starts_with('@')) return read_npy(value.substr(1), expected);
  const size_t equals = value.find('=');
  const std::string type_text = value.substr(0, equals);
  const auto [shape, element_name] = split_type(type_text);
  const std::optional<ElementType> element = parse_element_type(element_name);
  if (!element && looks_like_path(value)) return read_npy(value, expected);
  if (!element && (!shape.empty() || equals != std::string::npos)) {
    throw Error(fmt::format(
        "unknown element type '{}', expected one such as f32, bf16, i32, ui8 or i1", element_name));
  }
  if (!element) {
    throw Error(fmt::format(
        "'{}' is neither a .npy file nor a value such as i32=7 or 2x2xf32=1,2,3,4", value));
  }
  if (shape.size() > mlir::kMaxRank) {
    throw Error(fmt::format("the rank is {}, and the limit is {}", shape.size(), mlir::kMaxRank));
  }

  Tensor tensor = allocate_tensor(*element, shape, type_text);
  if (equals == std::string::npos) return tensor;
  const std::string contents = value.substr(equals + 1);
  if (contents.starts_with('@')) {
    read_raw(contents.substr(1), type_text, tensor);
    check_narrow_elements(tensor);
  } else {
    parse_elements(contents, tensor);
  }
  return tensor;
}

std::string format_value(const Tensor& tensor) {
  std::string type;
  for (const int64_t size : tensor.shape()) type += fmt::format("{}x", size);
  type += to_string(tensor.element());
  return tensor.size() == 0 ? type : type + "=" + format_elements(tensor);
}

}  // namespace tenon::tools
