// Memory that is kept between uses, because fresh pages cost more than most kernels do.
#pragma once

#include "runtime/os/mapping.h"

namespace tenon::runtime {

// Smaller needs are not worth a lock.
inline constexpr uint64_t kLeastSharedBytes = 32 << 10;

// Some bytes of the spare memory that the whole process shares. What nobody has needed for 512
// calls or two seconds goes back to the system. If that keeps proving too soon, it waits longer.
class Loan {
 public:
  enum Use : uint8_t {
    Call,   // it ends with the call, so any block that is large enough will do
    Array,  // it may last, so it gets a block of about its size
  };

  explicit Loan(Use use = Call) : use_(use) {}
  Loan(const Loan&) = delete;
  // Of a Call, the blocks that it was the last to use go back to the system.
  ~Loan();

  // The contents are unspecified. It ends the loan before, unless that has room.
  Status take(uint64_t bytes);
  void end() {
    if (block_ != nullptr) give_back();
  }

  std::byte* data() const { return data_; }

  struct Block;

 private:
  void give_back();

  Use use_;
  bool has_borrowed_ = false;
  Block* block_ = nullptr;
  std::byte* data_ = nullptr;
  Mapping own_;  // for small needs
};

// Spare memory ages by calls, whether or not they borrow any.
void count_calls(uint64_t count);

// What a call could borrow without asking the system.
uint64_t largest_spare_bytes();

}  // namespace tenon::runtime
