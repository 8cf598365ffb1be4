// The custom calls to which JAX lowers linear algebra for the CPU.

#include <atomic>
#include <deque>
#include <future>

#include "factorizations.h"
#include "spectra.h"
#include "tenon/host_function.h"

namespace tenon::lapack {
namespace {

// OpenBLAS gives a matrix with more elements than this its own threads.
constexpr double kLargestSerialMatrix = 99 * 99;
// Its level-3 routines take a lock, which is all that smaller matrices would spend their time on.
constexpr double kSmallestBlockedMatrix = 24 * 24;
// In the time that an element takes: a call's own cost, and a share that is worth a thread.
constexpr double kWorkOfCalling = 32;
constexpr double kWorkOfShare = 8192;

struct Callee {
  std::string name;
  void (*run)(Arguments&);
  bool is_blocked = false;
  int item_rank = 2;  // of the first argument, counting the parts of a complex number

  size_t count_shares(std::span<const tenon_value> values) const {
    if (values.empty() || values[0].kind != TENON_TENSOR) return 1;
    const tenon_dl_tensor& first = *values[0].tensor;
    double count = 1, elements = 1;
    for (int a = 0; a < first.ndim; ++a)
      (a < first.ndim - item_rank ? count : elements) *= static_cast<double>(first.shape[a]);
    if (count == 0 || elements == 0 || elements > kLargestSerialMatrix ||
        (is_blocked && elements < kSmallestBlockedMatrix))
      return 1;
    return static_cast<size_t>(
        std::clamp(count * (elements + kWorkOfCalling) / kWorkOfShare, 1.0, count));
  }

  // A long batch of small matrices is shared among as many threads as LAPACK itself would use.
  void operator()(std::span<const tenon_value> values) const {
    const size_t shares = count_shares(values);
    std::atomic<size_t> next = 0;
    const auto take_shares = [&] {
      for (size_t share = next++; share < shares; share = next++) {
        Arguments arguments(values, share, shares);
        run(arguments);
      }
    };
    std::vector<std::future<void>> helpers(std::clamp<size_t>(thread_count(), 1, shares) - 1);
    for (std::future<void>& helper : helpers) helper = std::async(std::launch::async, take_shares);
    take_shares();
    for (std::future<void>& helper : helpers) helper.get();
  }
};

template <typename T>
void add_routines(std::deque<Callee>& callees) {
  const Callee routines[] = {
      {"gees", gees<T>},
      {"geev", geev<T>},
      {"gehrd", gehrd<T>},
      {"geqp3", geqp3<T>},
      {"geqrf", geqrf<T>},
      {"gesdd", gesdd<T>},
      {"gesvd", gesvd<T>},
      {"getrf", getrf<T>, true},
      {"gtsv", gtsv<T>, false, 1},
      {"potrf", potrf<T>, true},
      {"trsm", trsm<T>, true},
      {kIsComplex<T> ? "ungqr" : "orgqr", orgqr<T>},
      {kIsComplex<T> ? "unmqr" : "ormqr", ormqr<T>},
      {kIsComplex<T> ? "heevd" : "syevd", syevd<T>},
      {kIsComplex<T> ? "hetrd" : "sytrd", sytrd<T>},
  };
  for (const auto& [name, run, is_blocked, item_rank] : routines)
    callees.push_back({std::string("lapack_") + kLetter<T> + name + "_ffi", run, is_blocked,
                       item_rank + kIsComplex<T>});
}

struct Plugin {
  Plugin() {
    add_routines<float>(callees);
    add_routines<double>(callees);
    add_routines<std::complex<float>>(callees);
    add_routines<std::complex<double>>(callees);
    for (Callee& callee : callees)
      functions.push_back({callee.name.c_str(), detail::call<Callee>, &callee});
    functions.push_back({});
  }

  std::deque<Callee> callees;
  std::vector<tenon_host_function> functions;
};

}  // namespace
}  // namespace tenon::lapack

const tenon_host_function* tenon_plugin_v1() {
  static const auto* const plugin = new tenon::lapack::Plugin;  // calls may outlast destructors
  return plugin->functions.data();
}
