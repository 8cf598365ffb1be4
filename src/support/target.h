// What the compiler knows of the machine that it generates code for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "support/dot_instructions.h"

namespace tenon {

// The accumulators that a matmul microkernel holds in registers: `rows` by `panels` of 16 columns.
struct RegisterTile {
  int rows;
  int panels;
};

// Of one core, in bytes.
struct Caches {
  int64_t first = 32 << 10;
  int64_t second = 512 << 10;
};

struct Target {
  enum Architecture : uint8_t { X86, AArch64, Portable };

  std::string name;  // of the variant: "x86-64-v3"
  Architecture architecture = X86;

  // For LLVM. `cpu` is the architecture's baseline, so that only `features` enable instructions.
  std::string triple;  // of an object file; a module's image is ELF on every platform
  std::string cpu;
  std::string tune_cpu;
  std::vector<std::string> features;  // in LLVM's spelling, without the "+"

  Caches caches;
  int vector_bytes = 16;
  // The first is for bulk work. The others, with fewer and fewer rows, take what it leaves.
  std::vector<RegisterTile> matmul_tiles;
  // Wider shapes for the first, which load less for each product.
  std::vector<RegisterTile> wide_tiles;
  // Like `matmul_tiles`, where narrow products need registers of their own. Empty if the target
  // multiplies no words of narrow elements.
  std::vector<RegisterTile> word_tiles;
  std::vector<DotInstruction> dots;

  bool rounds_to_bf16 = false;  // f32 products may round their operands, where that is faster

  bool sanitize_address = false;  // the process has AddressSanitizer, and code reports to it
  bool debug_info = false;        // line tables keep the whole paths of sources

  bool has(const std::string& feature) const;
  int integer_vector_bytes() const;
  // The best of `dots` for these types and so many rows at a time, or null.
  const DotInstruction* find_dot(ElementType a, ElementType b, ElementType sum, int rows = 1) const;
};

}  // namespace tenon
