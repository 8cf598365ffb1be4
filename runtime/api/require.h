// For the functions of the C interface.
#pragma once

#include "runtime/base/status.h"

// A null pointer is the one misuse that can be seen from here.
#define REQUIRE(condition) \
  if (!(condition))        \
  return error(TENON_INVALID_ARGUMENT, "{} requires {}", __func__, #condition).release()
