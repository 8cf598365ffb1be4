// The host functions by which ranks exchange tensors. src/graph/ranks.h says what each means.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "job.h"
#include "tenon/host_function.h"

namespace tenon::mpi {
namespace {

using Tensor = tenon_dl_tensor;

using Bytes = std::span<std::byte>;

Bytes bytes_of(const Tensor& tensor) {
  size_t bytes = tensor.bits / 8;
  for (const int64_t size : std::span(tensor.shape, tensor.ndim)) bytes *= size;
  return {static_cast<std::byte*>(tensor.data), bytes};
}

void require(bool holds, const char* otherwise = "the sizes of its tensors do not fit its groups") {
  if (!holds) throw std::invalid_argument(otherwise);
}

std::vector<Transfer> whole_for_each(std::span<const int> group, Bytes bytes) {
  std::vector<Transfer> transfers;
  for (const int member : group) transfers.push_back({member, bytes});
  return transfers;
}

std::vector<Transfer> piece_for_each(std::span<const int> group, Bytes bytes) {
  require(!group.empty(), "this rank is in no group");
  require(bytes.size() % group.size() == 0);
  const size_t piece = bytes.size() / group.size();
  std::vector<Transfer> transfers;
  for (const int member : group)
    transfers.push_back({member, bytes.subspan(transfers.size() * piece, piece)});
  return transfers;
}

void all_gather(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const std::vector<int> group = job.own_group(groups);
  std::vector<Transfer> receives = piece_for_each(group, result);
  require(result.size() == x.size() * group.size());
  job.mail().exchange(whole_for_each(group, x), std::move(receives));
}

void all_to_all(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const std::vector<int> group = job.own_group(groups);
  require(result.size() == x.size());
  job.mail().exchange(piece_for_each(group, x), piece_for_each(group, result));
}

void broadcast(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const std::vector<int> group = job.own_group(groups);
  require(result.size() == x.size());
  if (group.empty()) return std::fill(result.begin(), result.end(), std::byte{0});
  job.mail().exchange(group[0] == job.rank() ? whole_for_each(group, x) : std::vector<Transfer>(),
                      {{group[0], result}});
}

void permute(Job& job, Bytes x, Bytes result, std::string_view pairs) {
  require(result.size() == x.size());
  std::vector<Transfer> sends, receives;
  for (const std::vector<int>& pair : job.read_groups(pairs)) {
    require(pair.size() == 2, "it needs pairs of ranks");
    if (pair[0] == job.rank()) sends.push_back({pair[1], x});
    if (pair[1] == job.rank()) receives.push_back({pair[0], result});
  }
  if (receives.empty()) std::ranges::fill(result, std::byte{0});
  job.mail().exchange(sends, std::move(receives));
}

template <auto kExchange>
struct Collective {
  void operator()(const Tensor& x, const Tensor& result, std::string_view groups) const {
    kExchange(Job::get(), bytes_of(x), bytes_of(result), groups);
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
      offer<Collective<all_gather>>("tenon.collective.all_gather"),
      offer<Collective<all_to_all>>("tenon.collective.all_to_all"),
      offer<Collective<broadcast>>("tenon.collective.broadcast"),
      offer<Collective<permute>>("tenon.collective.permute"),
      {},
  };
  return functions;
}
