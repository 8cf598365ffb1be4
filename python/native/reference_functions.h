// The functions of a program that the reference evaluator runs.
#pragma once

#include <memory>
#include <vector>

#include "backend.h"
#include "embed/reference_module.h"

namespace tenon::python {

class Interpreter final : public Backend {
 public:
  // `programs` are those that the module was read from, or none if they cannot specialize.
  Interpreter(std::shared_ptr<ReferenceModule> module, std::vector<ProgramSource> programs,
              CompileOptions options);

  // For a copy: arrays by name, and the globals as the last call left them.
  nb::dict weights() const;
  std::vector<nb::bytes> globals();
  void set_globals(const std::vector<nb::bytes>& contents);

 private:
  void run(CallSite& site, std::span<const Array> inputs,
           std::span<std::optional<Array>> results) override;
  void install(Specializer::Edition next) override;
  void reset_state() override { module_->reset_globals(); }

  std::shared_ptr<ReferenceModule> module_;
};

}  // namespace tenon::python
