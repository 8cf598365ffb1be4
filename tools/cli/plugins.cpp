#include "tools/cli/plugins.h"

#include <algorithm>
#include <filesystem>

#include "embed/c_api.h"
#include "runtime/os/file.h"
#include "tools/data/files.h"

namespace tenon::tools {
namespace {

bool is_module(const std::string& path) {
  return runtime::kind_of_file_at(path.c_str()).use == format::FileKind::Module;
}

// The arguments are the function's inputs, and then its results.
void call_module(const tenon_module& module, size_t function,
                 std::span<const tenon_value> arguments) {
  std::vector<tenon_tensor> inputs;
  std::vector<tenon_tensor> results;
  for (const tenon_value& argument : arguments) {
    if (argument.kind < TENON_TENSOR) fail({}, "a module's function takes only tensors");
    const tenon_dl_tensor& tensor = *argument.tensor;
    (argument.kind == TENON_TENSOR ? inputs : results)
        .push_back({tenon_dlpack_dtype(&tensor), size_t(tensor.ndim), tensor.shape, tensor.data});
  }
  tenon_context* created = nullptr;
  check(tenon_context_create(&module, &created));
  const Owned<tenon_context> context(created);
  const tenon_plan* plan = nullptr;
  check(tenon_context_plan(created, function, inputs.data(), inputs.size(), &plan));
  const auto has_same_type = [](const tenon_tensor& a, const tenon_tensor& b) {
    return std::string_view(a.dtype) == b.dtype &&
           std::ranges::equal(std::span(a.shape, a.rank), std::span(b.shape, b.rank));
  };
  if (!std::ranges::equal(results, std::span(plan->results, plan->result_count), has_same_type)) {
    fail({}, "the call of '{}' expects other results than the module's function gives",
         tenon_module_get_info(&module)->functions[function].name);
  }
  std::vector<tenon_buffer> buffers;
  for (size_t i = 0; i < results.size(); ++i) {
    buffers.push_back({results[i].data, plan->result_bytes[i]});
  }
  check(tenon_context_call(created, function, inputs.data(), inputs.size(), buffers.data(),
                           buffers.size()));
}

// `main` takes the name of the file.
void register_module(const std::string& path, const Options& options) {
  const tenon_load_options load = {
      .threads = options.threads, .guard = options.guard, .max_isa = options.max_isa.c_str()};
  tenon_module* loaded = nullptr;
  check(tenon_module_load_file(path.c_str(), &load, &loaded));
  const std::shared_ptr<tenon_module> module(loaded, Free());
  const tenon_module_info& info = *tenon_module_get_info(loaded);
  for (size_t function = 0; function < info.function_count; ++function) {
    const std::string name = info.functions[function].name;
    register_function(
        name == "main" ? std::filesystem::path(path).stem().string() : name,
        [=](std::span<const tenon_value> arguments) { call_module(*module, function, arguments); });
  }
}

}  // namespace

void load_plugins(const Options& options) {
  for (const std::string& path : options.plugins) {
    note_input(path);
    is_module(path) ? register_module(path, options) : check(tenon_load_plugin(path.c_str()));
  }
}

}  // namespace tenon::tools
