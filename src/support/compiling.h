// What the compiler needs of the process that it runs in.
#pragma once

#include "runtime/abi/float_mode.h"

namespace tenon {

// Each way into the compiler has one. While it lives, the thread has IEEE 754's default mode, which
// the threads that it starts inherit. And a fork waits, since the child would find LLVM's locks
// held for good.
class Compiling {
 public:
  Compiling();
  Compiling(const Compiling&) = delete;
  ~Compiling();

 private:
  runtime::DefaultFloatMode float_mode_;
};

void wait_for_compilations();

}  // namespace tenon
