// Messages between the calls of different ranks. MPI's own collectives meet by their order alone,
// which threads do not keep. So each message has a label, and waits here for the call that has it.
#pragma once

#include <mpi.h>

#include <chrono>
#include <list>
#include <memory>
#include <mutex>
#include <set>
#include <span>
#include <vector>

#include "../exchanges.h"
#include "calls.h"

namespace tenon::mpi {

// Throws unless it is MPI_SUCCESS.
void check(int code);

using exchanges::Transfer;

class Mail {
 public:
  Mail(MPI_Comm everyone, int rank, int size) : everyone_(everyone), rank_(rank), peers_(size) {}

  // Returns when all are done. Throws if they never can be, and then so does each later exchange.
  void exchange(std::span<const Transfer> sends, std::vector<Transfer> receives);

  // Returns when every rank has left.
  void leave();

 private:
  using Clock = std::chrono::steady_clock;

  struct Envelope {
    enum Kind : uint8_t { Data /* its bytes follow */, Stuck, GaveUp, Left };
    uint64_t kind;
    Label label;
    uint64_t number;  // among those of its call to this rank
    uint64_t bytes;
  };
  struct Letter {
    Envelope envelope;
    Clock::time_point arrival;
    std::unique_ptr<std::byte[]> contents;  // null while MPI still has them
  };
  struct Peer {
    std::list<Letter> letters;
    Clock::time_point last_stuck;
    bool has_left = false;
  };
  // One thread's exchange.
  struct Wait {
    Call& call;
    std::vector<Transfer> receives;
    Clock::time_point start = Clock::now();
  };

  // These need the lock.
  void collect(Wait* wait);
  void deliver(Wait& wait);
  std::list<Letter>::iterator find_letter(const Wait& wait, const Transfer& receive);
  void read_contents(int rank, std::span<std::byte> into);
  void check_for_deadlock(const Wait& wait);
  void announce(Envelope::Kind kind);

  const MPI_Comm everyone_;
  const int rank_;

  std::mutex mutex_;  // MPI serves one thread at a time
  std::vector<Peer> peers_;
  std::set<uint64_t> functions_matched_by_turn_;
  int waiting_threads_ = 0;
  Clock::time_point last_progress_, last_announcement_;
  bool has_given_up_ = false;
};

}  // namespace tenon::mpi
