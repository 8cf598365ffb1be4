// The model name is never consulted: a hypervisor or a kernel may turn off what the model has.
#include "runtime/os/cpu.h"

#include <array>
#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "runtime/abi/isa.h"
#include "runtime/os/sysctl.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {
namespace {

#if defined(__x86_64__)

constexpr const char* kArchitecture = "x86_64";

enum Register : uint8_t { Eax, Ebx, Ecx, Edx };

// The bits of XCR0 that say which registers the OS saves.
constexpr uint32_t kSseState = 0x02;
constexpr uint32_t kYmmState = 0x06;
constexpr uint32_t kZmmState = 0xe6;

struct Feature {
  const char* name;
  uint32_t leaf;
  uint32_t subleaf;
  Register word;
  int bit;
  uint32_t state = 0;
};

constexpr uint32_t kExtendedLeaves = 0x80000000;

constexpr auto kFeatures = std::to_array<Feature>({
    {"x87", 1, 0, Edx, 0},
    {"cx8", 1, 0, Edx, 8},
    {"cmov", 1, 0, Edx, 15},
    {"mmx", 1, 0, Edx, 23},
    {"fxsr", 1, 0, Edx, 24},
    {"sse", 1, 0, Edx, 25},
    {"sse2", 1, 0, Edx, 26},
    {"64bit", kExtendedLeaves + 1, 0, Edx, 29},
    // x86-64-v2
    {"cx16", 1, 0, Ecx, 13},
    {"sahf", kExtendedLeaves + 1, 0, Ecx, 0},
    {"popcnt", 1, 0, Ecx, 23},
    {"sse3", 1, 0, Ecx, 0},
    {"ssse3", 1, 0, Ecx, 9},
    {"sse4.1", 1, 0, Ecx, 19},
    {"sse4.2", 1, 0, Ecx, 20},
    {"crc32", 1, 0, Ecx, 20},
    // x86-64-v3
    {"xsave", 1, 0, Ecx, 26, kSseState},
    {"avx", 1, 0, Ecx, 28, kYmmState},
    {"avx2", 7, 0, Ebx, 5, kYmmState},
    {"f16c", 1, 0, Ecx, 29, kYmmState},
    {"fma", 1, 0, Ecx, 12, kYmmState},
    {"bmi", 7, 0, Ebx, 3},
    {"bmi2", 7, 0, Ebx, 8},
    {"lzcnt", kExtendedLeaves + 1, 0, Ecx, 5},
    {"movbe", 1, 0, Ecx, 22},
    // x86-64-v4
    {"avx512f", 7, 0, Ebx, 16, kZmmState},
    {"avx512bw", 7, 0, Ebx, 30, kZmmState},
    {"avx512cd", 7, 0, Ebx, 28, kZmmState},
    {"avx512dq", 7, 0, Ebx, 17, kZmmState},
    {"avx512vl", 7, 0, Ebx, 31, kZmmState},
    // Outside the levels
    {"avxvnni", 7, 1, Eax, 4, kYmmState},
    {"avx512vnni", 7, 0, Ecx, 11, kZmmState},
    {"avx512vbmi", 7, 0, Ecx, 1, kZmmState},
    {"avx512vbmi2", 7, 0, Ecx, 6, kZmmState},
    {"avx512bf16", 7, 1, Eax, 5, kZmmState},
    {"avx512fp16", 7, 0, Edx, 23, kZmmState},
});

std::array<uint32_t, 4> cpuid(uint32_t leaf, uint32_t subleaf) {
  std::array<uint32_t, 4> words{};
  __cpuid_count(leaf, subleaf, words[Eax], words[Ebx], words[Ecx], words[Edx]);
  return words;
}

// A hypervisor takes microseconds over each CPUID, so each leaf is asked once.
class Processor {
 public:
  Processor() {
    const uint32_t last_leaf = cpuid(0, 0)[Eax];
    basic_ = cpuid(1, 0);
    if (last_leaf >= 7) structured_[0] = cpuid(7, 0);
    if (structured_[0][Eax] >= 1) structured_[1] = cpuid(7, 1);
    extended_ = cpuid(kExtendedLeaves + 1, 0);  // every 64-bit processor has it

    constexpr uint32_t kOsxsave = 1U << 27;  // without it, XGETBV is an illegal instruction
    if (basic_[Ecx] & kOsxsave) asm volatile("xgetbv" : "=a"(state_) : "c"(0) : "edx");
  }

  bool has(const Feature& feature) const {
    const auto& words = feature.leaf == 1   ? basic_
                        : feature.leaf == 7 ? structured_[feature.subleaf]
                                            : extended_;
    return (words[feature.word] >> feature.bit & 1) && (state_ & feature.state) == feature.state;
  }

 private:
  std::array<uint32_t, 4> basic_{};
  std::array<std::array<uint32_t, 4>, 2> structured_{};
  std::array<uint32_t, 4> extended_{};
  uint32_t state_ = 0;
};

#elif defined(__aarch64__) && defined(__APPLE__)

constexpr const char* kArchitecture = "aarch64";

struct Feature {
  const char* name;
  const char* key;  // null if every such processor has the feature
};

// These keys date from macOS 12 and iOS 15. Before those, a Mac is known to have what the M1 has.
constexpr auto kFeatures = std::to_array<Feature>({
    {"fp-armv8", nullptr},
    {"neon", nullptr},
    {"crc", "hw.optional.armv8_crc32"},
    {"lse", "hw.optional.arm.FEAT_LSE"},
    {"fullfp16", "hw.optional.arm.FEAT_FP16"},
    {"rdm", "hw.optional.arm.FEAT_RDM"},
    {"dotprod", "hw.optional.arm.FEAT_DotProd"},
    {"fp16fml", "hw.optional.arm.FEAT_FHM"},
    {"i8mm", "hw.optional.arm.FEAT_I8MM"},
    {"bf16", "hw.optional.arm.FEAT_BF16"},
});

struct Processor {
  bool has(const Feature& feature) const {
    constexpr bool kIsMac = TARGET_OS_OSX | TARGET_OS_SIMULATOR;
    const isa::FeatureSet bit = isa::bit(*isa::find(isa::kFeatures, feature.name));
    if (kIsMac && (isa::kAppleSilicon & bit) != 0) return true;
    return feature.key == nullptr || sysctl_number(feature.key) != 0;
  }
};

#elif defined(__aarch64__)

constexpr const char* kArchitecture = "aarch64";

struct Feature {
  const char* name;
  unsigned long word;
  uint64_t bits;
};

// The bits of the kernel's asm/hwcap.h, which old headers lack.
constexpr auto kFeatures = std::to_array<Feature>({
    {"fp-armv8", AT_HWCAP, 1U << 0},
    {"neon", AT_HWCAP, 1U << 1},
    {"crc", AT_HWCAP, 1U << 7},
    {"lse", AT_HWCAP, 1U << 8},
    {"fullfp16", AT_HWCAP, 1U << 9 | 1U << 10},
    {"rdm", AT_HWCAP, 1U << 12},
    {"dotprod", AT_HWCAP, 1U << 20},
    {"fp16fml", AT_HWCAP, 1U << 23},
    {"i8mm", AT_HWCAP2, 1U << 13},
    {"bf16", AT_HWCAP2, 1U << 14},
});

struct Processor {
  bool has(const Feature& feature) const {
    return (getauxval(feature.word) & feature.bits) == feature.bits;
  }
};

#else

constexpr const char* kArchitecture = "unknown";

struct Feature {
  const char* name;
};

constexpr std::array<Feature, 0> kFeatures;

struct Processor {
  bool has(const Feature&) const { return false; }
};

#endif

constexpr bool is_detected(const isa::Feature& wanted) {
  return wanted.architecture != kArchitecture ||
         std::ranges::any_of(kFeatures,
                             [&](const Feature& row) { return wanted.name == row.name; });
}
static_assert(std::ranges::all_of(isa::kFeatures, is_detected));

using FeatureList = std::array<const char*, kFeatures.size() + 1>;

const FeatureList& present_features() {
  static FeatureList present;
  static constinit Once once;
  once.run([] {
    const Processor processor;
    size_t count = 0;
    for (const Feature& feature : kFeatures) {
      if (processor.has(feature)) present[count++] = feature.name;
    }
  });
  return present;
}

}  // namespace

const char* cpu_architecture() { return kArchitecture; }

const char* cpu_feature(size_t index) {
  return index < kFeatures.size() ? present_features()[index] : nullptr;
}

bool cpu_has_feature(const char* name) {
  for (const char* feature : present_features()) {
    if (feature && std::strcmp(feature, name) == 0) return true;
  }
  return false;
}

}  // namespace tenon::runtime
