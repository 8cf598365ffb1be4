// A whole C program. It is linked as C, so the runtime must need no C++ library.
#include <stdio.h>
#include <stdlib.h>

#include "tenon/runtime.h"

static void check(tenon_status* status) {
  if (status == NULL) return;
  fprintf(stderr, "error: %s\n", tenon_status_message(status));
  exit(1);
}

int main(int argc, char** argv) {
  if (argc != 2) return 2;

  float numbers[60];
  for (int i = 0; i < 60; ++i) numbers[i] = (float)i;
  tenon_weights* weights = NULL;
  check(tenon_weights_create(&weights));
  check(tenon_weights_add_array(weights, "w",
                                &(tenon_tensor){"f32", 2, (int64_t[]){3, 20}, numbers}));
  check(tenon_weights_add_array(weights, "v",
                                &(tenon_tensor){"f32", 2, (int64_t[]){20, 3}, numbers}));

  tenon_module* module = NULL;
  check(tenon_module_load_file(argv[1], &(tenon_load_options){.weights = weights}, &module));
  tenon_weights_free(weights);

  size_t project = 0;
  tenon_context* context = NULL;
  check(tenon_module_find_function(module, "project", &project));
  check(tenon_context_create(module, &context));

  const tenon_tensor x = {"f32", 2, (int64_t[]){1, 3}, (float[]){1, 2, 3}};
  const tenon_plan* plan = NULL;
  check(tenon_context_plan(context, project, &x, 1, &plan));
  float* y = malloc(plan->result_bytes[0]);
  check(tenon_context_call(context, project, &x, 1, &(tenon_buffer){y, plan->result_bytes[0]}, 1));
  const bool is_right = y[0] == 160 && y[19] == 274;

  free(y);
  tenon_context_free(context);
  tenon_module_free(module);
  return is_right ? 0 : 1;
}
