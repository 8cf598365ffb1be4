// A mutex that the child of a fork finds free, with what it guards in order.
#pragma once

#include <pthread.h>

#include <mutex>

namespace tenon {

// All those of one Tag are one lock, which each fork takes. So its holders must wait for nothing,
// not even another of these.
template <typename Tag>
class ForkSafeMutex {
 public:
  static void lock() {
    static_cast<void>(kRegistration);
    shared.lock();
  }
  static void unlock() { shared.unlock(); }

 private:
  static inline constinit std::mutex shared;
  static inline const int kRegistration = pthread_atfork(lock, unlock, unlock);
};

}  // namespace tenon
