// Loads a module and plans its calls. It makes none, since a module's code is trusted.
#include <xxhash.h>

#include <cstring>
#include <vector>

#include "runtime/abi/module_format.h"
#include "tenon/runtime.h"
#include "tests/fuzz/target.h"

namespace tenon {
namespace {

constexpr uint64_t kMemoryLimit = 64 << 20;
constexpr uint64_t kDataBytes = 4096;

// The checksums would stop nearly every mutation, so the input is also tried as the description
// in a file whose checksums are right.
std::string seal(std::string_view description) {
  const uint64_t data_offset =
      ((sizeof(format::Header) + description.size()) / format::kDataAlignment + 1) *
      format::kDataAlignment;
  std::string file(data_offset + kDataBytes, '\0');
  format::Header header = {.magic = format::kMagic,
                           .version = format::kVersion,
                           .description_bytes = description.size(),
                           .description_hash = XXH3_64bits(description.data(), description.size()),
                           .data_offset = data_offset,
                           .data_bytes = kDataBytes,
                           .data_hash = XXH3_64bits(&file[data_offset], kDataBytes)};
  header.header_hash = XXH3_64bits(&header, offsetof(format::Header, header_hash));
  std::memcpy(file.data(), &header, sizeof header);
  return file.replace(sizeof header, description.size(), description);
}

void plan_each_function(const tenon_module* module) {
  const tenon_module_info& info = *tenon_module_get_info(module);
  tenon_context* context = nullptr;
  tenon_status_free(tenon_context_create(module, &context));
  for (size_t function = 0; context != nullptr && function < info.function_count; ++function) {
    for (const int64_t size : {int64_t{0}, int64_t{7}, INT64_MAX}) {
      const std::vector<int64_t> sizes(info.functions[function].symbol_count, size);
      const tenon_plan* plan = nullptr;
      tenon_status_free(
          tenon_context_plan_symbols(context, function, sizes.data(), sizes.size(), &plan));
    }
  }
  tenon_context_free(context);
}

void load(std::string_view file, bool inspect_only) {
  const tenon_load_options options = {
      .threads = 1, .memory_limit = kMemoryLimit, .inspect_only = inspect_only};
  tenon_module* module = nullptr;
  tenon_status_free(tenon_module_load_memory(file.data(), file.size(), &options, &module));
  if (module != nullptr) plan_each_function(module);
  tenon_module_free(module);
}

}  // namespace

void fuzz(std::string_view input) {
  load(input, true);
  const std::string sealed = seal(input);
  load(sealed, true);
  load(sealed, false);
}

}  // namespace tenon
