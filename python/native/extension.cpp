// tenon._native. python/tenon/_native.pyi describes it.

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/unique_ptr.h>
#include <nanobind/stl/vector.h>

#include "driver/pipeline.h"
#include "embed/cache_settings.h"
#include "embed/compiler_memory.h"
#include "embed/infinities.h"
#include "embed/model_weights.h"
#include "embed/weights.h"
#include "files.h"
#include "kernel_bindings.h"
#include "loaded_module.h"
#include "onnx_models.h"
#include "pjrt/plugin.h"
#include "reference_functions.h"
#include "registry.h"
#include "runtime/abi/float_mode.h"
#include "runtime/loader/module.h"
#include "signals.h"
#include "sources.h"
#include "support/cancellation.h"
#include "tenon/compiler.h"
#include "torch/aten_survey.h"
#include "torch/masks.h"
#include "torch/torch_function.h"
#include "weights.h"

namespace tenon::python {
namespace {

using namespace nb::literals;

nb::bytes compile_programs(const std::vector<Program>& programs, const Weights& weights,
                           CompileOptions options, Artifact artifact, std::string after,
                           bool whole_constants) {
  const Listing listing = {artifact, std::move(after), whole_constants};
  std::vector<ProgramSource> sources = sources_of(programs);
  use_the_users_cache(options);
  const InfinityFinder finder(weights.get(), options);
  std::string output;
  {
    const PollScope polling(signal_poll());
    nb::gil_scoped_release release;
    output = interruptibly([=, sources = std::move(sources)]() mutable {
      return emit(std::move(sources), listing, options);
    });
    if (!options.weights.empty()) shed_compiler_memory();
  }
  return nb::bytes(output.data(), output.size());
}

// Lets Ctrl-C, or an exception in the user's function, stop the packing.
class Progress {
 public:
  explicit Progress(nb::handle report) : report_(report) {}

  // Runs `work` without the GIL.
  void during(const std::function<void(tenon_progress)>& work) {
    try {
      nb::gil_scoped_release release;
      work({[](void* self, uint64_t done, uint64_t total) {
              return static_cast<Progress*>(self)->report(done, total);
            },
            this});
    } catch (const Error&) {
      if (interruption_) std::rethrow_exception(interruption_);
      throw;
    }
  }

 private:
  bool report(uint64_t done, uint64_t total) {
    nb::gil_scoped_acquire acquire;
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      if (!report_.is_none()) report_(done, total);
    } catch (...) {
      interruption_ = std::current_exception();
    }
    return !interruption_;
  }

  nb::handle report_;
  std::exception_ptr interruption_;
};

void pack(const LoadedModule& module, const Weights& weights, const nb::bytes& path,
          bool with_module, nb::handle report) {
  const std::string target(view(path));
  Progress(report).during([&, edition = module.handle()](tenon_progress progress) {
    const tenon_pack_options options = {with_module, progress};
    check(tenon_module_pack(edition.get(), weights.get(), target.c_str(), &options));
  });
}

// The bytes of a module that needs no other file.
nb::bytes image_with_weights(const LoadedModule& module, const Weights& weights) {
  if (module.info().weight_count == 0)
    return nb::bytes(module.info().file_data, module.info().file_bytes);
  nb::bytes image;
  char* start = nullptr;
  const auto reserve = [&](uint64_t bytes) {
    const nb::gil_scoped_acquire acquire;
    image = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, bytes));
    PyErr_Clear();
    if (!image.is_valid()) return runtime::Status::out_of_memory();
    start = PyBytes_AsString(image.ptr());
    return runtime::Status();
  };
  const auto write = [&](uint64_t offset, std::span<const std::byte> bytes) {
    std::memcpy(start + offset, bytes.data(), bytes.size());
    return runtime::Status();
  };
  Progress(nb::none()).during([&, edition = module.handle()](tenon_progress progress) {
    check(edition->pack(weights.get(), {reserve, write}, {true, progress}).release());
  });
  return image;
}

std::shared_ptr<Interpreter> interpret(const std::vector<Program>& programs, const Weights& weights,
                                       const CompileOptions& options,
                                       std::optional<uint64_t> seed) {
  std::vector<ProgramSource> sources = sources_of(programs);
  std::shared_ptr<ReferenceModule> module;
  {
    const PollScope polling(signal_poll());
    const nb::gil_scoped_release release;
    graph::Module read = interruptibly([=, sources = std::move(sources)]() mutable {
      return read_programs(std::move(sources), options);
    });
    module = std::make_shared<ReferenceModule>(std::move(read), weights.get(), seed);
  }
  return std::make_shared<Interpreter>(
      std::move(module), sources_of(can_specialize(programs) ? programs : std::vector<Program>()),
      options);
}

// Calls `copy` with what a copy needs to compile on demand as the original does, or with None.
nb::object while_unchanged(Backend& backend, const nb::callable& copy) {
  const CallLock::Guard guard(backend.edition_lock());
  const Specializer* specializer = backend.specializer();
  if (specializer == nullptr) return copy(nb::none());
  return copy(
      nb::make_tuple(programs_of(specializer->programs()), CompileOptions(specializer->options())));
}

std::shared_ptr<LoadedModule> load(const nb::bytes& source, bool is_path, const Weights& weights,
                                   int threads, const std::optional<std::string>& variant,
                                   bool guard, bool inspect_only, tenon_loader loader,
                                   const std::string& max_isa,
                                   const std::optional<std::string>& cpus, uint64_t memory_limit,
                                   std::optional<uint64_t> seed) {
  const LoadSettings settings = {{.threads = threads,
                                  .memory_limit = memory_limit,
                                  .guard = guard,
                                  .inspect_only = inspect_only,
                                  .loader = loader},
                                 variant,
                                 cpus,
                                 max_isa,
                                 seed};
  const std::string_view bytes = view(source);
  tenon_module* module = nullptr;
  Progress(nb::none()).during([&](tenon_progress progress) {
    const tenon_load_options options = settings.for_runtime(weights.get(), progress);
    check(is_path ? tenon_module_load_file(std::string(bytes).c_str(), &options, &module)
                  : tenon_module_load_memory(bytes.data(), bytes.size(), &options, &module));
  });
  return std::make_shared<LoadedModule>(Owned<tenon_module>(module), settings);
}

void set_error(void* type, const std::string& message) {
  const nb::object text = to_python(message);
  if (text) PyErr_SetObject(static_cast<PyObject*>(type), text.ptr());
}

void translate_exception(const std::exception_ptr& exception, void* error_type) {
  try {
    std::rethrow_exception(exception);
  } catch (const std::runtime_error& error) {
    set_error(error_type, error.what());
  } catch (const std::logic_error& error) {
    set_error(error_type, error.what());
  } catch (const std::bad_alloc&) {
    set_error(error_type, "out of memory");
  }
}

template <auto kPorts, auto kText = &Signature::Port::name>
nb::list texts_of(const Function& function) {
  nb::list texts;
  for (const Signature::Port& port : function.signature().*kPorts)
    texts.append(to_python(port.*kText));
  return texts;
}

void define_error(nb::module_& module) {
  PyObject* type = PyErr_NewExceptionWithDoc(
      "tenon.Error", "A failure to compile, load or call. The message names the cause.",
      PyExc_RuntimeError, nullptr);
  if (type == nullptr) throw nb::python_error();
  module.attr("Error") = nb::handle(type);
  nb::register_exception_translator(translate_exception, type);
}

void define_classes(nb::module_& module) {
  nb::enum_<Artifact>(module, "Artifact")
      .value("module", Artifact::Module)
      .value("graph", Artifact::Graph)
      .value("loops", Artifact::Loops)
      .value("llvm", Artifact::Llvm)
      .value("asm", Artifact::Assembly)
      .value("plan", Artifact::Plan)
      .value("remarks", Artifact::Remarks);

  nb::enum_<Quantization>(module, "Quantization")
      .value("none", Quantization::None)
      .value("int8", Quantization::Int8)
      .value("int4", Quantization::Int4);

  nb::enum_<Precision>(module, "Precision")
      .value("f32", Precision::F32)
      .value("bf16", Precision::BF16);

  nb::enum_<tenon_loader>(module, "Loader")
      .value("embedded", TENON_LOADER_EMBEDDED)
      .value("system", TENON_LOADER_SYSTEM);

  nb::class_<Weights>(module, "Weights")
      .def(nb::init<>())
      .def("add_file",
           [](Weights& self, const nb::bytes& path) { self.add_file(std::string(view(path))); })
      .def("add_array", &Weights::add_array, "name"_a, "value"_a.none())
      .def("add_model_file",
           [](Weights& self, const nb::bytes& path) {
             return to_bytes(self.add_model_file(std::string(view(path))));
           })
      .def("add_model",
           [](Weights& self, const nb::bytes& model, const nb::bytes& name) {
             return to_bytes(self.add_model(model, std::string(view(name))));
           })
      .def("lend", &Weights::lend)
      .def("__len__", [](const Weights& self) { return tenon_weights_count(self.get()); })
      .def("files", [](const Weights& self) {
        nb::set paths;
        for (const char* path : self.get()->inputs().paths()) paths.add(nb::bytes(path));
        return paths;
      });

  nb::class_<Function>(module, "Function", "A compiled function: arrays in, NumPy arrays out.",
                       nb::dynamic_attr())
      .def("__call__", &Function::call)
      .def("_callee", &Function::callee, nb::rv_policy::reference_internal)
      .def("__repr__",
           [](const Function& self) {
             return "<tenon.Function " + to_string(self.signature()) + ">";
           })
      .def_prop_ro("name", [](const Function& self) { return self.signature().name; })
      .def_prop_ro("input_names", texts_of<&Signature::inputs>)
      .def_prop_ro("result_names", texts_of<&Signature::results>)
      .def_prop_ro("result_types", texts_of<&Signature::results, &Signature::Port::type>)
      .def("formats", [](const Function& self) {
        return std::pair(texts_of<&Signature::inputs, &Signature::Port::format>(self),
                         texts_of<&Signature::results, &Signature::Port::format>(self));
      });

  nb::class_<Backend>(module, "Backend")
      .def("functions", &Backend::functions)
      .def("rehearse", &Backend::rehearse)
      .def("while_unchanged", while_unchanged);

  nb::class_<Interpreter, Backend>(module, "Interpreter")
      .def("weights", &Interpreter::weights)
      .def("globals", &Interpreter::globals)
      .def("set_globals", &Interpreter::set_globals);

  nb::class_<LoadedModule, Backend>(module, "LoadedModule")
      .def("globals", &LoadedModule::globals)
      .def("set_globals", &LoadedModule::set_globals)
      .def("image_with_weights", image_with_weights)
      .def("compile_on_demand",
           [](LoadedModule& self, const std::vector<Program>& programs,
              const CompileOptions& options, const Weights& weights) {
             if (can_specialize(programs))
               self.compile_on_demand(sources_of(programs), options, *weights.get());
           })
      .def("kept_weights", &LoadedModule::kept_weights)
      .def("is_runnable",
           [](const LoadedModule& self) { return self.info().selected_variant >= 0; })
      .def("has_weights", [](const LoadedModule& self) { return self.info().has_weights; })
      .def("warning", [](const LoadedModule& self) { return std::string(self.info().warning); })
      .def("imports",
           [](const LoadedModule& self) {
             return std::vector<std::string>(self.info().imports,
                                             self.info().imports + self.info().import_count);
           })
      .def("pack", pack, "weights"_a, "path"_a, "with_module"_a, "progress"_a.none());
}

}  // namespace

NB_MODULE(_native, module) {
  nb::set_leak_warnings(false);  // a module that a user keeps until exit is no leak
  initialize_arrays();
  initialize_signals();
  define_error(module);
  define_classes(module);
  define_files(module);
  define_registry(module);
  define_onnx_models(module);
  define_polling(module);
  define_masks(module);
  define_aten_survey(module);
  define_torch_function(module);
  nb::module_ kernel = module.def_submodule("kernel");
  define_kernel_language(kernel);
  define_schedules(kernel);
  module.attr("version") = TENON_VERSION;
  define_options(module);
  module.def("compile", compile_programs, "programs"_a, "weights"_a, "options"_a,
             "artifact"_a = Artifact::Module, "after"_a = "", "whole_constants"_a = false);
  module.def("load", load, "source"_a, "is_path"_a, "weights"_a, "threads"_a = 0,
             "variant"_a = nb::none(), "guard"_a = false, "inspect_only"_a = false,
             "loader"_a = TENON_LOADER_EMBEDDED, "max_isa"_a = "", "cpus"_a = nb::none(),
             "memory_limit"_a = 0, "seed"_a = nb::none());
  module.def("is_module",
             [](const nb::bytes& bytes) { return tenon_is_module(bytes.data(), bytes.size()); });
  module.def("in_default_float_mode", [](const nb::callable& function, const nb::args& arguments) {
    const runtime::DefaultFloatMode float_mode;
    return function(*arguments);
  });
  module.def("carries_weights",
             [](const nb::bytes& start) { return carries_weights(view(start)); });
  module.def(
      "join_model_parts",
      [](const nb::dict& files, const nb::bytes& name, Weights* weights) {
        return to_bytes(Weights::add_model_parts(weights, files, std::string(view(name))));
      },
      "files"_a, "name"_a, "weights"_a.none());
  module.def("interpret", interpret, "programs"_a, "weights"_a, "options"_a, "seed"_a.none());
  module.def("pjrt_api",
             [] { return nb::capsule(pjrt::api({signal_poll, raise_later}), "pjrt_c_api"); });
  module.def("jax_optimized_text", [](const nb::bytes& fingerprint) {
    return to_bytes(pjrt::optimized_text(view(fingerprint)));
  });
  module.def("jax_caller", [] {
    const pjrt::Caller caller = pjrt::current_caller();
    return nb::make_tuple(caller.callbacks_key, caller.device);
  });
  shed_compiler_memory();  // LLVM's constructors have touched half of it
}

}  // namespace tenon::python
