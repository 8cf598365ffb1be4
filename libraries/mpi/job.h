// This process's part in an MPI job.
#pragma once

#include <optional>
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

  void exchange(std::span<const Transfer> sends, std::vector<Transfer> receives) {
    mail_->exchange(sends, std::move(receives));
  }

 private:
  Job();

  int rank_ = 0;
  int size_ = 1;
  std::optional<Mail> mail_;
};

}  // namespace tenon::mpi
