#include "tools/data/elements.h"

#include <algorithm>
#include <cstring>

#include "reference/ports.h"
#include "reference/representable.h"
#include "support/diagnostics.h"
#include "tools/data/number.h"

namespace tenon::tools {
namespace {

// A larger tensor prints only the ends of each axis, as in NumPy.
constexpr int64_t kMaxPrintedElements = 1000;
constexpr int64_t kEdgeItems = 3;

Scalar parse_bool(std::string_view word) {
  const bool is_true = word == "1" || word == "true" || word == "True";
  if (is_true || word == "0" || word == "false" || word == "False") {
    return Scalar::from_int(kBool, is_true ? 1 : 0);
  }
  throw Error(fmt::format("'{}' is not an i1, expected true, false, 1 or 0", word));
}

Scalar parse_integer(std::string_view word, ElementType type) {
  const std::optional<int64_t> number = type.is_signed()
                                            ? parse_number<int64_t>(word)
                                            : std::optional<int64_t>(parse_number<uint64_t>(word));
  if (const auto scalar = number ? reference::exact_integer(type, *number) : std::nullopt) {
    return *scalar;
  }
  throw Error(fmt::format("'{}' is not an {}, expected a whole number from {} to {}", word,
                          to_string(type), to_string(Scalar::lowest(type)),
                          to_string(Scalar::highest(type))));
}

Scalar parse_float(std::string_view word, ElementType type) {
  const std::optional<double> number = parse_number<double>(word);
  if (!number) throw Error(fmt::format("'{}' is not a number of type {}", word, to_string(type)));
  if (const std::optional<Scalar> scalar = reference::nearest_float(type, *number)) return *scalar;
  throw Error(fmt::format("'{}' is outside the range of {}", word, to_string(type)));
}

// MLIR's "(1,2)", or Python's "1+2j", "(1+2j)", "2j" and "1".
std::pair<std::string_view, std::string_view> split_complex(std::string_view word) {
  if (word.starts_with('(') && word.ends_with(')')) word = word.substr(1, word.size() - 2);
  if (const size_t comma = word.find(','); comma != std::string_view::npos) {
    return {word.substr(0, comma), word.substr(comma + 1)};
  }
  if (!word.ends_with('j')) return {word, "0"};
  word.remove_suffix(1);
  for (size_t i = word.size(); i-- > 1;) {
    const bool is_sign = word[i] == '+' || word[i] == '-';
    if (is_sign && std::tolower(word[i - 1]) != 'e') return {word.substr(0, i), word.substr(i)};
  }
  return {"0", word};
}

void store(std::string word, ElementType type, std::byte* into) {
  if (type.is_complex()) {
    std::erase(word, ' ');
    const auto [real, imaginary] = split_complex(word);
    const ElementType part = reference::part_type(type);
    store(std::string(real), part, into);
    return store(std::string(imaginary), part, into + part.bytes());
  }
  const Scalar scalar = type.is_float()  ? parse_float(word, type)
                        : type.is_bool() ? parse_bool(word)
                                         : parse_integer(word, type);
  std::memcpy(into, &scalar.bits, type.bytes());
}

// The words between a pair of brackets.
struct Group {
  int64_t begin, end;
};

struct Words {
  std::vector<std::string_view> words;
  std::vector<Group> groups;
};

Words split_words(std::string_view text) {
  constexpr std::string_view kSeparators = ", \t\r\n[]";
  Words result;
  std::vector<int64_t> open;
  while (!text.empty()) {
    const int64_t count = std::ssize(result.words);
    size_t length = std::min(text.find_first_of(kSeparators), text.size());
    if (text[0] == '(') length = std::min(text.find(')'), text.size() - 1) + 1;
    if (length > 0) result.words.push_back(text.substr(0, length));
    if (text[0] == '[') open.push_back(count);
    if (text[0] == ']') {
      if (open.empty()) throw Error("a ']' closes no '['");
      result.groups.push_back({open.back(), count});
      open.pop_back();
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  if (!open.empty()) throw Error("a '[' is never closed");
  return result;
}

// Whether the group is one row, one matrix... of the shape.
bool fits(Group group, const std::vector<int64_t>& shape) {
  int64_t size = 1;
  for (auto axis = shape.rbegin(); axis != shape.rend() && size < group.end - group.begin; ++axis) {
    size *= *axis;
  }
  return size == group.end - group.begin && group.begin % size == 0;
}

class Printer {
 public:
  explicit Printer(const Tensor& tensor) : tensor_(tensor) {}

  std::string print() && {
    print_part(0, 0, tensor_.size());
    return std::move(text_);
  }

 private:
  void print_part(size_t axis, int64_t first, int64_t count) {
    if (axis == tensor_.shape().size()) return print_element(first);
    const int64_t size = tensor_.shape()[axis];
    const bool abbreviates = tensor_.size() > kMaxPrintedElements && size > 2 * kEdgeItems;
    text_ += '[';
    for (int64_t i = 0; i < size; ++i) {
      if (i > 0) text_ += ", ";
      if (printed_ >= kMaxPrintedElements) {  // many short axes
        text_ += "...";
        break;
      }
      if (abbreviates && i == kEdgeItems) {
        text_ += "..., ";
        i = size - kEdgeItems;
      }
      print_part(axis + 1, first + i * (count / size), count / size);
    }
    text_ += ']';
  }

  void print_element(int64_t position) {
    ++printed_;
    if (!tensor_.element().is_complex()) {
      text_ += to_string(tensor_.at(position));
      return;
    }
    Tensor parts(reference::part_type(tensor_.element()), {2});
    const size_t width = parts.bytes().size();
    std::ranges::copy(tensor_.bytes().subspan(position * width, width), parts.bytes().begin());
    text_ += fmt::format("({},{})", to_string(parts.at(0)), to_string(parts.at(1)));
  }

  const Tensor& tensor_;
  std::string text_;
  int64_t printed_ = 0;
};

}  // namespace

void parse_elements(std::string_view text, Tensor& tensor) {
  const auto [words, groups] = split_words(text);
  const ElementType type = tensor.element();
  const std::string tensor_type = reference::describe(type, tensor.shape());
  const std::span<std::byte> bytes = tensor.bytes();

  if (words.size() == 1) {
    Tensor element(type, {});
    store(std::string(words[0]), type, element.bytes().data());
    for (size_t offset = 0; offset < bytes.size(); offset += type.bytes()) {
      std::ranges::copy(element.bytes(), &bytes[offset]);
    }
    return;
  }
  if (std::ssize(words) != tensor.size()) {
    throw Error(fmt::format("{} elements are given, expected {} for {}{}", words.size(),
                            tensor.size(), tensor_type,
                            tensor.size() > 1 ? ", or 1 to fill it" : ""));
  }
  for (const Group& group : groups) {
    if (words.empty() || fits(group, tensor.shape())) continue;
    throw Error(fmt::format("the brackets do not agree with the shape of {}", tensor_type));
  }
  for (size_t i = 0; i < words.size(); ++i)
    store(std::string(words[i]), type, &bytes[i * type.bytes()]);
}

void check_narrow_elements(const Tensor& tensor) {
  const ElementType type = tensor.element();
  if (type.bits >= 8) return;
  const std::span<const std::byte> bytes = tensor.bytes();
  const auto misfit = std::ranges::find_if(bytes, [&](std::byte byte) {
    const Scalar scalar = Scalar::from_bits(type, static_cast<uint8_t>(byte));
    return scalar.bits != static_cast<uint8_t>(byte) &&
           !(type.is_signed() && scalar.to_int() == static_cast<int8_t>(byte));
  });
  if (misfit == bytes.end()) return;
  throw Error(fmt::format("element {} is the byte {:#04x}, which is outside the range of {}",
                          misfit - bytes.begin(), static_cast<uint8_t>(*misfit), to_string(type)));
}

std::string format_elements(const Tensor& tensor) { return Printer(tensor).print(); }

}  // namespace tenon::tools
