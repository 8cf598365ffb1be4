// Calls the function `main` of model.o, which takes and returns f32[count], and prints the result.
// The arguments are the count, how many elements to really allocate, and a cap on the ISA.
#include <stdio.h>
#include <stdlib.h>

#include "model.h"

static void check(tenon_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "error: %s\n", tenon_status_message(status));
  exit(1);
}

int main(int argc, char** argv) {
  const int64_t count = strtol(argv[1], NULL, 10);
  const size_t allocated = strtoul(argv[2], NULL, 10);
  const tenon_load_options options = {.max_isa = argc > 3 ? argv[3] : NULL};
  tenon_module* module = NULL;
  tenon_context* context = NULL;
  check(tenon_module_load_linked(&model_module, &options, &module));
  check(tenon_context_create(module, &context));

  const tenon_buffer y = {calloc(count, sizeof(float)), count * sizeof(float)};
  float* x = calloc(allocated, sizeof(float));
  for (size_t i = 0; i < allocated; ++i) x[i] = (float)i;
  const tenon_tensor input = {"f32", 1, &count, x};
  check(tenon_context_call(context, model_function_main, &input, 1, &y, 1));

  const tenon_module_info* info = tenon_module_get_info(module);
  printf("%s", info->variants[info->selected_variant].name);
  for (int64_t i = 0; i < count; ++i) printf(" %.9g", ((float*)y.data)[i]);
  free(x);
  free(y.data);
  tenon_context_free(context);
  tenon_module_free(module);
  return 0;
}
