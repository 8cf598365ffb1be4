// Which call of a module each thread is in, as the runtime tells it.
#pragma once

#include <cstdint>
#include <map>

namespace tenon::mpi {

// How a call knows its counterparts on other ranks.
struct Label {
  uint64_t contents = 0;  // the module, the function and the inputs
  // The function, and how many calls of it came before; or 0. Ranks that give different inputs are
  // matched by this. Only the main thread has an order that all ranks share, and only while no
  // other thread calls the function.
  uint64_t turn = 0;
};

struct Call {
  uint64_t function = 0;
  Label label;
  std::map<int, uint64_t> sent, received;  // the counts of messages, by rank
};

// Returns how many came before.
uint64_t count_load(uint64_t program);

// They nest, since a host function may call a module.
void begin_call(uint64_t function, uint64_t contents);
void end_call();
// Null outside any.
Call* current_call();
int threads_in_calls();

// Throws in the child of a fork, which MPI does not serve.
void require_own_process();
bool is_own_process();

}  // namespace tenon::mpi
