#include "job.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <set>
#include <sstream>
#include <stdexcept>

namespace tenon::mpi {
namespace {

// A rank that has failed must not wait for the others, which may be waiting for it. If it leaves
// without finalizing, the launcher ends them.
void finalize_on_success(int status, void*) {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (status == 0 && is_finalized == 0) MPI_Finalize();
}

}  // namespace

void check(int code) {
  if (code == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(code, text.data(), &length);
  throw std::runtime_error(fmt::format("MPI failed: {}", text.data()));
}

Job& Job::get() {
  static Job* const job = new Job;  // MPI's objects end with MPI
  return *job;
}

Job::Job() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
    on_exit(finalize_on_success, nullptr);
  }
  check(MPI_Comm_dup(MPI_COMM_WORLD, &everyone_));
  check(MPI_Comm_set_errhandler(everyone_, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(everyone_, &rank_));
  check(MPI_Comm_size(everyone_, &size_));
}

std::vector<std::vector<int>> Job::read_groups(const std::string& text) const {
  std::vector<std::vector<int>> groups;
  std::istringstream all(text);
  for (std::string group; std::getline(all, group, ',');) {
    std::istringstream members(group);
    groups.emplace_back();
    for (int member = 0; members >> member;) {
      if (member < 0 || member >= size_)
        throw std::invalid_argument(fmt::format("the job has no rank {}", member));
      groups.back().push_back(member);
    }
  }
  return groups;
}

MPI_Comm Job::own_group(const std::string& groups) {
  if (const auto known = groups_.find(groups); known != groups_.end()) return known->second;
  MPI_Comm own = MPI_COMM_NULL;
  for (const std::vector<int>& members : read_groups(groups)) {
    if (own != MPI_COMM_NULL || std::ranges::count(members, rank_) == 0) continue;
    if (std::set(members.begin(), members.end()).size() < members.size())
      throw std::invalid_argument("a group has a rank twice");
    // Only its members take part, since other groups may be in another branch.
    MPI_Group all = MPI_GROUP_NULL, some = MPI_GROUP_NULL;
    check(MPI_Comm_group(everyone_, &all));
    check(MPI_Group_incl(all, static_cast<int>(members.size()), members.data(), &some));
    check(MPI_Comm_create_group(everyone_, some, 0, &own));
    check(MPI_Comm_set_errhandler(own, MPI_ERRORS_RETURN));
    MPI_Group_free(&some);
    MPI_Group_free(&all);
  }
  return groups_[groups] = own;
}

}  // namespace tenon::mpi
