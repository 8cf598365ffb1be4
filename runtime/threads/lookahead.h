// Keeps memory busy between launches: a thread with nothing to do fetches the start of its share
// of what a later launch will stream through. Prefetches never fault, so a stale hint is harmless.
#pragma once

#include <array>
#include <cstdint>

namespace tenon::runtime {

// Pieces of memory, which the later launch's tiles go through end to end.
struct ExpectedReads {
  struct Piece {
    uintptr_t address;
    uint64_t bytes;
  };
  std::array<Piece, 4> pieces{};

  bool is_empty() const { return pieces[0].bytes == 0; }
};

// One thread's progress through its share.
class Lookahead {
 public:
  void aim(const ExpectedReads& reads, uint64_t share, uint64_t shares);

  // Returns when its share has been asked for, or as soon as the thread is wanted.
  template <typename Condition>
  void fetch_until(const Condition& is_wanted) {
    while (next_ < end_ && !is_wanted()) fetch_some();
  }

 private:
  void fetch_some();

  uintptr_t next_ = 0, end_ = 0;
};

}  // namespace tenon::runtime
