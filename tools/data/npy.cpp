#include "tools/data/npy.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "import/mlir/limits.h"
#include "reference/ports.h"
#include "support/diagnostics.h"
#include "tools/data/elements.h"
#include "tools/data/files.h"
#include "tools/data/number.h"
#include "tools/data/tensors.h"

namespace tenon::tools {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr size_t kDataAlignment = 64;
constexpr size_t kMaxHeaderBytes = 1 << 20;  // only a record of thousands of fields is longer

// NumPy's type codes, without the byte order.
constexpr auto kTypeCodes = std::to_array<std::pair<std::string_view, ElementType>>({
    {"b1", kBool},
    {"i1", kI8},
    {"i2", kI16},
    {"i4", kI32},
    {"i8", kI64},
    {"u1", kU8},
    {"u2", kU16},
    {"u4", kU32},
    {"u8", kU64},
    {"f2", kF16},
    {"f4", kF32},
    {"f8", kF64},
    {"c8", kComplex64},
    {"c16", kComplex128},
});

std::string type_code(ElementType element) {
  for (const auto& [code, type] : kTypeCodes) {
    if (type == element) return std::string(code);
  }
  return fmt::format("V{}", element.bytes());
}

ElementType element_type(std::string_view code, std::optional<ElementType> expected) {
  for (const auto& [known, type] : kTypeCodes) {
    if (known == code) return type;
  }
  if (code == "f1") return {ElementType::F8E5M2, 8};  // the one that ml_dtypes calls a float
  if (expected && type_code(*expected) == code) return *expected;
  const std::string found = code.starts_with('V')
                                ? fmt::format("untyped elements of {} bytes", code.substr(1))
                                : fmt::format("elements of NumPy type '{}'", code);
  throw Error(fmt::format("the file holds {}, expected {}", found,
                          expected ? to_string(*expected) : "numbers"));
}

std::string_view trim(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n"), text.size()));
  return text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
}

// The Python dictionary that describes the array.
class Header {
 public:
  explicit Header(InputFile& file) {
    const std::string start = file.read_text(kMagic.size() + 2);
    if (!start.starts_with(kMagic) || start.size() != kMagic.size() + 2)
      fail({}, "expected a .npy file, found {}", file.kind().description);
    const int version = static_cast<uint8_t>(start[kMagic.size()]);
    if (version < 1 || version > 3) {
      throw Error(fmt::format("the file has .npy version {}, expected 1, 2 or 3", version));
    }
    uint32_t length = 0;
    const size_t width =
        file.read(std::as_writable_bytes(std::span(&length, 1)).first(version == 1 ? 2 : 4));
    if (length > kMaxHeaderBytes) {
      fail({}, "the .npy header has {} bytes, above the limit of {}", length, kMaxHeaderBytes);
    }
    text_ = file.read_text(length);
    if (text_.size() != length) throw Error("the .npy header is cut short");
    bytes_ = start.size() + width + length;
  }

  size_t bytes() const { return bytes_; }

  std::string_view descriptor() const {
    const std::string_view value = after("descr");
    if (value.starts_with('[')) throw Error("the file holds records, expected plain numbers");
    return enclosed(value, value.starts_with('"') ? "\"\"" : "''", "descr");
  }

  bool is_fortran_order() const {
    const std::string_view value = after("fortran_order");
    if (!value.starts_with("True") && !value.starts_with("False")) malformed("fortran_order");
    return value.starts_with("True");
  }

  std::vector<int64_t> shape() const {
    std::vector<int64_t> sizes;
    for (std::string_view rest = enclosed(after("shape"), "()", "shape"); !trim(rest).empty();) {
      const size_t comma = std::min(rest.find(','), rest.size());
      std::string_view digits = trim(rest.substr(0, comma));
      if (digits.ends_with('L')) digits.remove_suffix(1);  // Python 2 wrote these
      sizes.push_back(parse_number<int64_t>(digits).value_or(-1));
      if (sizes.back() < 0) malformed("shape");
      if (sizes.size() > mlir::kMaxRank)
        fail({}, "the rank is above the limit of {}", mlir::kMaxRank);
      rest.remove_prefix(std::min(comma + 1, rest.size()));
    }
    return sizes;
  }

 private:
  [[noreturn]] static void malformed(std::string_view key) {
    throw Error(fmt::format("the .npy header has no valid '{}'", key));
  }

  std::string_view after(std::string_view key) const {
    const size_t colon = text_.find(':', text_.find(key));
    if (colon == std::string::npos) malformed(key);
    return trim(std::string_view(text_).substr(colon + 1));
  }

  static std::string_view enclosed(std::string_view value, std::string_view marks,
                                   std::string_view key) {
    const size_t end = value.find(marks[1], 1);
    if (!value.starts_with(marks[0]) || end == std::string_view::npos) malformed(key);
    return value.substr(1, end - 1);
  }

  std::string text_;
  size_t bytes_;
};

void swap_byte_order(Tensor& tensor) {
  const int64_t width = tensor.element().bytes() / (tensor.element().is_complex() ? 2 : 1);
  for (auto number = tensor.bytes().begin(); number != tensor.bytes().end(); number += width) {
    std::reverse(number, number + width);
  }
}

// `stored` has the right shape, but its first axis varies fastest.
Tensor to_row_major(const Tensor& stored) {
  const std::vector<int64_t>& shape = stored.shape();
  Tensor tensor = allocate_tensor(stored.element(), shape, "reordering it");
  const int64_t width = stored.element().bytes();
  std::vector<int64_t> strides(shape.size(), width);
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    strides[axis] = strides[axis - 1] * shape[axis - 1];
  }
  std::vector<int64_t> index(shape.size());
  for (int64_t to = 0, from = 0; to < std::ssize(tensor.bytes()); to += width) {
    std::memcpy(&tensor.bytes()[to], &stored.bytes()[from], width);
    for (size_t axis = shape.size(); axis-- > 0;) {
      from += strides[axis];
      if (++index[axis] < shape[axis]) break;
      from -= std::exchange(index[axis], 0) * strides[axis];
    }
  }
  return tensor;
}

Tensor read_array(InputFile& file, std::optional<ElementType> expected) {
  const Header header(file);
  std::string_view code = header.descriptor();
  const bool is_big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  const ElementType element = element_type(code, expected);
  const std::vector<int64_t> shape = header.shape();

  const uint64_t bytes = byte_size(element, shape);
  const auto require_length = [&](uint64_t found) {
    if (found == bytes) return;
    throw Error(fmt::format("the file has {} bytes of data, expected {} for {}", found, bytes,
                            reference::describe(element, shape)));
  };
  if (file.size()) require_length(*file.size() - header.bytes());
  Tensor tensor = allocate_tensor(element, shape, "reading it");
  require_length(file.read(tensor.bytes()));

  // Pillow's bilevel images have 255 for true.
  if (element.is_bool()) std::ranges::replace(tensor.bytes(), std::byte{255}, std::byte{1});
  check_narrow_elements(tensor);
  if (is_big_endian) swap_byte_order(tensor);
  if (header.is_fortran_order() && shape.size() > 1 && bytes > 0) return to_row_major(tensor);
  return tensor;
}

}  // namespace

Tensor read_npy(const std::string& path, std::optional<ElementType> expected) {
  InputFile file(path);
  try {
    return read_array(file, expected);
  } catch (const Error& error) {
    if (error.message().starts_with(file.name() + ": ")) throw;
    throw Error(fmt::format("{}: {}", file.name(), error.message()));
  }
}

std::string npy_header(const Tensor& tensor) {
  std::string sizes;
  for (const int64_t size : tensor.shape()) sizes += fmt::format("{}, ", size);
  if (!sizes.empty()) sizes.resize(sizes.size() - (tensor.shape().size() == 1 ? 1 : 2));
  std::string dictionary =
      fmt::format("{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}), }}",
                  tensor.element().bytes() == 1 ? '|' : '<', type_code(tensor.element()), sizes);

  // Version 1.0, then a length of two bytes.
  std::string header = std::string(kMagic) + '\1' + '\0';
  dictionary.append(-(header.size() + 2 + dictionary.size() + 1) % kDataAlignment, ' ') += '\n';
  header += static_cast<char>(dictionary.size() % 256);
  header += static_cast<char>(dictionary.size() / 256);
  return header + dictionary;
}

}  // namespace tenon::tools
