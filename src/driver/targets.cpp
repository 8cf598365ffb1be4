#include "driver/targets.h"

#include <fmt/ranges.h>

#include <algorithm>

#include "codegen/llvm/llvm_backend.h"
#include "runtime/loader/isa_cap.h"
#include "support/diagnostics.h"
#include "tenon/runtime.h"

namespace tenon {
namespace {

// What is known of a level of isa.h, besides its features. Its caches are those of its smaller
// cores in common use. They are not probed, since blocks decide the order of sums.
struct Platform {
  const char* level;
  const char* triple;
  const char* tune_cpu = "generic";
  Caches caches;
};

constexpr auto kPlatforms = std::to_array<Platform>({
    {"x86-64-v2", "x86_64-unknown-linux"},
    {"x86-64-v3", "x86_64-unknown-linux"},
    {"x86-64-v4", "x86_64-unknown-linux"},
    {"aarch64-linux", "aarch64-unknown-linux"},
    {"aarch64-android", "aarch64-unknown-linux-android24", "generic", {32 << 10, 256 << 10}},
    {"arm64-macos", "arm64-apple-macos11.0", "apple-m1", {64 << 10, 1 << 20}},
    {"arm64-ios", "arm64-apple-ios13.0", "apple-a14", {64 << 10, 1 << 20}},
    {"arm64-ios-simulator", "arm64-apple-ios14.0-simulator", "apple-m1", {64 << 10, 1 << 20}},
});

bool belongs_to(const isa::Feature& feature, const Target& target) {
  return target.architecture != Target::Portable &&
         feature.architecture == (target.architecture == Target::X86 ? isa::kX86 : isa::kArm);
}

void add_features(Target& target, isa::FeatureSet set) {
  for (const isa::Feature& feature : isa::kFeatures) {
    const std::string name(feature.name);
    if ((set & isa::bit(feature)) != 0 && !target.has(name)) target.features.push_back(name);
  }
}

Target portable() { return {"portable", Target::Portable}; }

Target native(std::string_view name) {
  const auto* platform = std::ranges::find(kPlatforms, name, &Platform::level);
  if (platform == kPlatforms.end()) {
    std::string names = "host, x86-64";
    for (const Platform& known : kPlatforms) names += fmt::format(", {}", known.level);
    fail({}, "unknown target '{}'; expected one of {}, portable", name, names);
  }
  const isa::Level& level = *isa::find(isa::kLevels, name);
  const bool is_x86 = level.architecture == isa::kX86;
  Target target = {platform->level, is_x86 ? Target::X86 : Target::AArch64, platform->triple,
                   is_x86 ? "x86-64" : "generic", platform->tune_cpu};
  target.caches = platform->caches;
  add_features(target, level.features);
  return target;
}

// Features come from the processor and the system. The model's name only tunes.
Target host(const std::string& max_isa) {
  runtime::IsaCap cap;
  if (runtime::Status status = cap.read(max_isa.c_str()); status.failed()) {
    fail({}, "{}", status.message());
  }
  const std::string_view architecture = tenon_cpu_architecture();
  if (!cap.allows_native_code() || (architecture != isa::kX86 && architecture != isa::kArm)) {
    return portable();
  }
  isa::FeatureSet usable = 0;
  for (const isa::Feature& feature : isa::kFeatures) {
    if (tenon_cpu_has_feature(std::string(feature.name).c_str()) && cap.allows(feature.name)) {
      usable |= isa::bit(feature);
    }
  }
  Target target = native(architecture == isa::kX86 ? "x86-64-v2" : "aarch64-linux");
  target.name = "host";
  target.tune_cpu = codegen::host_tune_cpu();
  target.features.clear();
  // A hypervisor may hide a feature and leave one that implies it, from which LLVM would infer it.
  for (const isa::Feature& feature : isa::kFeatures) {
    if ((isa::closure(feature) & ~usable) == 0) add_features(target, isa::bit(feature));
  }
  return target;
}

std::vector<Target> named(const std::string& name, const std::string& max_isa) {
  if (name == "host") return {host(max_isa)};
  if (name == "portable") return {portable()};
  if (name == "x86-64") return {native("x86-64-v2"), native("x86-64-v3"), native("x86-64-v4")};
  return {native(name)};
}

void add_feature(Target& target, const std::string& name) {
  const isa::Feature* feature = isa::find(isa::kFeatures, name);
  if (feature == nullptr || !belongs_to(*feature, target)) {
    std::vector<std::string_view> known;
    for (const isa::Feature& other : isa::kFeatures) {
      if (belongs_to(other, target))
        known.push_back(other.alias.empty() ? other.name : other.alias);
    }
    fail({}, "target '{}' has no feature '{}'; it knows [{}]", target.name, name,
         fmt::join(known, ", "));
  }
  add_features(target, isa::closure(*feature));
}

// A tile's sums, one row of the right operand and an element of the left fill the registers.
void size_for_registers(Target& target) {
  if (target.architecture == Target::Portable) {
    target.vector_bytes = 256;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else if (target.architecture == Target::AArch64) {  // 32 registers of 4 floats
    target.word_tiles = {{4, 1}, {2, 1}, {1, 2}};
    target.vector_bytes = 16;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else if (target.has("avx512f")) {  // 32 of 16
    target.word_tiles = {{8, 2}, {2, 2}, {1, 2}};
    target.vector_bytes = 64;
    target.matmul_tiles = {{12, 2}, {4, 4}, {2, 4}, {1, 4}};
    target.wide_tiles = {{8, 3}, {6, 4}};
  } else if (target.has("avx")) {  // 16 of 8
    target.word_tiles = {{4, 1}, {2, 1}, {1, 2}};
    target.vector_bytes = 32;
    target.matmul_tiles = {{6, 1}, {4, 1}, {2, 2}, {1, 4}};
  } else {  // 16 of 4
    target.word_tiles = {{2, 1}, {1, 1}};
    target.vector_bytes = 16;
    target.matmul_tiles = {{2, 1}, {1, 2}};
  }
}

void add_dot_instructions(Target& target) {
  const auto is_offered = [&](const std::string& feature) {
    if (feature == "sse2") return target.architecture == Target::X86;
    // AVX-VNNI has no form for the widest registers.
    return target.has(feature) && !(feature == "avxvnni" && target.has("avx512bw"));
  };
  for (const DotInstruction& dot : all_dot_instructions()) {
    if (is_offered(std::string(dot.feature))) target.dots.push_back(dot);
  }
}

std::vector<Target> parse(const std::string& text, const std::string& max_isa) {
  const size_t name_end = std::min(text.find('+'), text.size());
  std::vector<Target> targets = named(text.substr(0, name_end), max_isa);
  for (Target& target : targets) {
    for (size_t plus = name_end; plus < text.size();) {
      const size_t end = std::min(text.find('+', plus + 1), text.size());
      add_feature(target, text.substr(plus + 1, end - plus - 1));
      plus = end;
    }
    target.name += text.substr(name_end);
    size_for_registers(target);
    add_dot_instructions(target);
  }
  return targets;
}

}  // namespace

std::vector<Target> resolve_targets(const std::vector<std::string>& names,
                                    const std::string& max_isa) {
  if (names.empty()) return parse("host", max_isa);
  std::vector<Target> targets;
  for (const std::string& name : names) {
    for (Target& target : parse(name, max_isa)) {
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
