// This process's part in an MPI job.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "mail.h"

namespace tenon::mpi {

class Job {
 public:
  // Starts MPI, unless the application has.
  static Job& get();

  int rank() const { return rank_; }
  int size() const { return size_; }
  Mail& mail() { return *mail_; }

  // Reads "0 1,2 3".
  std::vector<std::vector<int>> read_groups(std::string_view text) const;

  // The group that has this rank, in the order given; or none.
  std::vector<int> own_group(std::string_view groups) const;

 private:
  Job();

  int rank_ = 0;
  int size_ = 1;
  std::optional<Mail> mail_;
};

}  // namespace tenon::mpi
