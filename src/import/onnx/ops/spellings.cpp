#include "import/onnx/ops/spellings.h"

#include <algorithm>

namespace tenon::onnx {

bool is_same_word(std::string_view a, std::string_view b) {
  const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
  return std::ranges::equal(a, b, {}, lower, lower);
}

std::string_view caseless_choice(const Node& node, std::string_view name,
                                 std::initializer_list<std::string_view> choices) {
  if (node.has(name) && node.attribute(name).texts.size() == 1) {
    for (const std::string_view choice : choices) {
      if (is_same_word(choice, node.attribute(name).texts[0])) return choice;
    }
  }
  return node.choice(name, choices);
}

}  // namespace tenon::onnx
