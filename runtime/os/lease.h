// Keeps the pages of a mapped file as they are, though the file is written to.
//
// Linux makes whoever opens a leased file for writing wait for the lease's holders. A thread hears
// of that, moves the pages to an unnamed file at the same addresses, and lets the writer go on.
#pragma once

#include <csignal>

#include "runtime/os/file.h"
#include "runtime/os/threads.h"

namespace tenon::runtime {

// Whether each write to the file from now on will move its times. One through a mapping does so
// only if its page was clean, and one from another machine or within a tick of the last may not.
bool stamps_every_write(const File& file);

class Lease {
 public:
  Lease() = default;
  Lease(const Lease&) = delete;
  ~Lease() { release(); }

  // `pages` map the file from `offset`, and outlive this. There is no lease on another user's file,
  // on one that is open for writing or on a network, or outside Linux.
  bool take(const File& file, uint64_t offset, std::span<std::byte> pages);
  void release();

  // False if the pages could not be moved before the writer's wait ran out. They are zeros then.
  bool has_kept_pages();

 private:
  static void* watch(void* lease);
  static void on_bus_error(int number, siginfo_t* info, void* context);
  static void before_fork();
  static void after_fork_in_parent();
  static void after_fork_in_child();

  // All of these need the lock.
  bool acquire(int descriptor);
  void stop_watcher();
  void move_pages_if_broken();
  void move_pages();

  std::span<std::byte> pages_;
  uint64_t offset_ = 0;
  Lease* next_ = nullptr;  // of all that were taken
  bool was_taken_ = false;

  Mutex mutex_;
  int descriptor_ = -1;  // until the pages have moved
  int watcher_ = 0;      // a thread's id
  bool is_ending_ = false;
  bool is_lost_ = false;
};

}  // namespace tenon::runtime
