#include "runtime/loader/isa_cap.h"

#include <cstdlib>

#include "runtime/os/cpu.h"

namespace tenon::runtime {
namespace {

constexpr const char* kVariable = "TENON_MAX_ISA";

bool is_unset(const char* text) { return text == nullptr || *text == '\0'; }

bool applies_here(const auto& row) {
  return row.architecture == cpu_architecture() || row.architecture == isa::kPortable;
}

Text names_here(const auto& table) {
  Text names;
  for (const auto& row : table) {
    if (!applies_here(row)) continue;
    names.add_item(row.name);
    if (!row.alias.empty()) names << " (or " << row.alias << ")";
  }
  return names;
}

}  // namespace

Status IsaCap::read(const char* given) {
  if (is_unset(given)) {
    setting_ = kVariable;
    given = std::getenv(kVariable);
  }
  if (is_unset(given)) return {};
  text_ = given;
  std::string_view rest = text_;
  Status status = read_level(take_until(rest, "+"));
  for (auto count = std::ranges::count(text_, '+'); count > 0 && !status.failed(); --count) {
    status = add_feature(take_until(rest, "+"));
  }
  return std::move(status).about(origin().view());
}

bool IsaCap::allows(std::string_view feature) const {
  const isa::Feature* known = isa::find(isa::kFeatures, feature);
  return known == nullptr || (allowed_ & isa::bit(*known)) != 0;
}

Text IsaCap::level_names() { return Text("host, {}", names_here(isa::kLevels)); }
Text IsaCap::feature_names() { return names_here(isa::kFeatures); }

Status IsaCap::read_level(std::string_view name) {
  if (isa::spells(name, "host")) return {};
  const isa::Level* level = isa::find(isa::kLevels, name);
  // A level of another architecture would leave only portable code, which nobody means by it.
  if (level == nullptr || !applies_here(*level)) {
    return error(TENON_INVALID_ARGUMENT, "'{}' is not a level of {}; expected one of {}", name,
                 cpu_architecture(), level_names());
  }
  allows_native_code_ = level->architecture != isa::kPortable;
  allowed_ = level->features;
  return {};
}

Status IsaCap::add_feature(std::string_view name) {
  if (!allows_native_code_) return error(TENON_INVALID_ARGUMENT, "portable code has no features");
  const isa::Feature* feature = isa::find(isa::kFeatures, name);
  if (feature == nullptr || !applies_here(*feature)) {
    return error(TENON_INVALID_ARGUMENT, "'{}' is not a feature of {}; expected one of {}", name,
                 cpu_architecture(), feature_names());
  }
  allowed_ |= isa::closure(*feature);
  return {};
}

}  // namespace tenon::runtime
