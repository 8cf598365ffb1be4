// The C interface, as a thin layer over the runtime's classes.
#include <algorithm>

#include "runtime/api/require.h"
#include "runtime/call/context.h"
#include "runtime/os/cpu.h"
#include "runtime/os/machine.h"
#include "tenon/runtime.h"

using namespace tenon::runtime;

namespace {

template <typename Source>
tenon_status* load_module(const Source& source, const tenon_load_options* given,
                          tenon_module*& module) {
  const tenon_load_options options = given != nullptr ? *given : tenon_load_options{};
  module = nullptr;
  Status status = create(module, options);
  if (!status.failed()) status = module->load(source, options);
  if (status.failed()) destroy(std::exchange(module, nullptr));
  return status.release();
}

void release(const Module* module) {
  if (module != nullptr && module->release()) destroy(const_cast<Module*>(module));
}

}  // namespace

size_t tenon_dtype_bytes(const char* dtype) {
  const Dtype* found = dtype != nullptr ? find_dtype(dtype) : nullptr;
  return found != nullptr ? found->bytes() : 0;
}

bool tenon_cpu_has_feature(const char* name) { return name != nullptr && cpu_has_feature(name); }
const char* tenon_cpu_feature(size_t index) { return cpu_feature(index); }
const char* tenon_cpu_architecture() { return cpu_architecture(); }
int tenon_cpu_count() { return default_team().threads; }
uint64_t tenon_memory_for_weights() { return room_for_weights(); }
uint64_t tenon_memory_available() { return available_memory(); }

tenon_status* tenon_weights_create(tenon_weights** weights) {
  REQUIRE(weights != nullptr);
  *weights = nullptr;
  return create(*weights).release();
}

void tenon_weights_free(tenon_weights* weights) { destroy(weights); }

tenon_status* tenon_weights_add_file(tenon_weights* weights, const char* path) {
  REQUIRE(weights != nullptr && path != nullptr);
  return weights->add_path(path).release();
}

tenon_status* tenon_weights_add_array(tenon_weights* weights, const char* name,
                                      const tenon_tensor* array) {
  REQUIRE(weights != nullptr && name != nullptr && array != nullptr);
  REQUIRE(array->rank == 0 || array->shape != nullptr);
  return weights->add_array(name, *array).release();
}

tenon_status* tenon_weights_add_range(tenon_weights* weights, const char* name,
                                      const tenon_tensor* tensor, const char* path,
                                      uint64_t offset) {
  REQUIRE(weights != nullptr && name != nullptr && tensor != nullptr && path != nullptr);
  REQUIRE(tensor->rank == 0 || tensor->shape != nullptr);
  return weights->add_range(name, *tensor, path, offset).release();
}

size_t tenon_weights_count(const tenon_weights* weights) {
  return weights != nullptr ? weights->sources().size() : 0;
}

tenon_weight_info tenon_weights_info(const tenon_weights* weights, size_t index) {
  return index < tenon_weights_count(weights) ? weights->sources()[index].info
                                              : tenon_weight_info{};
}

tenon_status* tenon_weights_read(const tenon_weights* weights, const char* name, void* data,
                                 size_t bytes) {
  REQUIRE(weights != nullptr && name != nullptr && (data != nullptr || bytes == 0));
  const WeightSource* source = weights->find(name);
  if (source == nullptr || source->bytes != bytes) {
    return error(TENON_INVALID_ARGUMENT, "there is no weight '{}' of {}", name,
                 counted(bytes, "byte"))
        .release();
  }
  Status status = source->read(0, {static_cast<std::byte*>(data), bytes});
  if (!status.failed() && source->file.exists())
    status = source->file.check_unchanged(source->origin());
  return std::move(status).about(source->origin()).release();
}

tenon_status* tenon_module_load_file(const char* path, const tenon_load_options* options,
                                     tenon_module** module) {
  REQUIRE(path != nullptr && module != nullptr);
  return load_module(path, options, *module);
}

tenon_status* tenon_module_load_memory(const void* bytes, size_t size,
                                       const tenon_load_options* options, tenon_module** module) {
  REQUIRE((bytes != nullptr || size == 0) && module != nullptr);
  return load_module(std::span(static_cast<const std::byte*>(bytes), size), options, *module);
}

tenon_status* tenon_module_load_linked(const tenon_linked_module* linked,
                                       const tenon_load_options* options, tenon_module** module) {
  REQUIRE(linked != nullptr && module != nullptr && linked->file_data != nullptr);
  REQUIRE(linked->entries != nullptr || linked->entry_count == 0);
  return load_module(*linked, options, *module);
}

tenon_status* tenon_module_pack(const tenon_module* module, const tenon_weights* weights,
                                const char* path, const tenon_pack_options* options) {
  REQUIRE(module != nullptr && path != nullptr);
  return module->pack(weights, path, options != nullptr ? *options : tenon_pack_options{})
      .release();
}

void tenon_module_free(tenon_module* module) { release(module); }

bool tenon_is_module(const void* bytes, size_t size) {
  return bytes != nullptr && starts_like_module({static_cast<const std::byte*>(bytes), size});
}

const tenon_module_info* tenon_module_get_info(const tenon_module* module) {
  return module != nullptr ? &module->info() : nullptr;
}

tenon_status* tenon_module_find_function(const tenon_module* module, const char* name,
                                         size_t* function) {
  REQUIRE(module != nullptr && name != nullptr && function != nullptr);
  return module->find_function(name, *function).release();
}

bool tenon_module_function_has_stages(const tenon_module* module, size_t function) {
  if (module == nullptr || function >= module->info().function_count) return false;
  return module->functions().specializations[function].back().follows_stages;
}

size_t tenon_module_specialization_count(const tenon_module* module, size_t function) {
  if (module == nullptr || function >= module->info().function_count) return 0;
  return module->functions().specializations[function].size() - 1;
}

tenon_status* tenon_context_create(const tenon_module* module, tenon_context** context) {
  REQUIRE(module != nullptr && context != nullptr);
  *context = nullptr;
  Status status = create(*context, *module);
  if (!status.failed()) status = (*context)->initialize();
  if (status.failed()) {
    destroy(std::exchange(*context, nullptr));
  } else {
    module->retain();
  }
  return status.release();
}

void tenon_context_free(tenon_context* context) {
  const Module* module = context != nullptr ? &context->module() : nullptr;
  destroy(context);
  release(module);
}

void tenon_context_set_interrupt(tenon_context* context, tenon_interrupt interrupt) {
  if (context != nullptr) context->set_interrupt(interrupt);
}

void tenon_context_set_seed(tenon_context* context, uint64_t seed) {
  if (context != nullptr) context->set_seed(seed);
}

tenon_status* tenon_context_plan(tenon_context* context, size_t function,
                                 const tenon_tensor* inputs, size_t input_count,
                                 const tenon_plan** plan) {
  REQUIRE(context != nullptr && plan != nullptr && (inputs != nullptr || input_count == 0));
  return context->plan(function, std::span(inputs, input_count), *plan).release();
}

tenon_status* tenon_context_plan_symbols(tenon_context* context, size_t function,
                                         const int64_t* values, size_t value_count,
                                         const tenon_plan** plan) {
  REQUIRE(context != nullptr && plan != nullptr && (values != nullptr || value_count == 0));
  return context->plan(function, std::span(values, value_count), *plan).release();
}

const tenon_refusal* tenon_context_refusal(const tenon_context* context) {
  return context != nullptr ? context->refusal() : nullptr;
}

bool tenon_context_memory_item(const tenon_context* context, size_t function, size_t index,
                               tenon_memory_item* item) {
  return context != nullptr && item != nullptr && context->find_memory_item(function, index, *item);
}

tenon_status* tenon_context_call(tenon_context* context, size_t function,
                                 const tenon_tensor* inputs, size_t input_count,
                                 const tenon_buffer* results, size_t result_count) {
  REQUIRE(context != nullptr && (inputs != nullptr || input_count == 0));
  REQUIRE(results != nullptr || result_count == 0);
  return context->call(function, {inputs, input_count}, {results, result_count}).release();
}
