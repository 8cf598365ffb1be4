// Serves a model from several threads. They share the module, and so its code and its weights, and
// each has a context of its own. The model is examples/speller, which spells numbers:
//
//   $ spell speller.tenon weights.safetensors 7 1969
//   7: seven
//   1969: one thousand nine hundred sixty-nine

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <tenon/runtime.h>

enum { SERVER_COUNT = 4, LARGEST_NUMBER = 9999, MAX_LETTERS = 44 };

typedef struct Request {
  int32_t number;
  char letters[MAX_LETTERS];  // padded with spaces
} Request;

// What the threads share.
typedef struct Service {
  tenon_module* module;
  size_t function;
  Request* requests;
  int request_count;
  atomic_int next_request;
} Service;

static _Noreturn void fail(const char* message) {
  fprintf(stderr, "error: %s\n", message);
  _Exit(1);  // unlike exit, safe while other threads run
}

// A program that carried on would free the status, with tenon_status_free.
static void check(tenon_status* status) {
  if (status != NULL) fail(tenon_status_message(status));
}

static tenon_module* load(const char* module_path, const char* weights_path) {
  tenon_weights* weights;
  check(tenon_weights_create(&weights));
  check(tenon_weights_add_file(weights, weights_path));

  // The servers keep the cores busy, so each call stays on its caller's thread.
  const tenon_load_options options = {.weights = weights, .threads = 1};
  tenon_module* module;
  check(tenon_module_load_file(module_path, &options, &module));
  tenon_weights_free(weights);
  return module;
}

// Answers requests until none is left.
static void* serve(void* argument) {
  Service* service = argument;
  tenon_context* context;
  check(tenon_context_create(service->module, &context));

  for (int i; (i = atomic_fetch_add(&service->next_request, 1)) < service->request_count;) {
    // The call checks the input's type and the result's size. Where that size depends on the
    // inputs, tenon_context_plan gives it beforehand.
    Request* request = &service->requests[i];
    const tenon_tensor input = {.dtype = "i32", .rank = 0, .data = &request->number};
    const tenon_buffer result = {.data = request->letters, .bytes = sizeof request->letters};
    check(tenon_context_call(context, service->function, &input, 1, &result, 1));
  }

  tenon_context_free(context);
  return NULL;
}

static Request* read_requests(char** words, int count) {
  Request* requests = calloc(count, sizeof *requests);
  if (requests == NULL) fail("out of memory");
  for (int i = 0; i < count; ++i) {
    char* end;
    const long number = strtol(words[i], &end, 10);
    if (end == words[i] || *end != '\0' || number < 0 || number > LARGEST_NUMBER) {
      fail("the speller knows only the numbers from 0 to 9999");
    }
    requests[i].number = (int32_t)number;
  }
  return requests;
}

static void print_answer(const Request* request) {
  int length = MAX_LETTERS;
  while (length > 0 && request->letters[length - 1] == ' ') --length;
  printf("%d: %.*s\n", request->number, length, request->letters);
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fputs("usage: spell MODULE WEIGHTS NUMBER...\n", stderr);
    return 2;
  }
  Service service = {.module = load(argv[1], argv[2]),
                     .requests = read_requests(argv + 3, argc - 3),
                     .request_count = argc - 3};
  check(tenon_module_find_function(service.module, "main", &service.function));

  pthread_t servers[SERVER_COUNT];
  for (int i = 0; i < SERVER_COUNT; ++i) {
    if (pthread_create(&servers[i], NULL, serve, &service) != 0) fail("cannot start a thread");
  }
  for (int i = 0; i < SERVER_COUNT; ++i) pthread_join(servers[i], NULL);
  for (int i = 0; i < service.request_count; ++i) print_answer(&service.requests[i]);

  free(service.requests);
  tenon_module_free(service.module);
  return 0;
}
