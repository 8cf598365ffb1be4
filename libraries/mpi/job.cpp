#include "job.h"

#include <cstdio>
#include <cstdlib>
#include <stdexcept>

namespace tenon::mpi {
namespace {

// A rank that has failed must not wait for the others, which may be waiting for it. If it leaves
// without finalizing, the launcher ends them.
void finalize_on_success(int status, void* job) {
  int is_finalized = 0;
  MPI_Finalized(&is_finalized);
  if (status != 0 || is_finalized != 0 || !is_own_process()) return;
  try {
    static_cast<Job*>(job)->mail().leave();
    MPI_Finalize();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
}

}  // namespace

Job& Job::get() {
  require_own_process();
  static Job* const job = new Job;  // MPI's objects end with MPI
  return *job;
}

Job::Job() {
  int is_started = 0;
  MPI_Initialized(&is_started);
  if (is_started == 0) {
    int provided = 0;
    check(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided));
  }
  MPI_Comm everyone = MPI_COMM_NULL;
  check(MPI_Comm_dup(MPI_COMM_WORLD, &everyone));
  check(MPI_Comm_set_errhandler(everyone, MPI_ERRORS_RETURN));
  check(MPI_Comm_rank(everyone, &rank_));
  check(MPI_Comm_size(everyone, &size_));
  mail_.emplace(everyone, rank_, size_);
  if (is_started == 0) on_exit(finalize_on_success, this);
}

}  // namespace tenon::mpi
