#include "support/remarks.h"

#include <utility>

namespace tenon {
namespace {

thread_local Remarks* current_remarks = nullptr;

}  // namespace

Remarks::Remarks() : outer_(std::exchange(current_remarks, this)) {}

Remarks::~Remarks() { current_remarks = outer_; }

void remark(const Location& location, std::string_view why, std::string_view remedy) {
  if (current_remarks == nullptr) return;
  const std::string place = current_remarks->lines_.users_name(location);
  const std::string text =
      fmt::format("{}{}remark: {}\n  help: {}\n", place, place.empty() ? "" : ": ", why, remedy);
  if (current_remarks->made_.insert(text).second) current_remarks->text_ += text;
}

}  // namespace tenon
