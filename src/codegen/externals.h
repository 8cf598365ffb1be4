// Numbers what a program's code refers to outside itself: functions and failure messages.
#pragma once

#include <map>
#include <string>

#include "codegen/image.h"
#include "loops/loops.h"

namespace tenon::codegen {

class Externals {
 public:
  explicit Externals(const loops::Program& program);

  // Adds one of the runtime's functions that only native code calls. Returns the position in
  // env->imports.
  int import_service(const char* name);
  bool has_siblings() const { return has_siblings_; }
  bool has_upcoming_reads() const { return has_upcoming_reads_; }

  // The position in env->imports.
  int import_of(const loops::CallMath& call) const { return imports_.at(call.name); }
  int import_of(const loops::CallHost& call) const;
  // The position among the image's host calls.
  int number_of(const loops::CallHost& call) const { return host_call_numbers_.at(&call); }
  // What a kernel returns when the check fails.
  int status_of(const loops::Check& check) const { return failures_.at(check.message) + 1; }

  // An image with the lists, and no code yet.
  Image empty_image() const;

 private:
  void collect(const loops::Function& function, const loops::Block& block);

  std::map<std::string, int> imports_, failures_;
  std::vector<HostCall> host_calls_;
  std::map<const loops::CallHost*, int> host_call_numbers_;
  bool has_siblings_ = false, has_upcoming_reads_ = false;
};

}  // namespace tenon::codegen
