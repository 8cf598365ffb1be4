#include "import/stablehlo/constraints/attributes.h"

#include <algorithm>

namespace tenon::stablehlo {
namespace {

using mlir::Attribute;

std::string_view describe(Attribute::Kind kind) {
  switch (kind) {
    case Attribute::Bool: return "true or false";
    case Attribute::Integer: return "an integer";
    case Attribute::Float: return "a float";
    case Attribute::String: return "a string";
    case Attribute::Symbol: return "a symbol";
    case Attribute::Enum: return "an enumerator";
    case Attribute::TypeRef: return "a type";
    case Attribute::Array: return "a list";
    case Attribute::Elements: return "a tensor";
    default: return "a structure";
  }
}

}  // namespace

std::string_view short_name(std::string_view name) {
  const bool is_plain = name.starts_with("stablehlo.") || name.starts_with("func.");
  return is_plain ? name.substr(name.find('.') + 1) : name;
}

void Attributes::refuse(std::string_view name, const std::string& problem) const {
  fail(op_->location, "`{}` of {} {}", name, short_name(op_->name), problem);
}

const Attribute& Attributes::get(std::string_view name, Attribute::Kind kind) const {
  const Attribute* found = find(name);
  if (!found) refuse(name, fmt::format("is missing; expected {}", describe(kind)));
  if (found->kind != kind) refuse(name, fmt::format("is not {}", describe(kind)));
  return *found;
}

int64_t Attributes::integer(std::string_view name, std::optional<int64_t> otherwise) const {
  if (!has(name) && (otherwise || is_record_)) return otherwise.value_or(0);
  return get(name, Attribute::Integer).integer;
}

int64_t Attributes::integer_at_least(std::string_view name, int64_t least) const {
  const int64_t value = integer(name);
  if (value < least) refuse(name, fmt::format("is {}; expected at least {}", value, least));
  return value;
}

double Attributes::real(std::string_view name, std::optional<double> otherwise) const {
  return !has(name) && otherwise ? *otherwise : get(name, Attribute::Float).real;
}

bool Attributes::flag(std::string_view name) const {
  return has(name) &&
         (find(name)->kind == Attribute::Unit || get(name, Attribute::Bool).integer != 0);
}

const std::string& Attributes::text(std::string_view name) const {
  return get(name, Attribute::String).text;
}

int Attributes::choice(std::string_view name, const std::vector<std::string_view>& choices,
                       std::optional<int> otherwise) const {
  if (!has(name) && otherwise) return *otherwise;
  const std::string& chosen = get(name, Attribute::Enum).text;
  const auto found = std::ranges::find(choices, chosen);
  if (found != choices.end()) return static_cast<int>(found - choices.begin());
  std::string list;
  for (const std::string_view each : choices) list += fmt::format(" {}", each);
  refuse(name, fmt::format("is {}; expected one of:{}", chosen, list));
}

std::vector<int64_t> Attributes::integers(std::string_view name) const {
  std::vector<int64_t> values;
  if (is_record_ && !has(name)) return values;
  for (const Attribute* item : get(name, Attribute::Array).items) {
    if (item->kind != Attribute::Integer && item->kind != Attribute::Bool) {
      refuse(name, "is not a list of integers");
    }
    values.push_back(item->integer);
  }
  return values;
}

std::vector<Dim> Attributes::dims(std::string_view name, size_t count,
                                  std::optional<int64_t> otherwise) const {
  std::vector<int64_t> values;
  if (has(name) || !otherwise) values = integers(name);
  if (values.empty() && otherwise) values.assign(count, *otherwise);
  if (values.size() != count) {
    refuse(name, fmt::format("has {} entries; expected {}", values.size(), count));
  }
  return {values.begin(), values.end()};
}

int Attributes::checked_axis(std::string_view name, int64_t value, int rank) const {
  if (value < 0 || value >= rank) {
    refuse(name, fmt::format("names dimension {}; expected one in [0, {})", value, rank));
  }
  return static_cast<int>(value);
}

int Attributes::axis(std::string_view name, int rank) const {
  return checked_axis(name, integer(name), rank);
}

Axes Attributes::axes(std::string_view name, int rank) const {
  Axes axes;
  for (const int64_t value : integers(name)) {
    if (std::ranges::count(axes, value) > 0) {
      refuse(name, fmt::format("names dimension {} twice", value));
    }
    axes.push_back(checked_axis(name, value, rank));
  }
  return axes;
}

Axes Attributes::sorted_axes(std::string_view name, int rank) const {
  Axes sorted = axes(name, rank);
  if (!std::ranges::is_sorted(sorted)) refuse(name, "is not in increasing order");
  return sorted;
}

Attributes Attributes::record(std::string_view name) const {
  Attributes fields = *this;
  fields.entries_ = &get(name, Attribute::Record).fields;
  fields.is_record_ = true;
  return fields;
}

Attributes Attributes::nested(std::string_view name) const {
  static const mlir::Dictionary kEmpty;
  Attributes fields = *this;
  fields.entries_ = has(name) ? &get(name, Attribute::Record).fields : &kEmpty;
  return fields;
}

}  // namespace tenon::stablehlo
