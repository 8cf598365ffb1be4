// Lets the caller of long work stop it, from the thread that does the work.
#pragma once

#include <cstdint>

namespace tenon {

// Throws to stop the work. It may be called a thousand times a second.
using Poll = void (*)();

// While this lives, it is the poll of this thread's work. Null is none.
class PollScope {
 public:
  explicit PollScope(Poll poll);
  PollScope(const PollScope&) = delete;
  ~PollScope();

 private:
  Poll outer_;
};

Poll current_poll();

// Polls now and then. A step is about one element's arithmetic.
void count_steps(int64_t steps = 1);

}  // namespace tenon
