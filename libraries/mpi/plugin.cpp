// The host functions by which ranks exchange tensors. src/graph/ranks.h says what each means.

#include <fmt/core.h>

#include <climits>
#include <cstring>

#include "job.h"
#include "tenon/host_function.h"

namespace tenon::mpi {
namespace {

using Tensor = tenon_dl_tensor;

size_t bytes_of(const Tensor& tensor) {
  size_t bytes = tensor.bits / 8;
  for (const int64_t size : std::span(tensor.shape, tensor.ndim)) bytes *= size;
  return bytes;
}

int message_size(size_t bytes) {
  if (bytes > INT_MAX) throw std::length_error("one rank cannot send another 2 GiB at once");
  return static_cast<int>(bytes);
}

void require(bool holds, const char* otherwise = "the sizes of its tensors do not fit its groups") {
  if (!holds) throw std::invalid_argument(otherwise);
}

size_t size_of(MPI_Comm group) {
  require(group != MPI_COMM_NULL, "this rank is in no group");
  int size = 0;
  check(MPI_Comm_size(group, &size));
  return size;
}

void clear(const Tensor& tensor) {
  std::fill_n(static_cast<char*>(tensor.data), bytes_of(tensor), 0);
}

void all_gather(Job& job, const Tensor& x, const Tensor& result, const std::string& groups) {
  MPI_Comm group = job.own_group(groups);
  const int bytes = message_size(bytes_of(x));
  require(bytes_of(result) == bytes * size_of(group));
  check(MPI_Allgather(x.data, bytes, MPI_BYTE, result.data, bytes, MPI_BYTE, group));
}

void all_to_all(Job& job, const Tensor& x, const Tensor& result, const std::string& groups) {
  MPI_Comm group = job.own_group(groups);
  require(bytes_of(result) == bytes_of(x) && bytes_of(x) % size_of(group) == 0);
  const int bytes = message_size(bytes_of(x) / size_of(group));
  check(MPI_Alltoall(x.data, bytes, MPI_BYTE, result.data, bytes, MPI_BYTE, group));
}

void broadcast(Job& job, const Tensor& x, const Tensor& result, const std::string& groups) {
  MPI_Comm group = job.own_group(groups);
  require(bytes_of(result) == bytes_of(x));
  if (group == MPI_COMM_NULL) return clear(result);
  std::copy_n(static_cast<const char*>(x.data), bytes_of(x), static_cast<char*>(result.data));
  check(MPI_Bcast(result.data, message_size(bytes_of(x)), MPI_BYTE, 0, group));
}

void permute(Job& job, const Tensor& x, const Tensor& result, const std::string& pairs) {
  require(bytes_of(result) == bytes_of(x));
  int source = MPI_PROC_NULL, target = MPI_PROC_NULL;
  for (const std::vector<int>& pair : job.read_groups(pairs)) {
    require(pair.size() == 2, "it needs pairs of ranks");
    if (pair[0] == job.rank()) target = pair[1];
    if (pair[1] == job.rank()) source = pair[0];
  }
  if (source == MPI_PROC_NULL) clear(result);
  const int bytes = message_size(bytes_of(x));
  check(MPI_Sendrecv(x.data, bytes, MPI_BYTE, target, 0, result.data, bytes, MPI_BYTE, source, 0,
                     job.everyone(), MPI_STATUS_IGNORE));
}

template <auto kExchange>
struct Collective {
  void operator()(const Tensor& x, const Tensor& result, std::string_view groups) const {
    Job& job = Job::get();
    const std::scoped_lock lock(job.mutex);
    kExchange(job, x, result, std::string(groups));
  }
};

struct Rank {
  void operator()(const Tensor& result, int64_t count) const {
    const Job& job = Job::get();
    if (count != job.size()) {
      throw std::runtime_error(fmt::format(
          "the program is for {0} ranks, and this job has {1}; start it with mpirun -n {0}", count,
          job.size()));
    }
    const uint32_t rank = job.rank();
    require(bytes_of(result) == sizeof rank, "its result is not a 32-bit scalar");
    std::memcpy(result.data, &rank, sizeof rank);
  }
};

template <typename Callable>
tenon_host_function offer(const char* name) {
  static Callable callable;
  return {name, detail::call<Callable>, &callable};
}

}  // namespace
}  // namespace tenon::mpi

const tenon_host_function* tenon_plugin_v1() {
  using namespace tenon::mpi;
  static const tenon_host_function functions[] = {
      offer<Rank>("tenon.collective.rank"),
      offer<Collective<all_gather>>("tenon.collective.all_gather"),
      offer<Collective<all_to_all>>("tenon.collective.all_to_all"),
      offer<Collective<broadcast>>("tenon.collective.broadcast"),
      offer<Collective<permute>>("tenon.collective.permute"),
      {},
  };
  return functions;
}
