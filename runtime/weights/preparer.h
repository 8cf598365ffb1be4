// Computes blocks of the weights that are derived from others, by running the module's preparer.
#pragma once

#include "runtime/weights/file_mappings.h"
#include "runtime/weights/weight_set.h"

namespace tenon::runtime {

class Context;
class Module;

class Preparer {
 public:
  Preparer(const schema::Module& description, int threads)
      : description_(description), threads_(threads) {}
  Preparer(const Preparer&) = delete;
  ~Preparer();

  // Maps the weight's sources, in the place of those of the one before.
  Status open(const schema::Weight& weight, const WeightSet& set);
  // Afterwards the sources' pages no longer count as this process's.
  Status compute(const Block& block, std::byte* into, int thread) const;

 private:
  struct Worker {
    Context* context;
    std::array<int64_t, 4> block;
    std::span<tenon_tensor> inputs;  // the block's numbers, and then the sources
  };

  Status start();

  const schema::Module& description_;
  int threads_;
  Heap heap_;
  Module* module_ = nullptr;
  std::span<Worker> workers_;
  FileMappings files_;
  const schema::Weight* weight_ = nullptr;
};

}  // namespace tenon::runtime
