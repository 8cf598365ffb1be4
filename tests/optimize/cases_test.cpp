// Makes a test of each case in tests/optimize/*/PASS.txt. docs/ir.md describes the files.
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <set>
#include <sstream>

#include "graph/parser.h"
#include "support/remarks.h"
#include "tests/optimize/optimized.h"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

// Lines [begin, end) of a file.
struct LineRange {
  size_t begin, end;
};

// A case's parts, as they lie in the file now: rewriting one case moves those after it.
class CaseFile {
 public:
  explicit CaseFile(fs::path path) : path_(std::move(path)) {
    std::ifstream in(path_);
    for (std::string line; std::getline(in, line);) lines_.push_back(line);
  }

  const std::string& operator[](size_t line) const { return lines_[line]; }
  size_t size() const { return lines_.size(); }

  // The first line in the range that starts so, or else the range's end.
  size_t find(std::string_view start, LineRange range) const {
    while (range.begin < range.end && !lines_[range.begin].starts_with(start)) ++range.begin;
    return range.begin;
  }

  std::vector<LineRange> cases() const {
    std::vector<LineRange> found;
    for (size_t line = find("=== ", {0, size()}); line < size(); line = found.back().end)
      found.push_back({line, find("=== ", {line + 1, size()})});
    return found;
  }

  // Errors name the file's own lines.
  graph::Module parse(LineRange range, const std::string& more = "") const {
    return graph::parse(
        std::make_shared<SourceFile>(path_, std::string(range.begin, '\n') + text(range) + more));
  }

  void replace(LineRange range, const std::string& contents) const {
    std::ofstream(path_) << text({0, range.begin}) << contents << (range.end < size() ? "\n" : "")
                         << text({range.end, size()});
  }

 private:
  std::string text(LineRange range) const {
    std::string joined;
    for (size_t line = range.begin; line < range.end; ++line) joined += lines_[line] + '\n';
    return joined;
  }

  fs::path path_;
  std::vector<std::string> lines_;
};

struct Settings {
  Passes passes;
  bool runs_earlier_passes = false;
  std::vector<std::pair<std::string, int>> counts;
  std::optional<std::string> remark;  // a part of one, or empty if there is to be none

  // Takes a line of `options:` or `count:`, whose words are NAME or NAME=NUMBER, or of `remark:`.
  bool read(const std::string& line) {
    std::istringstream words(line);
    std::string key;
    words >> key;
    if (key == "remark:") {
      std::getline(words >> std::ws, remark.emplace());
      return true;
    }
    if (key != "options:" && key != "count:") return false;
    for (std::string word; words >> word;) {
      const size_t equals = word.find('=');
      const int number = equals == word.npos ? 0 : std::stoi(word.substr(equals + 1));
      if (key == "count:") {
        counts.emplace_back(word.substr(0, equals), number);
      } else {
        set_option(word.substr(0, equals), number);
      }
    }
    return true;
  }

  void set_option(const std::string& name, int number) {
    CompileOptions& options = passes.options;
    if (name == "earlier_passes") {
      runs_earlier_passes = true;
    } else if (name == "strict") {
      options.strict = true;
    } else if (name == "no_folding") {
      options.fold_constants = false;
    } else if (name == "large_winograd") {
      options.large_winograd = true;
    } else if (name == "int8" || name == "int4") {
      options.quantization = name == "int8" ? Quantization::Int8 : Quantization::Int4;
    } else if (name == "unpacked") {
      passes.tradeoffs.leaves_weights_unpacked = true;
    } else if (name == "recomputes") {
      passes.tradeoffs.recomputes = true;
    } else if (name == "largest_intermediate") {
      passes.tradeoffs.largest_intermediate = number;
    } else {
      fail({}, "there is no option {}", name);
    }
  }
};

// No pass changes an entry, so the expected text does not repeat them.
size_t start_of_entries(const std::string& text) { return text.find("\nentry "); }

class PassCase : public ::testing::Test {
 public:
  PassCase(fs::path path, size_t number) : path_(std::move(path)), number_(number) {}

  void TestBody() override {
    const CaseFile file(path_);
    const auto [heading, end] = file.cases().at(number_);
    Settings settings = {{.names = {path_.stem()}}};
    size_t line = heading + 1;
    while (line < end && settings.read(file[line])) ++line;
    if (settings.runs_earlier_passes) {
      settings.passes.names.clear();
      settings.passes.through(path_.stem().string());
    }
    const size_t divider = file.find("---", {line, end});
    ASSERT_TRUE(divider < end || !settings.counts.empty() || settings.remark)
        << "the case expects nothing";

    const graph::Module input = file.parse({line, divider});
    const Remarks remarks;
    const Optimized made(example_of(input), settings.passes);
    if (HasFailure()) return;
    if (settings.remark) {
      const std::string& said = remarks.text();
      EXPECT_TRUE(settings.remark->empty() ? said.empty()
                                           : said.find(*settings.remark) != said.npos)
          << "The remarks were: " << said;
    }
    const std::string before = to_string(input, kExactText);
    const std::string after = to_string(made.module(), kExactText);
    for (const auto& [name, count] : settings.counts) {
      EXPECT_EQ(name == "slots" ? made.plan().slot_count : made.count(name), count)
          << "of " << name << " in\n"
          << after;
    }
    if (divider == end || HasFailure()) return;
    if (file[divider] == "--- unchanged") {
      EXPECT_EQ(after, before);
    } else if (!is_rewriting() || matches(file, {divider + 1, end}, before, after)) {
      EXPECT_EQ(after, expected(file, {divider + 1, end}, before))
          << "If the change is right, run this again with TENON_REWRITE=1.";
    } else {
      file.replace({divider + 1, end}, after.substr(0, start_of_entries(after)));
    }
  }

 private:
  static bool is_rewriting() { return std::getenv("TENON_REWRITE") != nullptr; }

  static std::string expected(const CaseFile& file, LineRange range, const std::string& before) {
    return to_string(file.parse(range, before.substr(start_of_entries(before))), kExactText);
  }

  // Then its names and comments are worth keeping.
  static bool matches(const CaseFile& file, LineRange range, const std::string& before,
                      const std::string& after) try {
    return expected(file, range, before) == after;
  } catch (const Error&) {
    return false;
  }

  fs::path path_;
  size_t number_;
};

// Returns the passes that have cases.
std::set<std::string> register_cases() {
  std::set<fs::path> paths;
  for (const auto& file : fs::recursive_directory_iterator(TENON_TESTS "/optimize")) {
    if (file.path().extension() == ".txt") paths.insert(file.path());
  }
  std::set<std::string> passes;
  for (const fs::path& path : paths) {
    const CaseFile file(path);
    size_t number = 0;
    for (const auto [heading, end] : file.cases()) {
      passes.insert(path.stem());
      ::testing::RegisterTest(path.stem().c_str(), file[heading].substr(4).c_str(), nullptr,
                              nullptr, path.c_str(), static_cast<int>(heading + 1),
                              [path, k = number++] { return new PassCase(path, k); });
    }
  }
  return passes;
}

const std::set<std::string> kPassesWithCases = register_cases();

TEST(PassCases, EveryPassHasSome) {
  for (const GraphPass& pass : join(graph_passes({}), {{"plan_memory"}}))
    EXPECT_TRUE(kPassesWithCases.contains(std::string(pass.name))) << pass.name;
}

}  // namespace
}  // namespace tenon::testing
