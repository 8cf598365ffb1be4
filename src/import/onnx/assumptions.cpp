#include "import/onnx/assumptions.h"

#include <algorithm>

#include "graph/entry_check.h"

namespace tenon::onnx {

std::optional<int64_t> Assumptions::in_example(const Dim& dim) const {
  const auto& names = stages_.symbols.names;
  return dim
      .substitute([&](Symbol symbol) -> std::optional<Dim> {
        if (!names.contains(symbol) || !guide_.example.contains(names.at(symbol))) return {};
        return guide_.example.at(names.at(symbol));
      })
      .constant();
}

bool Assumptions::may_waver(const Dim& dim) {
  const bool may = stages_.is_of_step(dim) && in_example(dim);
  guide_.note(Guide::Wavering, may);
  return may;
}

void Assumptions::misfit(graph::EntryCheck check) const {
  for (Dim& detail : check.details) {
    if (const std::optional<int64_t> value = in_example(detail)) detail = *value;
  }
  throw Misfit(graph::describe(check), file_);
}

// The example says nothing against what is in a branch or a step that it may not take.
bool Assumptions::is_refuted(const Dim& dim) const {
  return (place == InWhile || !stages_.is_conditional()) && in_example(dim).value_or(0) < 0;
}

void Assumptions::require(const graph::EntryCheck& check) {
  const Dim& dim = check.nonnegative;
  const auto add_check = [&]() -> Sizes::Complaint {
    if (place == InCase || is_refuted(dim)) misfit(check);
    const bool is_assumed = check.is_assumption || place == InWhile;
    const bool may_overtake_an_assumption = dim.last_atom()->symbol <= assumed_late_;
    if (is_assumed && (stages_.is_conditional() || stages_.is_measured(dim)))
      assumed_late_ = stages_.newest_symbol();
    return {check.message, check.details, is_assumed || may_overtake_an_assumption};
  };
  if (!sizes_.require_nonnegative(dim, add_check)) misfit(check);
}

size_t Assumptions::choose(const std::vector<Dims>& cases, const std::string& message,
                           const Dims& details) {
  const Facts& facts = sizes_.facts();
  const auto holds = [&](const Dim& dim) { return facts.proves_nonnegative(dim); };
  const auto fails = [&](const Dim& dim) { return facts.proves_nonnegative(-dim - 1); };
  std::vector<size_t> possible;
  for (size_t i = 0; i < cases.size(); ++i) {
    if (std::ranges::all_of(cases[i], holds)) return i;
    if (std::ranges::none_of(cases[i], fails)) possible.push_back(i);
  }
  if (possible.empty()) misfit({0, message, details});

  const auto fails_in_example = [&](const Dim& dim) { return in_example(dim).value_or(0) < 0; };
  const auto fitting = std::ranges::find_if(
      possible, [&](size_t i) { return std::ranges::none_of(cases[i], fails_in_example); });
  const size_t chosen = fitting != possible.end() ? *fitting : possible[0];
  const bool is_a_choice = possible.size() > 1;
  for (const Dim& dim : cases[chosen]) {
    guide_.has_guessed |= is_a_choice && !in_example(dim);
    require({dim, message, details, is_a_choice});
  }
  guide_.note(Guide::Case, static_cast<int64_t>(chosen));
  return chosen;
}

int64_t Assumptions::pin(const Dim& size, const std::string& subject) {
  const Interval range = sizes_.facts().interval(size);
  if (range.low == range.high) return range.low;
  const std::optional<int64_t> value = in_example(size);
  if (!value) throw Undecided(subject + ", and is given what only a call can tell", file_);
  for (const Dim& dim : equal_sizes(size, *value))
    require(
        {dim, subject + ", for which the code has {0}, and the call {1}", {*value, size}, true});
  guide_.note(Guide::Pin, *value);
  return *value;
}

void Assumptions::transact(const std::function<void()>& build) {
  auto before = std::tuple(guide_, hopes, assumed_late_);
  try {
    build();
  } catch (...) {
    std::tie(guide_, hopes, assumed_late_) = std::move(before);
    throw;
  }
}

}  // namespace tenon::onnx
