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

  // For native code that has long loops. Returns the position in env->imports.
  int import_poll();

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
};

}  // namespace tenon::codegen
