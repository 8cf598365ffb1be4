// A table and not dlsym, so that a static program works and a module reaches nothing else.
#include "runtime/loader/imports.h"

#include <array>
#include <cmath>

#include "runtime/host/host_calls.h"
#include "runtime/threads/launch.h"

namespace tenon::runtime {
namespace {

// The float version's name ends in "f".
template <typename ForDouble, typename ForFloat>
struct MathFunction {
  std::string_view name;
  ForDouble* for_double;
  ForFloat* for_float;
};
using Unary = MathFunction<double(double), float(float)>;
using Binary = MathFunction<double(double, double), float(float, float)>;
using Ternary = MathFunction<double(double, double, double), float(float, float, float)>;

#define MATH(name) {#name, ::name, ::name##f}

constexpr auto kUnary = std::to_array<Unary>({
    MATH(acos),      MATH(acosh),  MATH(asin),   MATH(asinh), MATH(atan),  MATH(atanh), MATH(cbrt),
    MATH(ceil),      MATH(cos),    MATH(cosh),   MATH(erf),   MATH(erfc),  MATH(exp),   MATH(exp2),
    MATH(expm1),     MATH(floor),  MATH(lgamma), MATH(log),   MATH(log10), MATH(log1p), MATH(log2),
    MATH(nearbyint), MATH(rint),   MATH(round),  MATH(sin),   MATH(sinh),  MATH(sqrt),  MATH(tan),
    MATH(tanh),      MATH(tgamma), MATH(trunc),
});
constexpr auto kBinary = std::to_array<Binary>(
    {MATH(atan2), MATH(fmod), MATH(hypot), MATH(nextafter), MATH(pow), MATH(remainder)});
constexpr auto kTernary = std::to_array<Ternary>({MATH(fma)});

#undef MATH

void* find_in(const auto& functions, std::string_view name) {
  const std::string_view stem(name.data(), name.size() - (name.ends_with('f') ? 1 : 0));
  for (const auto& function : functions) {
    if (function.name == name) return reinterpret_cast<void*>(function.for_double);
    if (function.name == stem) return reinterpret_cast<void*>(function.for_float);
  }
  return nullptr;
}

}  // namespace

void* find_import(std::string_view name) {
  if (name == abi::kCallHost) return reinterpret_cast<void*>(call_host);
  if (name == abi::kPoll) return reinterpret_cast<void*>(poll_host);
  if (name == abi::kLaunchSiblings) return reinterpret_cast<void*>(launch_siblings);
  if (name == abi::kExpectReads) return reinterpret_cast<void*>(expect_reads);
  if (void* address = find_in(kUnary, name)) return address;
  if (void* address = find_in(kBinary, name)) return address;
  return find_in(kTernary, name);
}

}  // namespace tenon::runtime
