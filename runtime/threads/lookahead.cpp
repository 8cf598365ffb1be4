#include "runtime/threads/lookahead.h"

#include <algorithm>

namespace tenon::runtime {
namespace {

// About a core's second-level cache. More would push out what came first.
constexpr uint64_t kMostBytesAhead = 512 << 10;
constexpr uint64_t kBytesOfLine = 64;
// Few enough that a thread answers a new launch within a memory access or two.
constexpr int kLinesAtOnce = 8;

}  // namespace

void Lookahead::aim(const ExpectedReads& reads, uint64_t share, uint64_t shares) {
  uint64_t total = 0;
  for (const ExpectedReads::Piece& piece : reads.pieces) total += piece.bytes;
  uint64_t skipped = total / shares * share;
  for (const auto [address, bytes] : reads.pieces) {
    if (skipped < bytes) {
      next_ = address + skipped;
      end_ = next_ + std::min({bytes - skipped, total / shares, kMostBytesAhead});
      return;
    }
    skipped -= bytes;
  }
}

void Lookahead::fetch_some() {
  constexpr int kForReading = 0, kIntoSecondLevel = 2;
  for (int i = 0; i < kLinesAtOnce; ++i, next_ += kBytesOfLine)
    __builtin_prefetch(reinterpret_cast<const void*>(next_), kForReading, kIntoSecondLevel);
}

}  // namespace tenon::runtime
