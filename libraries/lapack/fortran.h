// Calls into whichever LAPACK this machine has.
#pragma once

#include <algorithm>
#include <climits>
#include <cmath>
#include <complex>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon::lapack {

template <typename T>
using Real = decltype(std::real(T()));
template <typename T>
inline constexpr bool kIsComplex = !std::is_same_v<T, Real<T>>;

// The letter that starts the names of the routines for T.
template <typename T>
inline constexpr char kLetter = "sdcz"[2 * kIsComplex<T> + std::is_same_v<Real<T>, double>];

// Throws if there is no LAPACK, or it lacks the routine.
void* find_routine(const std::string& name);

// How many threads OpenBLAS may use. Another library gets one, since it may not be reentrant.
int thread_count();

template <typename T>
class Routine {
 public:
  explicit Routine(const char* name) : address_(find_routine(kLetter<T> + std::string(name))) {}

  // Fortran takes everything by address, and then the length of each string. None has over four.
  void operator()(const auto&... arguments) const {
    using Function = void (*)(decltype(by_address(arguments))..., size_t, size_t, size_t, size_t);
    reinterpret_cast<Function>(address_)(by_address(arguments)..., 1, 1, 1, 1);
  }

 private:
  template <typename Argument>
  static const void* by_address(const Argument& argument) {
    if constexpr (std::is_pointer_v<Argument> || std::is_null_pointer_v<Argument>) {
      return argument;
    } else {
      static_assert(std::is_same_v<Argument, int> || std::is_same_v<Argument, char> ||
                    std::is_same_v<Argument, T>);
      return &argument;
    }
  }

  void* address_;
};

inline int workspace_size(double elements) {
  if (elements >= INT_MAX) throw std::length_error("the matrix is too large for 32-bit LAPACK");
  return std::max(1, static_cast<int>(std::ceil(elements)));
}

// For a batch of calls that are alike, so that only the first asks how much it wants.
template <typename T>
class Workspace {
 public:
  // Calls `run(work, length)`.
  void lend(const auto& run) {
    if (work_.empty()) {
      T wanted = 0;
      run(&wanted, -1);
      // A float may have rounded the answer down.
      work_.resize(workspace_size(std::real(wanted) * (std::real(wanted) < 1e7 ? 1 : 1 + 1e-6)));
    }
    run(work_.data(), static_cast<int>(work_.size()));
  }

 private:
  std::vector<T> work_;
};

// The distance between columns, which LAPACK wants positive even if they are empty.
inline int lead(int rows) { return std::max(rows, 1); }

}  // namespace tenon::lapack
