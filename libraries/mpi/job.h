// This process's part in an MPI job.
#pragma once

#include <mpi.h>

#include <map>
#include <mutex>
#include <string>
#include <vector>

namespace tenon::mpi {

// Throws unless it is MPI_SUCCESS.
void check(int code);

class Job {
 public:
  // Starts MPI, unless the application has.
  static Job& get();

  int rank() const { return rank_; }
  int size() const { return size_; }
  MPI_Comm everyone() const { return everyone_; }

  // Reads "0 1,2 3".
  std::vector<std::vector<int>> read_groups(const std::string& text) const;

  // The group that has this rank, in the order given; or MPI_COMM_NULL.
  MPI_Comm own_group(const std::string& groups);

  std::mutex mutex;  // MPI serves one thread at a time

 private:
  Job();

  int rank_ = 0;
  int size_ = 1;
  MPI_Comm everyone_ = MPI_COMM_NULL;
  std::map<std::string, MPI_Comm, std::less<>> groups_;
};

}  // namespace tenon::mpi
