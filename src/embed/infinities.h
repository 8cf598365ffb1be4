// Tells the compiler which of the user's tables hold infinities, so that it quantizes none of
// those.
#pragma once

#include <memory>
#include <mutex>

#include "tenon/compiler.h"
#include "tenon/runtime.h"

namespace tenon {

// CompileOptions::holds_infinity, for a set that outlives the compilation.
bool holds_infinity(const tenon_weights* weights, const std::string& name);

// The same for one that a cancelled compilation may outlive. Once this has gone, it finds nothing.
class InfinityFinder {
 public:
  InfinityFinder(const tenon_weights* weights, CompileOptions& options);
  InfinityFinder(const InfinityFinder&) = delete;
  ~InfinityFinder();

 private:
  struct Shared {
    std::mutex mutex;
    const tenon_weights* weights;
  };
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
};

}  // namespace tenon
