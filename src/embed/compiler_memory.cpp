#include "embed/compiler_memory.h"

#include <malloc.h>

#include "support/own_image.h"

namespace tenon {

void shed_compiler_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  unmap_own_code();
}

}  // namespace tenon
