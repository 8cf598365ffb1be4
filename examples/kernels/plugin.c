// Host functions in C, for `--plugin` and tenon.load_plugin. A plugin links nothing:
//
//   cc -shared -fPIC -I include examples/kernels/plugin.c -o plugin.so

#include <tenon/runtime.h>

static int fail(tenon_value* result, const char* message) {
  *result = (tenon_value){.kind = TENON_STRING, .string = message};
  return 1;
}

// For tk.call: a number from a number.
static int collatz_steps(void* user, const tenon_value* arguments, size_t count,
                         tenon_value* result) {
  if (count != 1 || arguments[0].kind != TENON_INTEGER || arguments[0].integer < 1) {
    return fail(result, "it takes one positive integer");
  }
  *result = (tenon_value){.kind = TENON_INTEGER};
  for (uint64_t n = arguments[0].integer; n > 1; n = n % 2 == 0 ? n / 2 : 3 * n + 1) {
    ++result->integer;
  }
  return 0;
}

static bool is_vector_of_f32(const tenon_value* value, tenon_kind kind) {
  return value->kind == kind && value->tensor->ndim == 1 && value->tensor->code == 2 &&
         value->tensor->bits == 32;
}

// For a custom call: its operands, and then its results.
static int reverse(void* user, const tenon_value* arguments, size_t count, tenon_value* result) {
  if (count != 2 || !is_vector_of_f32(&arguments[0], TENON_TENSOR) ||
      !is_vector_of_f32(&arguments[1], TENON_RESULT_TENSOR) ||
      arguments[0].tensor->shape[0] != arguments[1].tensor->shape[0]) {
    return fail(result, "it takes a vector of f32, and gives one like it");
  }
  const int64_t size = arguments[0].tensor->shape[0];
  const float* from = arguments[0].tensor->data;
  float* to = arguments[1].tensor->data;
  for (int64_t i = 0; i < size; ++i) to[i] = from[size - 1 - i];
  return 0;
}

const tenon_host_function* tenon_plugin_v1(void) {
  static const tenon_host_function functions[] = {
      {"collatz_steps", collatz_steps}, {"reverse", reverse}, {NULL}};
  return functions;
}
