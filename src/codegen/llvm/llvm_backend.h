// Loop IR to machine code, through LLVM and LLD. Any number of threads may call these at once.
// Needs: every function is legalized for the target. Equal input gives equal bytes.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "codegen/image.h"
#include "loops/loops.h"
#include "support/target.h"

namespace tenon::codegen {

// The code is an ELF shared object, whatever the platform. Unless it is sanitized, it has no
// relocations, no writable segment and no undefined symbol.
Image compile_native(const loops::Program& program, const Target& target);

// The same code as optimized LLVM IR, and as assembly.
std::string emit_llvm(const loops::Program& program, const Target& target);
std::string emit_assembly(const loops::Program& program, const Target& target);

struct LinkedVariant {
  const loops::Program& program;
  const Target& target;
  Image& image;  // gets no code, and its addresses are positions among the object's entries
};

// An object file for `platform`, whose only global is a tenon_linked_module called `symbol`. That
// holds the entries of each variant in turn, and what `write_file` makes once the images are set.
std::string compile_object(const Target& platform, std::span<const LinkedVariant> variants,
                           const std::string& symbol,
                           const std::function<std::string()>& write_file);

// LLVM's name for this machine's CPU model. It is for tuning, and never enables an instruction.
std::string host_tune_cpu();

}  // namespace tenon::codegen
