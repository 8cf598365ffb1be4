// The collectives, as bytes that go between pairs of ranks. src/graph/ranks.h says what each means.
//
// A Job has rank(), size(), and exchange(sends, receives), which returns when its bytes have come
// and those that it sent may be overwritten. There is one for MPI, and one for JAX's devices.
#pragma once

#include <algorithm>
#include <charconv>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "tenon/runtime.h"

namespace tenon::exchanges {

using Bytes = std::span<std::byte>;
using Group = std::vector<int>;

// Bytes that go to a rank, or come from it.
struct Transfer {
  int rank;
  Bytes bytes;
};
using Transfers = std::vector<Transfer>;

inline Bytes bytes_of(const tenon_dl_tensor& tensor) {
  size_t bytes = tensor.bits / 8;
  for (const int64_t size : std::span(tensor.shape, tensor.ndim)) bytes *= size;
  return {static_cast<std::byte*>(tensor.data), bytes};
}

inline void require(bool holds,
                    const char* otherwise = "the sizes of its tensors do not fit its groups") {
  if (!holds) throw std::invalid_argument(otherwise);
}

// From text such as "0 1,2 3".
inline std::vector<Group> read_groups(std::string_view text, int ranks) {
  std::vector<Group> groups;
  for (const char* next = text.begin(); next < text.end(); ++next) {
    if (next == text.begin() || next[-1] == ',') groups.emplace_back();
    int member = -1;
    next = std::from_chars(next, text.end(), member).ptr;
    if (member < 0 || member >= ranks)
      throw std::invalid_argument("the job has no rank " + std::to_string(member));
    groups.back().push_back(member);
  }
  return groups;
}

// Empty if the rank is in none.
Group own_group(const auto& job, std::string_view groups) {
  for (Group& members : read_groups(groups, job.size())) {
    if (std::ranges::count(members, job.rank()) == 0) continue;
    for (const int member : members)
      require(std::ranges::count(members, member) == 1, "a group has a rank twice");
    return std::move(members);
  }
  return {};
}

inline Transfers whole_for_each(const Group& group, Bytes bytes) {
  Transfers transfers;
  transfers.reserve(group.size());
  for (const int member : group) transfers.push_back({member, bytes});
  return transfers;
}

inline Transfers piece_for_each(const Group& group, Bytes bytes) {
  require(!group.empty(), "this rank is in no group");
  require(bytes.size() % group.size() == 0);
  const size_t piece = bytes.size() / group.size();
  Transfers transfers = whole_for_each(group, bytes);
  for (size_t i = 0; i < group.size(); ++i) transfers[i].bytes = bytes.subspan(i * piece, piece);
  return transfers;
}

template <typename Job>
void all_gather(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const Group group = own_group(job, groups);
  Transfers receives = piece_for_each(group, result);
  require(result.size() == x.size() * group.size());
  job.exchange(whole_for_each(group, x), std::move(receives));
}

template <typename Job>
void all_to_all(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const Group group = own_group(job, groups);
  require(result.size() == x.size());
  job.exchange(piece_for_each(group, x), piece_for_each(group, result));
}

template <typename Job>
void broadcast(Job& job, Bytes x, Bytes result, std::string_view groups) {
  const Group group = own_group(job, groups);
  require(result.size() == x.size());
  if (group.empty()) return std::fill(result.begin(), result.end(), std::byte{0});
  job.exchange(group[0] == job.rank() ? whole_for_each(group, x) : Transfers(),
               {{group[0], result}});
}

template <typename Job>
void permute(Job& job, Bytes x, Bytes result, std::string_view pairs) {
  require(result.size() == x.size());
  Transfers sends, receives;
  for (const Group& pair : read_groups(pairs, job.size())) {
    require(pair.size() == 2, "it needs pairs of ranks");
    if (pair[0] == job.rank()) sends.push_back({pair[1], x});
    if (pair[1] == job.rank()) receives.push_back({pair[0], result});
  }
  if (receives.empty()) std::ranges::fill(result, std::byte{0});
  job.exchange(sends, std::move(receives));
}

// One of those as a host function, for the Job that Job::get() gives.
template <typename Job, void (*kExchange)(Job&, Bytes, Bytes, std::string_view)>
struct Collective {
  void operator()(const tenon_dl_tensor& x, const tenon_dl_tensor& result,
                  std::string_view groups) const {
    kExchange(Job::get(), bytes_of(x), bytes_of(result), groups);
  }
};

}  // namespace tenon::exchanges
