// The runtime: loads .tenon modules and calls their functions. It needs only libc and libm.
//
// A function that can fail returns a status, which is NULL on success. Nothing here aborts, exits
// or throws. A module may be shared between threads; a context serves one thread at a time.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifndef TENON_API
#define TENON_API
#endif
#define TENON_MUST_USE __attribute__((warn_unused_result))

#ifdef __cplusplus
extern "C" {
#endif

// Statuses

typedef struct tenon_status tenon_status;

typedef enum tenon_code {
  TENON_OK,
  TENON_INVALID_ARGUMENT,  // the inputs, results or weights are not what the module takes
  TENON_INVALID_FILE,      // a module or a weight file is damaged, or is something else
  TENON_UNSUPPORTED,       // this machine, or this version of the runtime, cannot run the module
  TENON_OUT_OF_MEMORY,
  TENON_SYSTEM_ERROR,   // the operating system refused
  TENON_CHECK_FAILED,   // a run-time check of the program failed
  TENON_CANCELLED,      // by a progress function or an interrupt
  TENON_CALLEE_FAILED,  // a host function did
} tenon_code;

// All three accept NULL. The message lives until the status is freed.
TENON_API tenon_code tenon_status_code(const tenon_status* status);
TENON_API const char* tenon_status_message(const tenon_status* status);
TENON_API void tenon_status_free(tenon_status* status);

// Tensors

// Dense, row-major and little-endian, at any alignment. A sub-byte element takes a whole byte.
typedef struct tenon_tensor {
  const char* dtype;  // as MLIR spells it: "f32", "bf16", "i1", "ui8", "complex<f32>"
  size_t rank;
  const int64_t* shape;
  void* data;   // only read, unless `donate` is set
  bool donate;  // of an input: the call may overwrite it with the result that it is donated to
} tenon_tensor;

// The size of one element, or 0 if there is no such type.
TENON_API size_t tenon_dtype_bytes(const char* dtype);

// Host functions

// DLPack's DLTensor, field for field, so that a pointer to one may be cast to the other.
typedef struct tenon_dl_tensor {
  void* data;
  int32_t device_type;  // 1, the CPU
  int32_t device_id;
  int32_t ndim;
  uint8_t code;  // a DLDataTypeCode: 0 signed, 1 unsigned, 2 float, 4 bfloat, 5 complex, 6 bool
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;  // NULL: dense and row-major
  uint64_t byte_offset;
} tenon_dl_tensor;

// An error object of a callee's own, such as an exception. It may start a larger struct.
typedef struct tenon_failure {
  const char* message;
  void (*release)(struct tenon_failure* self);  // may be NULL
} tenon_failure;

typedef enum tenon_kind {
  TENON_NOTHING,
  TENON_INTEGER,
  TENON_UNSIGNED,  // only for unsigned integers of 64 bits
  TENON_REAL,
  TENON_STRING,
  TENON_TENSOR,         // to read
  TENON_RESULT_TENSOR,  // to fill
  TENON_FAILURE,
} tenon_kind;

typedef struct tenon_value {
  tenon_kind kind;
  union {
    int64_t integer;
    uint64_t unsigned_integer;
    double real;
    const char* string;
    const tenon_dl_tensor* tensor;
    tenon_failure* failure;
  };
} tenon_value;

// The one calling convention. The arguments live until the callee returns. `result` starts as
// nothing, which counts as 0. To stop the run, return nonzero, with a string or a failure as the
// result; the string is copied after the return. Several threads may call at once.
typedef int (*tenon_callee)(void* user, const tenon_value* arguments, size_t count,
                            tenon_value* result);

typedef struct tenon_host_function {
  const char* name;
  tenon_callee call;
  void* user;
  void (*release)(void* user);  // once neither the registry nor a module needs it; may be NULL
} tenon_host_function;

// A module finds its callees when it is loaded, and keeps them: replacing or removing a function
// changes only later loads. If registering fails, `release` is not called.
TENON_API TENON_MUST_USE tenon_status* tenon_register_function(const tenon_host_function* function);
// Returns whether there was one.
TENON_API bool tenon_unregister_function(const char* name);

// Visits each registered function, with the number of times that it has been looked up. `visit`
// must not use the registry.
TENON_API void tenon_list_functions(void (*visit)(void* user, const char* name, uint64_t lookups),
                                    void* user);

// Looks a function up, and calls it.
TENON_API TENON_MUST_USE tenon_status* tenon_call_function(const char* name,
                                                           const tenon_value* arguments,
                                                           size_t count, tenon_value* result);

// The failure that a callee gave, or NULL. It lives until the status is freed.
TENON_API const tenon_failure* tenon_status_failure(const tenon_status* status);

// Fills in all of a DLPack tensor. Fails if DLPack has no such element type.
TENON_API TENON_MUST_USE tenon_status* tenon_to_dlpack(const tenon_tensor* tensor,
                                                       tenon_dl_tensor* converted);
// MLIR's spelling of the element type, or NULL.
TENON_API const char* tenon_dlpack_dtype(const tenon_dl_tensor* tensor);

// A plugin is a shared library that defines this, and need not link the runtime. It returns its
// functions, and then one whose name is NULL.
__attribute__((visibility("default"))) const tenon_host_function* tenon_plugin_v1(void);
// Registers them all. The library is never unloaded.
TENON_API TENON_MUST_USE tenon_status* tenon_load_plugin(const char* path);

// The machine

// What both the CPU and the OS offer, in LLVM's spelling: "avx2", "sse4.2", "dotprod".
TENON_API bool tenon_cpu_has_feature(const char* name);
// Lists them: NULL follows the last.
TENON_API const char* tenon_cpu_feature(size_t index);
// "x86_64", "aarch64" or "unknown".
TENON_API const char* tenon_cpu_architecture(void);
// The default number of threads: the big cores that the affinity mask and the cgroup's quota allow.
TENON_API int tenon_cpu_count(void);
// The bytes that the process could use now, beyond what it has: the machine's and the cgroup's.
TENON_API uint64_t tenon_memory_available(void);
// The share of that which a load gives to weights. Larger ones stay in files.
TENON_API uint64_t tenon_memory_for_weights(void);

// Weights

// Named tensors, from which a module takes those that it needs. A name may occur only once.
typedef struct tenon_weights tenon_weights;

typedef struct tenon_weight_info {
  const char* name;
  const char* dtype;
  size_t rank;
  const int64_t* shape;
  const char* file;  // "" for an array
  bool is_packed;    // the file has only a packed form of it
} tenon_weight_info;

TENON_API TENON_MUST_USE tenon_status* tenon_weights_create(tenon_weights** weights);
TENON_API void tenon_weights_free(tenon_weights* weights);

// Reads the header of a safetensors file, plain or packed, and keeps the file open. The path may
// also be an index of shards, or a model's folder. A failure adds nothing.
TENON_API TENON_MUST_USE tenon_status* tenon_weights_add_file(tenon_weights* weights,
                                                              const char* path);
// Copies the name, the type and the shape. The data must stay until the last load that reads it.
TENON_API TENON_MUST_USE tenon_status* tenon_weights_add_array(tenon_weights* weights,
                                                               const char* name,
                                                               const tenon_tensor* array);

// The same for a tensor whose elements are in a file from `offset` on. Its `data` is not read.
TENON_API TENON_MUST_USE tenon_status* tenon_weights_add_range(tenon_weights* weights,
                                                               const char* name,
                                                               const tenon_tensor* tensor,
                                                               const char* path, uint64_t offset);

// In order of name. The strings and the shape live as long as the set.
TENON_API size_t tenon_weights_count(const tenon_weights* weights);
TENON_API tenon_weight_info tenon_weights_info(const tenon_weights* weights, size_t index);
// Copies out a weight's row-major contents, which must have exactly `bytes`.
TENON_API TENON_MUST_USE tenon_status* tenon_weights_read(const tenon_weights* weights,
                                                          const char* name, void* data,
                                                          size_t bytes);

// Modules

// Code and packed weights. It never changes once loaded. Load only modules that you trust.
typedef struct tenon_module tenon_module;

// What places a module's native code in memory.
typedef enum tenon_loader {
  TENON_LOADER_EMBEDDED,  // the runtime itself, which needs no file
  TENON_LOADER_SYSTEM,    // dlopen, so that debuggers and profilers see the kernels
} tenon_loader;

// Is told of packing as it goes, on the calling thread. Returning false cancels it.
typedef struct tenon_progress {
  bool (*report)(void* user, uint64_t done_bytes, uint64_t total_bytes);
  void* user;
} tenon_progress;

// Zero is the default of each field.
typedef struct tenon_load_options {
  const tenon_weights* weights;  // the set and its arrays may be freed after the load
  int threads;                   // counting the caller's; 0 means all `cpus`, or tenon_cpu_count()
  const char* variant;           // by name; NULL means the best that this machine runs
  uint64_t memory_limit;         // in bytes; 0 means what the machine and the cgroup have
  bool guard;         // code sees each buffer end against an unmapped page; calls are slower
  bool verify_data;   // has no effect: every load checks every checksum
  bool inspect_only;  // load no code and no weights: plans work on any machine, and calls fail
  tenon_loader loader;
  // Use nothing beyond this level, such as "x86-64-v3". NULL means TENON_MAX_ISA, if that is set.
  const char* max_isa;
  // Where workers run, and callers during a call: "4-7" or "0,2". NULL prefers the big cores.
  const char* cpus;
  tenon_progress progress;
} tenon_load_options;

// `options` may be NULL. The bytes are copied.
TENON_API TENON_MUST_USE tenon_status* tenon_module_load_file(const char* path,
                                                              const tenon_load_options* options,
                                                              tenon_module** module);
TENON_API TENON_MUST_USE tenon_status* tenon_module_load_memory(const void* bytes, size_t size,
                                                                const tenon_load_options* options,
                                                                tenon_module** module);

// A module that is part of the program. The object of `tenon compile --emit object` defines one,
// and its header declares it. The fields are for the runtime.
typedef struct tenon_linked_module {
  const void* file_data;  // a module whose native variants hold no code
  size_t file_bytes;
  void (*const* entries)(void);  // the functions of those variants
  size_t entry_count;
} tenon_linked_module;

// Nothing is copied, and no executable memory is made.
TENON_API TENON_MUST_USE tenon_status* tenon_module_load_linked(const tenon_linked_module* linked,
                                                                const tenon_load_options* options,
                                                                tenon_module** module);

// Its contexts keep a module alive, so the two may be freed in either order.
TENON_API void tenon_module_free(tenon_module* module);

typedef struct tenon_pack_options {
  bool with_module;  // write the module too, as one file that needs no weights
  tenon_progress progress;
} tenon_pack_options;

// Writes the weights as the module's code reads them, to a safetensors file that later loads map
// and use in place. The module may be loaded with `inspect_only`, and be for any machine. Memory
// stays bounded, and the path is replaced whole or not at all, unless it is one of the inputs.
// Without `weights`, it writes those that the module has. `options` may be NULL.
TENON_API TENON_MUST_USE tenon_status* tenon_module_pack(const tenon_module* module,
                                                         const tenon_weights* weights,
                                                         const char* path,
                                                         const tenon_pack_options* options);

// Whether a file that starts with these bytes claims to be a module. Eight are enough.
TENON_API bool tenon_is_module(const void* bytes, size_t size);

// An input or a result.
typedef struct tenon_port_info {
  const char* name;
  const char* dtype;
  size_t rank;
  const int64_t* shape;  // -1 where the size is symbolic
  const char* type;      // for people: "f32[batch, 768]"
  int donated_to;        // the result that can take this input's buffer, or -1
  const char* format;    // what a kernel's integers stand for, such as "Fixed(12, 4)"; or ""
} tenon_port_info;

typedef struct tenon_function_info {
  const char* name;
  size_t input_count;
  const tenon_port_info* inputs;
  size_t result_count;
  const tenon_port_info* results;
  size_t symbol_count;
  const char* const* symbols;  // the names of its symbolic sizes
} tenon_function_info;

typedef struct tenon_variant_info {
  const char* name;
  const char* architecture;
  const char* missing;  // what this machine lacks to run it: "avx512f, avx512vl", or ""
  size_t kernel_count;
  uint64_t accesses_proved;
  uint64_t accesses_checked;
} tenon_variant_info;

typedef struct tenon_module_info {
  const char* producer;
  size_t function_count;
  const tenon_function_info* functions;
  size_t variant_count;
  const tenon_variant_info* variants;
  int selected_variant;  // -1, with `inspect_only`, if this machine runs none
  size_t weight_count;
  const tenon_weight_info* weights;  // those that the user supplies; `file` is ""
  uint64_t weights_bytes;            // as they are resident, with the module's own constants
  uint64_t globals_bytes;            // for each context
  int threads;
  const void* file_data;  // the whole module, as it would be saved
  size_t file_bytes;
  bool has_weights;     // packed into it, so that none need be given
  const char* warning;  // for the user, if the weights are larger than memory; otherwise ""
  size_t import_count;
  const char* const* imports;  // the host functions that it calls
  int rank_count;              // the processes that run it together
  int rank;                    // which of them this is; 0 with `inspect_only`
} tenon_module_info;

// It lives as long as the module.
TENON_API const tenon_module_info* tenon_module_get_info(const tenon_module* module);
TENON_API TENON_MUST_USE tenon_status* tenon_module_find_function(const tenon_module* module,
                                                                  const char* name,
                                                                  size_t* function);

// Whether the function's sizes depend on data, so that planning it runs code.
TENON_API bool tenon_module_function_has_stages(const tenon_module* module, size_t function);
// How many specializations follow the function's general code. A call takes the first that fits it.
// Their inputs and results may have other ranks than the signature shows.
TENON_API size_t tenon_module_specialization_count(const tenon_module* module, size_t function);

// Calls

// One caller's plans, and its own copy of the module's globals. Large working memory is borrowed
// for each call from what the process keeps spare.
typedef struct tenon_context tenon_context;

TENON_API TENON_MUST_USE tenon_status* tenon_context_create(const tenon_module* module,
                                                            tenon_context** context);
TENON_API void tenon_context_free(tenon_context* context);

// Is asked on the calling thread, about ten times a second while a call runs. Returning true ends
// the call with TENON_CANCELLED. It may read a flag that a signal handler or another thread sets.
typedef struct tenon_interrupt {
  bool (*should_stop)(void* user);  // NULL means never
  void* user;
} tenon_interrupt;

// For the calls that follow.
TENON_API void tenon_context_set_interrupt(tenon_context* context, tenon_interrupt interrupt);

// Makes what `rng` draws from here on depend on the seed alone. Without one, each context draws
// numbers of its own, and so does its copy in the child of a fork.
TENON_API void tenon_context_set_seed(tenon_context* context, uint64_t seed);

// What a call will need. It lives until the context next plans or calls the same function.
typedef struct tenon_plan {
  size_t result_count;
  const tenon_tensor* results;   // types and shapes; `data` is NULL
  const uint64_t* result_bytes;  // of each
  uint64_t arena_bytes;
  uint64_t scratch_bytes;  // of all threads
  // With weights, globals, inputs and results. A donated input and its result count once.
  uint64_t peak_bytes;
} tenon_plan;

// Checks the inputs, and that the call fits in memory. It allocates no arena, runs no code, and
// reads the data only of integer scalars that are sizes. The exception is a function whose sizes
// depend on data: it runs until they are known, and a call with the same inputs goes on from there.
TENON_API TENON_MUST_USE tenon_status* tenon_context_plan(tenon_context* context, size_t function,
                                                          const tenon_tensor* inputs,
                                                          size_t input_count,
                                                          const tenon_plan** plan);
// The same from a value for each of the function's symbols, whether or not it fits in memory.
TENON_API TENON_MUST_USE tenon_status* tenon_context_plan_symbols(tenon_context* context,
                                                                  size_t function,
                                                                  const int64_t* values,
                                                                  size_t value_count,
                                                                  const tenon_plan** plan);

typedef struct tenon_named_size {
  const char* name;
  int64_t size;
} tenon_named_size;

// A call that the program may allow, and that the module has no code for. With the inputs' shapes,
// the sizes make the ExampleCall from which the compiler adds that code.
typedef struct tenon_refusal {
  const char* reason;  // the status's message, without its note
  size_t size_count;
  const tenon_named_size* sizes;  // those that depend on data, as far as the call came
} tenon_refusal;

// NULL unless that is why the last plan or call failed. It lives until the next.
TENON_API const tenon_refusal* tenon_context_refusal(const tenon_context* context);

typedef struct tenon_memory_item {
  const char* kind;  // "weight", "state", "input", "result", "arena" or "scratch"
  const char* name;  // for the arena, the source location of a large tensor; may be ""
  uint64_t bytes;
} tenon_memory_item;

// Lists what makes up the peak of the function's last plan, and returns false past the end. Before
// any plan there are only weights and state.
TENON_API bool tenon_context_memory_item(const tenon_context* context, size_t function,
                                         size_t index, tenon_memory_item* item);

typedef struct tenon_buffer {
  void* data;
  uint64_t bytes;  // at least the plan's
} tenon_buffer;

// Plans, then runs. A result may overlap no other result and no input, with one exception: to
// update an input in place, set its `donate` and give its data as the buffer of the result that
// it is donated to. If the call fails midway or is interrupted, results may be partly written.
// Globals are put back; if they are too large for that, later calls that read them fail.
// A call with the sizes of the one before allocates nothing, unless the memory has long lain idle.
TENON_API TENON_MUST_USE tenon_status* tenon_context_call(tenon_context* context, size_t function,
                                                          const tenon_tensor* inputs,
                                                          size_t input_count,
                                                          const tenon_buffer* results,
                                                          size_t result_count);

#ifdef __cplusplus
}
#endif
