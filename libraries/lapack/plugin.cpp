// The custom calls to which JAX lowers linear algebra for the CPU.

#include <deque>

#include "factorizations.h"
#include "spectra.h"
#include "tenon/host_function.h"

namespace tenon::lapack {
namespace {

struct Callee {
  std::string name;
  void (*run)(Arguments&);

  void operator()(std::span<const tenon_value> values) const {
    Arguments arguments(values);
    run(arguments);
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
      {"getrf", getrf<T>},
      {"gtsv", gtsv<T>},
      {"potrf", potrf<T>},
      {"trsm", trsm<T>},
      {kIsComplex<T> ? "ungqr" : "orgqr", orgqr<T>},
      {kIsComplex<T> ? "unmqr" : "ormqr", ormqr<T>},
      {kIsComplex<T> ? "heevd" : "syevd", syevd<T>},
      {kIsComplex<T> ? "hetrd" : "sytrd", sytrd<T>},
  };
  for (const auto& [name, run] : routines)
    callees.push_back({std::string("lapack_") + kLetter<T> + name + "_ffi", run});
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
