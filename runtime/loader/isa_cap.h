// The user's limit on the instructions that code may use.
#pragma once

#include "runtime/abi/isa.h"
#include "runtime/base/status.h"

namespace tenon::runtime {

// It allows everything until it is read.
class IsaCap {
 public:
  // "LEVEL+FEATURE...", or "host" for no limit. Null or "" means TENON_MAX_ISA, if that is set.
  // The text must outlive this.
  Status read(const char* given);

  bool allows_native_code() const { return allows_native_code_; }
  bool allows(std::string_view feature) const;

  // What `read` takes on this machine, as lists for people.
  static Text level_names();
  static Text feature_names();

  // For messages: "TENON_MAX_ISA=avx2".
  Text origin() const { return Text("{}={}", setting_, text_); }

 private:
  Status read_level(std::string_view name);
  Status add_feature(std::string_view name);

  const char* setting_ = "max-isa";
  std::string_view text_;
  bool allows_native_code_ = true;
  isa::FeatureSet allowed_ = ~isa::FeatureSet{0};
};

}  // namespace tenon::runtime
