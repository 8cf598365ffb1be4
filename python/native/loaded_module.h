// A module that the runtime has loaded, and calls into it from any number of Python threads.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "backend.h"
#include "embed/c_api.h"

namespace tenon {
class WeightLender;
}

namespace tenon::python {

// How each edition is loaded.
struct LoadSettings {
  tenon_load_options options;  // without the strings, the weights and the progress
  std::optional<std::string> variant, cpus;
  std::string max_isa;
  std::optional<uint64_t> seed;

  tenon_load_options for_runtime(const tenon_weights* weights, tenon_progress progress) const;
};

class LoadedModule final : public Backend {
 public:
  LoadedModule(Owned<tenon_module> module, LoadSettings settings);

  // The current edition. Work that lets go of the GIL needs the handle.
  const std::shared_ptr<const tenon_module>& handle() const { return edition_->module; }
  const tenon_module* get() const { return handle().get(); }
  const tenon_module_info& info() const { return *tenon_module_get_info(get()); }

  // From what it was compiled from. It keeps only what a later call may need.
  void compile_on_demand(std::vector<ProgramSource> programs, CompileOptions options,
                         const tenon_weights& weights);
  // The weights among that, as arrays by name.
  nb::dict kept_weights() const;

  // As the last call left them, for a copy of the module. It must be able to run.
  std::vector<nb::bytes> globals();
  void set_globals(const std::vector<nb::bytes>& contents);

 private:
  class Lease;
  using Context = Owned<tenon_context>;

  struct Edition {
    std::shared_ptr<const tenon_module> module;
    std::vector<Context> idle_contexts;
    Context state;  // globals live in a context, so calls that share them keep to one
  };

  void run(CallSite& site, std::span<const Array> inputs,
           std::span<std::optional<Array>> results) override;
  void install(Specializer::Edition next) override;
  void reset_state() override { edition_->state.reset(); }

  bool has_shared_state() const;
  Context new_context(const tenon_module& module) const;
  void for_each_global(const std::function<void(size_t, std::span<std::byte>)>& visit);

  LoadSettings settings_;
  std::shared_ptr<Edition> edition_;
  std::shared_ptr<const WeightLender> lender_;
};

}  // namespace tenon::python
