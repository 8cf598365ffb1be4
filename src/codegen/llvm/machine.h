// LLVM's optimizer and code generator for one target.
#pragma once

#include <memory>
#include <string>

#include "support/target.h"

namespace llvm {
class Module;
class TargetMachine;
}  // namespace llvm

namespace tenon::codegen {

// The value of a function's "target-features".
std::string feature_list(const Target& target);

// One thread uses a Machine at a time. They are costly to make, so the idle ones are kept.
class Machine {
 public:
  enum Output : uint8_t { Object, Assembly, LlvmIr };

  // Every platform loads the same kind of image, which is ELF. An object file is the platform's
  // own.
  enum Format : uint8_t { Image, Platform };

  Machine(const Target& target, Format format, bool optimize);
  Machine(const Machine&) = delete;
  ~Machine();

  // Gives an empty module the target's data layout.
  void prepare(llvm::Module& module) const;
  // Verifies, optimizes and translates.
  std::string compile(llvm::Module& module, Output output);

 private:
  void run_passes(llvm::Module& module);

  bool optimize_;
  bool sanitize_;
  std::string description_;
  std::unique_ptr<llvm::TargetMachine> machine_;
};

}  // namespace tenon::codegen
