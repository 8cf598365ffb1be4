#include "runtime/memory/spare_memory.h"

#include <algorithm>
#include <array>
#include <bit>
#include <mutex>

#include "runtime/base/byte_count.h"
#include "runtime/base/heap.h"
#include "runtime/os/process.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {

// A time, or a length of it, by both of the clocks that age a block.
struct Time {
  uint64_t calls = 0;
  int64_t nanoseconds = 0;

  bool is_past(const Time& start, const Time& length, int times) const {
    return calls - start.calls > length.calls * times ||
           nanoseconds - start.nanoseconds > length.nanoseconds * times;
  }
};

namespace {

// Longer than most runs of decoding steps between two prompts.
constexpr Time kLifetime = {512, 2'000'000'000};
// The lifetime's factor, by how often in a row memory was needed again soon after it went back.
constexpr std::array kPatience = {1, 1, 1, 8, 32};
// Less is not worth a thread to wait for its time. Later calls give it back.
constexpr uint64_t kLeastTimedBytes = 16 << 20;
// More is kept only for a loop that has come back for it, as training does for its activations.
constexpr uint64_t kMostSpareArrayBytes = 256 << 20;
// So that sizes which creep up, as a sequence's length does, find room. Untouched pages are free.
constexpr uint64_t kHeadroomShare = 8;
constexpr uint64_t kMostHeadroom = 32 << 20;

uint64_t with_headroom(uint64_t bytes) {
  return add_bytes(bytes, std::min(bytes / kHeadroomShare, kMostHeadroom));
}

}  // namespace

struct Loan::Block {
  Mapping memory;
  Block* next = nullptr;
  const Loan* last_user = nullptr;
  Time needed;               // when most of it last was
  uint64_t lesser_need = 0;  // the largest since then
  uint64_t need = 0;         // of the loan

  uint64_t size() const { return memory.size(); }
};

namespace {

using Block = Loan::Block;

// Blocks to free. It is made before the lock is taken, so that they go once that is released.
class Discards {
 public:
  Discards() = default;
  Discards(const Discards&) = delete;
  ~Discards() {
    while (first_ != nullptr) destroy(std::exchange(first_, first_->next));
  }

  void add(Block* block) { block->next = std::exchange(first_, block); }

 private:
  Block* first_ = nullptr;
};

// The spare blocks of one Use, the last returned first.
class Shelf {
 public:
  uint64_t bytes() const { return bytes_; }

  void put(Block* block, const Time& now) {
    if (block->need >= block->size() / 4 * 3) {
      block->needed = now;
      block->lesser_need = 0;
    } else {
      block->lesser_need = std::max(block->lesser_need, block->need);
    }
    bytes_ += block->size();
    block->next = std::exchange(first_, block);
  }

  // The smallest with a size in that range, or null.
  Block* take(uint64_t least, uint64_t most) {
    Block** best = nullptr;
    for (Block** link = &first_; *link != nullptr && least <= most; link = &(*link)->next) {
      if ((*link)->size() < least || (*link)->size() > most) continue;
      best = link;
      most = (*link)->need == least ? 0 : (*link)->size() - 1;
    }
    return best != nullptr ? unlink(*best) : nullptr;
  }

  uint64_t largest() const {
    uint64_t bytes = 0;
    for (const Block* each = first_; each != nullptr; each = each->next) {
      bytes = std::max(bytes, each->size());
    }
    return bytes;
  }

  void discard_if(Discards& discards, const auto& is_unwanted) {
    for (Block** link = &first_; *link != nullptr;) {
      if (is_unwanted(**link)) {
        discards.add(unlink(*link));
      } else {
        link = &(*link)->next;
      }
    }
  }

  void trim(Discards& discards) {
    const uint64_t limit = kMostSpareArrayBytes + regretted_bytes_;
    if (bytes_ <= limit) return;
    uint64_t kept = 0;
    discard_if(discards, [&](const Block& each) {
      const bool fits = kept + each.size() <= limit;
      (fits ? kept : trimmed_bytes_) += each.size();
      return !fits;
    });
  }

  // An old block that smaller calls still use is cut down to them, so that they allocate nothing.
  void expire(const Time& now, Discards& discards) {
    discard_if(discards, [&](Block& block) {
      if (!now.is_past(block.needed, kLifetime, kPatience[regrets_])) return false;
      trimmed_bytes_ = 0;
      regretted_bytes_ -= std::min(regretted_bytes_, block.size());
      if (block.size() >= expired_bytes_) expired_needed_ = block.needed;
      expired_bytes_ = std::max(expired_bytes_, block.size());
      if (block.lesser_need == 0) return true;
      bytes_ -= block.size() - block.lesser_need;
      block.memory.shrink(std::exchange(block.lesser_need, 0));
      block.needed = now;
      return false;
    });
  }

  void note_shortage(uint64_t need, const Time& now) {
    const uint64_t regretted = std::min(trimmed_bytes_, with_headroom(need));
    trimmed_bytes_ -= regretted;
    regretted_bytes_ += regretted;
    if (need < expired_bytes_ / 2 || expired_bytes_ == 0) return;
    const bool patience_would_help =
        need <= expired_bytes_ && !now.is_past(expired_needed_, kLifetime, kPatience.back());
    regrets_ = patience_would_help ? std::min(regrets_ + 1, kPatience.size() - 1) : 0;
    expired_bytes_ = 0;
  }

  void forget_regrets() { regrets_ = expired_bytes_ = 0; }

 private:
  Block* unlink(Block*& link) {
    bytes_ -= link->size();
    return std::exchange(link, link->next);
  }

  Block* first_ = nullptr;
  uint64_t bytes_ = 0;
  size_t regrets_ = 0;
  uint64_t expired_bytes_ = 0;  // of the largest block since the last regret
  Time expired_needed_;
  uint64_t trimmed_bytes_ = 0;
  uint64_t regretted_bytes_ = 0;  // that were trimmed, and then needed
};

constinit Mutex mutex;  // guards the rest
[[maybe_unused]] const bool kSurvivesForks = hold_across_forks<mutex>();
constinit std::array<Shelf, 2> shelves;  // by Use
constinit uint64_t calls = 0;
constinit uint32_t timers_generation = 0;  // of the process in which the timer runs, if it does

Time now() { return {calls, coarse_nanoseconds()}; }

bool is_worth_timing() { return shelves[0].bytes() + shelves[1].bytes() >= kLeastTimedBytes; }

// An idle process makes no calls to age the blocks.
void* run_timer(void*) {
  while (true) {
    sleep_thread(kLifetime.nanoseconds / 4);
    count_calls(0);
    const std::scoped_lock lock(mutex);
    if (is_worth_timing()) continue;
    timers_generation = 0;
    return nullptr;
  }
}

void start_timer() {
  if (start_thread(run_timer, nullptr)) return;
  const std::scoped_lock lock(mutex);
  timers_generation = 0;  // the next loan tries again
}

Block* find_spare(Loan::Use use, uint64_t bytes) {
  Discards discards;
  const std::scoped_lock lock(mutex);
  Shelf& shelf = shelves[use];
  Block* block = shelf.take(bytes, use == Loan::Call ? kTooLarge : multiply_bytes(bytes, 2));
  if (block != nullptr) return block;
  shelf.note_shortage(bytes, now());
  // The new block replaces one, so that there are no more than the calls that ran at once.
  if (use == Loan::Call && shelf.bytes() > 0) discards.add(shelf.take(shelf.largest(), kTooLarge));
  return nullptr;
}

void discard_all() {
  Discards discards;
  const std::scoped_lock lock(mutex);
  for (Shelf& shelf : shelves) shelf.discard_if(discards, [](const Block&) { return true; });
}

Status make_block(uint64_t bytes, Block*& block) {
  TENON_TRY(create(block));
  if (!block->memory.allocate(with_headroom(bytes)).failed()) return {};
  discard_all();
  Status status = block->memory.allocate(bytes);
  if (status.failed()) destroy(std::exchange(block, nullptr));
  return status;
}

}  // namespace

Loan::~Loan() {
  if (use_ == Array) end();
  if (use_ == Array || !has_borrowed_) return;
  destroy(block_);
  Discards discards;
  const std::scoped_lock lock(mutex);
  shelves[Call].discard_if(discards, [this](const Block& each) { return each.last_user == this; });
  shelves[Call].forget_regrets();
}

Status Loan::take(uint64_t bytes) {
  if (use_ == Call && block_ != nullptr && bytes <= block_->size()) {
    block_->need = std::max(block_->need, bytes);
    return {};
  }
  end();
  if (bytes < kLeastSharedBytes) {
    if (own_.data() == nullptr || own_.size() < bytes)
      TENON_TRY(own_.allocate(std::bit_ceil(std::max<uint64_t>(bytes, page_size()))));
    data_ = own_.data();
    return {};
  }
  block_ = find_spare(use_, bytes);
  if (block_ == nullptr) TENON_TRY(make_block(bytes, block_));
  has_borrowed_ = true;
  block_->last_user = this;
  block_->need = bytes;
  data_ = block_->memory.data();
  return {};
}

void Loan::give_back() {
  Discards discards;
  mutex.lock();
  Shelf& shelf = shelves[use_];
  shelf.put(std::exchange(block_, nullptr), now());
  if (use_ == Array) shelf.trim(discards);
  const bool needs_timer = is_worth_timing() && timers_generation != process_generation();
  if (needs_timer) timers_generation = process_generation();
  mutex.unlock();
  if (needs_timer) start_timer();
}

void count_calls(uint64_t count) {
  Discards discards;
  const std::scoped_lock lock(mutex);
  calls += count;
  for (Shelf& shelf : shelves) shelf.expire(now(), discards);
}

uint64_t largest_spare_bytes() {
  const std::scoped_lock lock(mutex);
  return shelves[Loan::Call].largest();
}

}  // namespace tenon::runtime
