// Bytes between the ranks of one call, through shared memory. Each pair has a channel of its own,
// so a collective holds up only its own group.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "libraries/exchanges.h"
#include "pjrt/bell.h"
#include "pjrt/outcome.h"
#include "runtime/base/function_ref.h"

namespace tenon::pjrt {

// What threads write stays this far apart, because prefetchers fetch lines in pairs.
inline constexpr size_t kCacheLinePair = 128;

inline constexpr const char* kMismatch =
    "the devices' collectives do not match: each in a group must make the same ones, in one order";

class Mail {
 public:
  Mail(int ranks, bool is_crowded);

  // Before the ranks of a call begin.
  void open(Outcome& outcome);

  // Returns when the bytes have come, and those that were sent may be overwritten. Throws if the
  // call has stopped, or if no rank can go on.
  void exchange(int rank, const exchanges::Transfers& sends, const exchanges::Transfers& receives);

  // Lets the rank use other ranks' memory, unless the call has stopped. Each of them must be in an
  // exchange with it afterwards, which keeps that memory alive.
  void visit(int rank, runtime::FunctionRef<void()> use);

  // The rank will send and take no more.
  void leave(int rank) { seats_[rank].has_left = true; }

  int size() const { return static_cast<int>(seats_.size()); }

 private:
  using Counter = std::atomic<uint64_t>;

  struct Message {
    exchanges::Bytes bytes;
    std::vector<std::byte> copy;  // of a small one, whose sender then need not wait
  };

  struct Channel {
    alignas(kCacheLinePair) Counter posted = 0;
    std::array<Message, 2> messages;  // in turn, so that a sender may be one collective ahead
    alignas(kCacheLinePair) Counter taken = 0;
  };

  struct alignas(kCacheLinePair) Seat {
    explicit Seat(bool is_crowded) : bell(is_crowded) {}

    Bell bell;
    std::atomic<bool> has_left = false;
    std::atomic<bool> is_visiting = false;
    // In a long wait, and under the mutex.
    const Counter* awaited = nullptr;
    uint64_t wanted = 0;
  };

  Channel& channel(int from, int to) { return channels_[from * seats_.size() + to]; }
  void post(int rank, const exchanges::Transfer& send);
  void take(int rank, const exchanges::Transfer& receive);
  void await(int rank, const Counter& counter, uint64_t wanted);
  bool is_deadlocked() const;
  void require_running() const;

  std::deque<Seat> seats_;
  std::vector<Channel> channels_;
  Outcome* outcome_ = nullptr;
  std::mutex mutex_;
};

}  // namespace tenon::pjrt
