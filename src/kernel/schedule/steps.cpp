#include "kernel/schedule/steps.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <iomanip>
#include <sstream>

#include "kernel/schedule/dependences.h"
#include "kernel/schedule/nest.h"
#include "support/large_stack.h"

namespace tenon::kernel {
namespace {

// A change to the meaning of a saved step takes a new version, and a migration in read_steps.
constexpr std::string_view kMark = "tenon-schedule";
constexpr int kVersion = 1;

struct Primitive {
  std::string_view name;
  Made (*apply)(Plan&, Words&);
  bool moves_iterations = false;  // of the stage that it names first
};

constexpr auto kPrimitives = std::to_array<Primitive>({
    {"split", split},
    {"split_into", split_into},
    {"fuse", fuse},
    {"reorder", reorder, true},
    {"vectorize", vectorize, true},
    {"unroll", unroll},
    {"parallel", parallel, true},
    {"pipeline", pipeline},
    {"prefetch", prefetch},
    {"compute_at", compute_at},
    {"compute_root", compute_root},
    {"store_at", store_at},
    {"store_root", store_root},
    {"store_in_panels", store_in_panels},
    {"buffer_at", buffer_at},
    {"partition", partition},
    {"stream", stream},
    {"inline", compute_inline},
    {"cache_read", cache_read},
    {"cache_write", cache_write},
    {"rfactor", rfactor},
    {"reuse_at", reuse_at},
    {"quantize", quantize},
    {"downsize", downsize},
});

}  // namespace

const std::string& Words::text() {
  if (!has_more()) fail({}, "an argument is missing");
  return step_[next_++];
}

int64_t Words::number(std::string_view role, int64_t least, int64_t most) {
  const std::string& word = text();
  int64_t value = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error == std::errc() && end == word.data() + word.size() && value >= least && value <= most)
    return value;
  fail({}, "{} is {}, expected a whole number from {} to {}", role, word, least, most);
}

size_t Words::choice(std::span<const std::string_view> choices) {
  const std::string& word = text();
  const auto found = std::ranges::find(choices, word);
  if (found == choices.end())
    fail({}, "found {}, expected one of {}", word, fmt::join(choices, ", "));
  return found - choices.begin();
}

Made apply_step(Plan& plan, const Step& step) {
  const auto* primitive = std::ranges::find(kPrimitives, step[0], &Primitive::name);
  if (primitive == kPrimitives.end()) fail({}, "there is no such primitive");
  Words words(step);
  Made made = primitive->apply(plan, words);
  if (words.has_more()) fail({}, "there are too many arguments");
  if (primitive->moves_iterations) check_dependences(plan.stage(step[1]), plan);
  plan.steps.push_back(step);
  return made;
}

void check_plan(const Plan& plan) { make_nest(plan); }

Made try_step(Plan& plan, const Step& step) {
  return on_large_stack([&] {
    try {
      Plan changed = plan;
      Made made = apply_step(changed, step);
      check_plan(changed);
      plan = std::move(changed);
      return made;
    } catch (const Error& error) {
      fail({}, "{}({}) is refused: {}", step[0], fmt::join(step.begin() + 1, step.end(), ", "),
           error.message());
    }
  });
}

Plan without_loop_steps(const ScheduleState& schedule) {
  Plan plan = *schedule.original;
  for (const Step& step : schedule.plan.steps) {
    if (changes_types(step)) apply_step(plan, step);
  }
  return plan;
}

std::string write_steps(const std::vector<Step>& steps) {
  std::ostringstream text;
  text << kMark << ' ' << kVersion << '\n';
  for (const Step& step : steps) {
    for (const std::string& word : step) {
      const bool is_plain = !word.empty() && std::ranges::all_of(word, [](unsigned char c) {
        return std::isalnum(c) != 0 || c == '_' || c == '-';
      });
      is_plain ? text << word : text << std::quoted(word);
      text << (&word == &step.back() ? '\n' : ' ');
    }
  }
  text << "end\n";
  return text.str();
}

std::vector<Step> read_steps(const std::string& text) {
  std::istringstream in(text);
  std::vector<Step> steps = {{}};
  for (int next = in.peek(); next != EOF; next = in.peek()) {
    if (std::isspace(next) == 0) {
      in >> std::quoted(steps.back().emplace_back());
    } else if (in.get() == '\n' && !steps.back().empty()) {
      steps.emplace_back();
    }
  }
  if (steps.back().empty()) steps.pop_back();
  if (steps.empty() || steps[0].size() != 2 || steps[0][0] != kMark)
    fail({}, "this is not a saved schedule, which starts with '{}'", kMark);
  if (steps[0][1] != std::to_string(kVersion))
    fail({}, "the saved schedule has version {}, and this Tenon reads version {}", steps[0][1],
         kVersion);
  if (steps.back() != Step{"end"})
    fail({}, "the saved schedule is cut short: its last line is not 'end'");
  return {steps.begin() + 1, steps.end() - 1};
}

}  // namespace tenon::kernel
