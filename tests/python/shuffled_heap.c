// Preloaded, this makes malloc hand out small blocks in no order of their addresses.
#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

void* __libc_malloc(size_t bytes);

enum { kGrain = 16, kSizes = 32, kSlotBits = 10 };

static void* _Atomic waiting[kSizes][1 << kSlotBits];
static _Atomic uint64_t draws;

static size_t random_slot(void) {
  const uint64_t odd = 0x9e3779b97f4a7c15, x = ++draws * odd;
  return (x ^ x >> 32) * odd >> (64 - kSlotBits);
}

void* malloc(size_t bytes) {
  const size_t size = bytes / kGrain;
  if (size >= kSizes) return __libc_malloc(bytes);
  for (;;) {
    void* const fresh = __libc_malloc((size + 1) * kGrain);
    if (fresh == NULL) return NULL;
    void* const older = atomic_exchange(&waiting[size][random_slot()], fresh);
    if (older != NULL) return older;
  }
}
