#include "driver/targets.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/llvm/llvm_backend.h"
#include "support/diagnostics.h"
#include "support/shape.h"
#include "tenon/runtime.h"

namespace tenon {
namespace {

using Features = std::vector<std::string>;

const Features kX86V2 = {"cx16", "sahf", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2"};
const Features kX86V3 =
    join(kX86V2, {"avx", "avx2", "f16c", "fma", "bmi", "bmi2", "lzcnt", "movbe"});
const Features kX86V4 = join(kX86V3, {"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"});
const Features kX86Known = join(
    kX86V4, {"avxvnni", "avx512vnni", "avx512vbmi", "avx512vbmi2", "avx512bf16", "avx512fp16"});
const Features kArmBaseline = {"fp-armv8", "neon"};
const Features kArmKnown =
    join(kArmBaseline, {"crc", "lse", "fullfp16", "rdm", "dotprod", "fp16fml", "i8mm", "bf16"});
// What every Mac with an Arm processor has.
const Features kAppleSilicon =
    join(kArmBaseline, {"crc", "lse", "fullfp16", "rdm", "dotprod", "fp16fml"});

// LLVM turns on what a feature implies, so the variant has to ask the machine for that too.
const std::vector<std::pair<std::string, Features>> kImplied = {
    {"avx512", kX86V4}, {"avxvnni", kX86V3}, {"avx2", {"avx"}},
    {"fma", {"avx"}},   {"f16c", {"avx"}},   {"fp16fml", {"fullfp16"}}};

Target x86(std::string name, Features features) {
  return {std::move(name), Target::X86, "x86_64-unknown-linux",
          "x86-64",        "generic",   std::move(features)};
}

Target aarch64(std::string name, Features features, std::string triple = "aarch64-unknown-linux",
               std::string tune_cpu = "generic") {
  return {std::move(name), Target::AArch64,     std::move(triple),
          "generic",       std::move(tune_cpu), std::move(features)};
}

const Features& known_features(const Target& target) {
  static const Features none;
  if (target.architecture == Target::Portable) return none;
  return target.architecture == Target::X86 ? kX86Known : kArmKnown;
}

// Features come from the processor and the system. The model's name only tunes.
Target host() {
  const std::string_view architecture = tenon_cpu_architecture();
  if (architecture != "x86_64" && architecture != "aarch64") return {"portable", Target::Portable};
  Target target = architecture == "x86_64" ? x86("host", {}) : aarch64("host", {});
  target.tune_cpu = codegen::host_tune_cpu();
  for (const std::string& feature : known_features(target)) {
    if (tenon_cpu_has_feature(feature.c_str())) target.features.push_back(feature);
  }
  return target;
}

std::vector<Target> named(const std::string& name) {
  if (name == "host") return {host()};
  std::vector<Target> x86_levels = {x86("x86-64-v2", kX86V2), x86("x86-64-v3", kX86V3),
                                    x86("x86-64-v4", kX86V4)};
  if (name == "x86-64") return x86_levels;
  const std::vector<Target> all = join(
      x86_levels,
      {aarch64("aarch64-linux", kArmBaseline),
       aarch64("aarch64-android", kArmBaseline, "aarch64-unknown-linux-android24"),
       aarch64("arm64-macos", kAppleSilicon, "arm64-apple-macos11.0", "apple-m1"),
       aarch64("arm64-ios", kArmBaseline, "arm64-apple-ios13.0", "apple-a14"),
       aarch64("arm64-ios-simulator", kAppleSilicon, "arm64-apple-ios14.0-simulator", "apple-m1"),
       {"portable", Target::Portable}});
  const auto found = std::ranges::find(all, name, &Target::name);
  if (found != all.end()) return {*found};
  std::string names = "host, x86-64";
  for (const Target& target : all) names += ", " + target.name;
  fail({}, "unknown target '{}'; expected one of {}", name, names);
}

void add_feature(Target& target, const std::string& feature) {
  const Features& known = known_features(target);
  if (std::ranges::count(known, feature) == 0) {
    fail({}, "target '{}' has no feature '{}'; it knows [{}]", target.name, feature,
         fmt::join(known, ", "));
  }
  if (target.has(feature)) return;
  target.features.push_back(feature);
  for (const auto& [prefix, implied] : kImplied) {
    if (!feature.starts_with(prefix)) continue;
    for (const std::string& other : implied) add_feature(target, other);
  }
}

// A tile's sums, one row of the right operand and an element of the left fill the registers.
void size_for_registers(Target& target) {
  if (target.architecture == Target::Portable) {
    target.vector_bytes = 256;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else if (target.architecture == Target::AArch64) {  // 32 registers of 4 floats
    target.vector_bytes = 16;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else if (target.has("avx512f")) {  // 32 of 16
    target.vector_bytes = 64;
    target.matmul_tiles = {{12, 2}, {4, 4}, {2, 4}, {1, 4}};
  } else if (target.has("avx")) {  // 16 of 8
    target.vector_bytes = 32;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else {  // 16 of 4
    target.vector_bytes = 16;
    target.matmul_tiles = {{2, 1}, {1, 2}};
  }
}

std::vector<Target> parse(const std::string& text) {
  const size_t name_end = std::min(text.find('+'), text.size());
  std::vector<Target> targets = named(text.substr(0, name_end));
  for (Target& target : targets) {
    for (size_t plus = name_end; plus < text.size();) {
      const size_t end = std::min(text.find('+', plus + 1), text.size());
      add_feature(target, text.substr(plus + 1, end - plus - 1));
      plus = end;
    }
    target.name += text.substr(name_end);
    size_for_registers(target);
  }
  return targets;
}

}  // namespace

std::vector<Target> resolve_targets(const std::vector<std::string>& names) {
  if (names.empty()) return parse("host");
  std::vector<Target> targets;
  for (const std::string& name : names) {
    for (Target& target : parse(name)) {
      if (std::ranges::count(targets, target.name, &Target::name) == 0)
        targets.push_back(std::move(target));
    }
  }
  const auto rank = [](const Target& target) {
    return std::tuple(target.architecture, -target.vector_bytes, -std::ssize(target.features),
                      target.name);
  };
  std::ranges::sort(targets, {}, rank);
  return targets;
}

}  // namespace tenon
