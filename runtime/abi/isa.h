// The instruction sets that Tenon knows: their features, what each implies, and the named levels.
// The compiler builds its targets from these tables, and the runtime its caps.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace tenon::isa {

// As a variant spells its architecture.
inline constexpr std::string_view kX86 = "x86_64";
inline constexpr std::string_view kArm = "aarch64";
inline constexpr std::string_view kPortable = "portable";

struct Feature {
  std::string_view name;  // LLVM's
  std::string_view architecture;
  // A feature or a level. LLVM turns that on too, so a variant has to ask the machine for it.
  std::string_view implies;
  std::string_view alias;
};

// What every x86-64 processor has, up to SSE2, is not listed.
inline constexpr auto kFeatures = std::to_array<Feature>({
    {"cx16", kX86},
    {"sahf", kX86},
    {"popcnt", kX86},
    {"sse3", kX86},
    {"ssse3", kX86, "sse3"},
    {"sse4.1", kX86, "ssse3"},
    {"sse4.2", kX86, "sse4.1"},
    {"avx", kX86, "sse4.2"},
    {"avx2", kX86, "avx"},
    {"f16c", kX86, "avx"},
    {"fma", kX86, "avx"},
    {"bmi", kX86},
    {"bmi2", kX86},
    {"lzcnt", kX86},
    {"movbe", kX86},
    {"avx512f", kX86, "x86-64-v4"},
    {"avx512bw", kX86, "x86-64-v4"},
    {"avx512cd", kX86, "x86-64-v4"},
    {"avx512dq", kX86, "x86-64-v4"},
    {"avx512vl", kX86, "x86-64-v4"},
    {"avxvnni", kX86, "x86-64-v3"},
    {"avx512vnni", kX86, "x86-64-v4"},
    {"avx512vbmi", kX86, "x86-64-v4"},
    {"avx512vbmi2", kX86, "x86-64-v4"},
    {"avx512bf16", kX86, "x86-64-v4"},
    {"avx512fp16", kX86, "x86-64-v4"},
    {"fp-armv8", kArm},
    {"neon", kArm, "fp-armv8"},
    {"crc", kArm},
    {"lse", kArm},
    {"fullfp16", kArm, "neon", "fp16"},
    {"rdm", kArm, "neon"},
    {"dotprod", kArm, "neon"},
    {"fp16fml", kArm, "fullfp16"},
    {"i8mm", kArm, "neon"},
    {"bf16", kArm, "neon"},
});

// Bit i stands for kFeatures[i].
using FeatureSet = uint64_t;
static_assert(kFeatures.size() <= 64);

constexpr FeatureSet bit(const Feature& feature) {
  return FeatureSet{1} << (&feature - kFeatures.data());
}

// Users write "AVX2", "x86_64-v3" and "SSE4_2" too. `name` is in lower case.
constexpr bool spells(std::string_view word, std::string_view name) {
  const auto matches = [](char written, char wanted) {
    if (written == '_') return wanted == '-' || wanted == '.';
    return (written >= 'A' && written <= 'Z' ? written - 'A' + 'a' : written) == wanted;
  };
  return !name.empty() && std::ranges::equal(word, name, matches);
}

// The feature or the level of that name or alias, or null.
template <typename Row, size_t kRows>
constexpr const Row* find(const std::array<Row, kRows>& table, std::string_view word) {
  for (const Row& row : table) {
    if (spells(word, row.name) || spells(word, row.alias)) return &row;
  }
  return nullptr;
}

consteval FeatureSet set_of(std::initializer_list<std::string_view> names) {
  FeatureSet set = 0;
  for (const std::string_view name : names) set |= bit(*find(kFeatures, name));
  return set;
}

inline constexpr FeatureSet kX86V2 =
    set_of({"cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2"});
inline constexpr FeatureSet kX86V3 =
    kX86V2 | set_of({"avx", "avx2", "f16c", "fma", "bmi", "bmi2", "lzcnt", "movbe"});
inline constexpr FeatureSet kX86V4 =
    kX86V3 | set_of({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
inline constexpr FeatureSet kArmBaseline = set_of({"fp-armv8", "neon"});
// What every Mac with an Arm processor has.
inline constexpr FeatureSet kAppleSilicon =
    kArmBaseline | set_of({"crc", "lse", "fullfp16", "rdm", "dotprod", "fp16fml"});

struct Level {
  std::string_view name;
  std::string_view architecture;
  FeatureSet features;
  std::string_view alias;
};

inline constexpr auto kLevels = std::to_array<Level>({
    {"x86-64", kX86, 0, "sse2"},  // as for -march; the target of this name is the next three
    {"x86-64-v2", kX86, kX86V2, "sse4.2"},
    {"x86-64-v3", kX86, kX86V3, "avx2"},
    {"x86-64-v4", kX86, kX86V4, "avx512"},
    {"aarch64-linux", kArm, kArmBaseline, "neon"},
    {"aarch64-android", kArm, kArmBaseline},
    {"arm64-macos", kArm, kAppleSilicon},
    {"arm64-ios", kArm, kArmBaseline},
    {"arm64-ios-simulator", kArm, kAppleSilicon},
    {"portable", kPortable, 0},
});

// The feature, and all that it implies.
constexpr FeatureSet closure(const Feature& feature) {
  if (const Feature* next = find(kFeatures, feature.implies)) return bit(feature) | closure(*next);
  const Level* level = find(kLevels, feature.implies);
  return bit(feature) | (level != nullptr ? level->features : 0);
}

}  // namespace tenon::isa
