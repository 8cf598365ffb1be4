#include "support/dot_instructions.h"

namespace tenon {
namespace {

// Additions take some of the multipliers' turns.
constexpr double kWithAddition = 1.2;

// Of two that take the same types, the better comes first. pmaddubsw saturates, and its sums have
// 16 bits, so it serves only where the operands' ranges are known to be small.
constexpr DotInstruction kDotInstructions[] = {
    {"vpdpbusd", "avx512vnni", kU8, kI8, kI32},
    {"vpdpbusd", "avxvnni", kU8, kI8, kI32},
    {"vpdpwssd", "avx512vnni", kI16, kI16, kI32},
    {"vpdpwssd", "avxvnni", kI16, kI16, kI32},
    {"vdpbf16ps", "avx512bf16", kBF16, kBF16, kF32},
    {"pmaddubsw", "ssse3", kU8, kI8, kI16, kWithAddition, false},
    {"pmaddwd", "sse2", kI16, kI16, kI32, kWithAddition, false},

    {"smmla", "i8mm", kI8, kI8, kI32, 1, true, 2},
    {"ummla", "i8mm", kU8, kU8, kI32, 1, true, 2},
    {"bfmmla", "bf16", kBF16, kBF16, kF32, 1, true, 2},
    {"sdot", "dotprod", kI8, kI8, kI32},
    {"udot", "dotprod", kU8, kU8, kI32},
    {"usdot", "i8mm", kU8, kI8, kI32},
    {"bfdot", "bf16", kBF16, kBF16, kF32},
};

}  // namespace

std::span<const DotInstruction> all_dot_instructions() { return kDotInstructions; }

}  // namespace tenon
