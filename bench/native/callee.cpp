// Makes the benchmark's library a plugin, with a host function that does next to nothing.

#include "tenon/runtime.h"

const tenon_host_function* tenon_plugin_v1() {
  const auto add = [](void*, const tenon_value* arguments, size_t, tenon_value* result) {
    result->kind = TENON_INTEGER;
    result->integer = arguments[0].integer + arguments[1].integer;
    return 0;
  };
  static const tenon_host_function kFunctions[] = {{"add", add}, {}};
  return kFunctions;
}
