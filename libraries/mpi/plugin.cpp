// The host functions by which ranks exchange tensors.

#include <fmt/core.h>

#include <cstring>

#include "job.h"
#include "tenon/host_function.h"

namespace tenon::mpi {
namespace {

using namespace exchanges;

struct Rank {
  void operator()(const tenon_dl_tensor& result, int64_t count) const {
    const Job& job = Job::get();
    if (count != job.size()) {
      throw std::runtime_error(fmt::format(
          "the program is for {0} ranks, and this job has {1}; start it with mpirun -n {0}", count,
          job.size()));
    }
    const uint32_t rank = job.rank();
    require(bytes_of(result).size() == sizeof rank, "its result is not a 32-bit scalar");
    std::memcpy(result.data, &rank, sizeof rank);
  }
};

template <typename Callable>
tenon_host_function offer(const char* name, Callable given = {}) {
  static Callable callable = given;
  return {name, detail::call<Callable>, static_cast<void*>(&callable)};
}

}  // namespace
}  // namespace tenon::mpi

const tenon_host_function* tenon_plugin_v1() {
  using namespace tenon::mpi;
  static const tenon_host_function functions[] = {
      offer<Rank>("tenon.collective.rank"),
      offer("tenon.collective.load", count_load),
      offer("tenon.collective.begin", begin_call),
      offer("tenon.collective.end", end_call),
      offer<Collective<Job, all_gather>>("tenon.collective.all_gather"),
      offer<Collective<Job, all_to_all>>("tenon.collective.all_to_all"),
      offer<Collective<Job, broadcast>>("tenon.collective.broadcast"),
      offer<Collective<Job, permute>>("tenon.collective.permute"),
      {},
  };
  return functions;
}
