// The files that something was made from, which no output of it may replace.
#pragma once

#include "runtime/base/heap.h"

namespace tenon::runtime {

class InputFiles {
 public:
  // Ignores what is not a regular file.
  Status add(const char* path);

  // They are absolute, so they outlast a change of the working folder.
  std::span<const char* const> paths() const { return paths_.items(); }

  // Fails if `output` leads to one of them, by any spelling or link.
  Status protect_from(const char* output) const;

 private:
  Heap heap_;
  List<const char*> paths_;
};

}  // namespace tenon::runtime
