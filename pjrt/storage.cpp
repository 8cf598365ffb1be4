#include "pjrt/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <deque>

namespace tenon::pjrt {
namespace {

constexpr size_t kSmallestKept = 32 << 10;  // below this, malloc is as quick
constexpr size_t kMostKeptBytes = 256 << 20;
constexpr size_t kMostKeptBlocks = 512;
constexpr size_t kHugePage = 2 << 20;

// Faulting in fresh pages costs more than most kernels do, and a loop asks for the sizes that its
// last turn gave back.
class Spares {
 public:
  void* take(size_t bytes) {
    const std::scoped_lock lock(mutex_);
    const auto found = std::ranges::find(blocks_, bytes, &Block::bytes);
    if (found == blocks_.end()) return nullptr;
    void* const data = found->data;
    bytes_ -= bytes;
    blocks_.erase(found);
    return data;
  }

  void keep(void* data, size_t bytes) {
    const std::scoped_lock lock(mutex_);
    blocks_.push_front({data, bytes});
    for (bytes_ += bytes; bytes_ > kMostKeptBytes || blocks_.size() > kMostKeptBlocks;
         blocks_.pop_back()) {
      bytes_ -= blocks_.back().bytes;
      std::free(blocks_.back().data);
    }
  }

 private:
  struct Block {
    void* data;
    size_t bytes;
  };

  std::mutex mutex_;
  std::deque<Block> blocks_;  // newest first
  size_t bytes_ = 0;
};

Spares& spares() {
  static auto* const all = new Spares;  // arrays may outlast destructors
  return *all;
}

bool is_worth_keeping(size_t bytes) { return bytes >= kSmallestKept && bytes <= kMostKeptBytes; }

void* allocate(size_t bytes) {
  void* data = is_worth_keeping(bytes) ? spares().take(bytes) : nullptr;
  if (data != nullptr) return data;
  const bool is_huge = bytes >= 2 * kHugePage;
  if (posix_memalign(&data, is_huge ? kHugePage : Storage::kAlignment,
                     std::max<size_t>(bytes, 1)) != 0)
    throw std::bad_alloc();
  if (is_huge) madvise(data, bytes, MADV_HUGEPAGE);
  return data;
}

}  // namespace

Storage::Storage(size_t bytes) : data_(static_cast<std::byte*>(allocate(bytes))), bytes_(bytes) {}

Storage::~Storage() {
  if (returned_) {
    returned_->raise();
  } else if (is_worth_keeping(bytes_)) {
    spares().keep(data_, bytes_);
  } else {
    std::free(data_);
  }
}

}  // namespace tenon::pjrt
