#include "tools/cli/example.h"

#include <charconv>
#include <utility>

#include "runtime/abi/example_syntax.h"

namespace tenon::tools {
namespace {

class ExampleParser {
 public:
  explicit ExampleParser(std::string_view text) : rest_(text) {}

  Options::Example read() {
    Options::Example example;
    auto& [shapes, sizes] = example.call;
    for (bool is_first = true; skip_spaces(), !rest_.empty(); is_first = false) {
      std::string key = name();
      if (is_first && accept(':')) {
        example.function = std::move(key);
        continue;
      }
      require(accept('='));
      const bool is_new =
          accept('[') ? shapes.emplace(key, shape()).second : sizes.emplace(key, number()).second;
      if (!is_new) throw UsageError("'" + key + "' only once");
      accept(',');
    }
    return example;
  }

 private:
  static void require(bool holds) {
    if (!holds) throw UsageError("shapes and sizes by name, such as 'x=[2,3] scale=[] y.size0=1'");
  }

  void skip_spaces() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\n"), rest_.size()));
  }

  bool accept(char c) {
    skip_spaces();
    if (!rest_.starts_with(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  char take() {
    require(!rest_.empty());
    return std::exchange(rest_, rest_.substr(1)).front();
  }

  std::string name() {
    std::string text;
    if (accept('"')) {
      for (char c = take(); c != '"'; c = take()) text += c == '\\' ? take() : c;
      return text;
    }
    text = rest_.substr(0, rest_.find_first_of(abi::kExampleSeparators));
    require(!text.empty());
    rest_.remove_prefix(text.size());
    return text;
  }

  int64_t number() {
    skip_spaces();
    int64_t value = 0;
    const auto [end, problem] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value);
    require(problem == std::errc());
    rest_.remove_prefix(end - rest_.data());
    return value;
  }

  // After its opening bracket.
  std::vector<int64_t> shape() {
    std::vector<int64_t> sizes;
    while (!accept(']')) {
      require(sizes.empty() || accept(','));
      require(sizes.emplace_back(number()) >= 0);
    }
    return sizes;
  }

  std::string_view rest_;
};

}  // namespace

Options::Example parse_example(std::string_view text) { return ExampleParser(text).read(); }

}  // namespace tenon::tools
