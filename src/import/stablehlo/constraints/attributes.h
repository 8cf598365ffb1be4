// Reads an op's attributes, and refuses those that are missing or of the wrong kind.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/mlir/syntax.h"
#include "support/shape.h"

namespace tenon::stablehlo {

// The op's name in messages: "dot_general", "chlo.erf".
std::string_view short_name(std::string_view name);

// An attribute is required unless a default is given. Within a record, a list or an integer that
// is absent is empty or zero.
class Attributes {
 public:
  explicit Attributes(const mlir::Operation& op) : op_(&op), entries_(&op.attributes) {}

  const mlir::Attribute* find(std::string_view name) const { return entries_->find(name); }
  bool has(std::string_view name) const { return find(name) != nullptr; }
  const mlir::Attribute& get(std::string_view name, mlir::Attribute::Kind kind) const;

  int64_t integer(std::string_view name, std::optional<int64_t> otherwise = {}) const;
  int64_t integer_at_least(std::string_view name, int64_t least) const;
  double real(std::string_view name, std::optional<double> otherwise = {}) const;
  bool flag(std::string_view name) const;  // false if absent
  const std::string& text(std::string_view name) const;

  // The position of an enumerator among `choices`.
  int choice(std::string_view name, const std::vector<std::string_view>& choices,
             std::optional<int> otherwise = {}) const;

  std::vector<int64_t> integers(std::string_view name) const;

  // Exactly `count` integers. With a default, an absent or empty list is `count` of it.
  std::vector<Dim> dims(std::string_view name, size_t count,
                        std::optional<int64_t> otherwise = {}) const;

  int axis(std::string_view name, int rank) const;
  Axes axes(std::string_view name, int rank) const;  // with no repeats
  Axes sorted_axes(std::string_view name, int rank) const;

  Attributes record(std::string_view name) const;

  // The dictionary of a composite or a custom call that stands for another op.
  Attributes nested(std::string_view name) const;

 private:
  [[noreturn]] void refuse(std::string_view name, const std::string& problem) const;
  int checked_axis(std::string_view name, int64_t value, int rank) const;

  const mlir::Operation* op_;
  const mlir::Dictionary* entries_;
  bool is_record_ = false;
};

}  // namespace tenon::stablehlo
