// Something whose functions can be called: a loaded module, or the reference evaluator.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "support/tensor.h"

namespace tenon::tools {

struct Signature {
  struct Port {
    ElementType element;
    std::string description;  // for people: "x: f32[batch, 8]"
    std::string name;
  };

  std::string name;
  std::vector<Port> inputs;
  std::vector<Port> results;
};

// A call with its memory in hand, so that running it does nothing else.
class Call {
 public:
  virtual ~Call() = default;

  virtual void run() = 0;
  // Puts back the inputs that `run` updated in place. The call must have been made repeatable.
  virtual void rewind() = 0;
  virtual std::vector<Tensor> take_results() = 0;
};

// The globals keep their values from one call to the next.
class Engine {
 public:
  virtual ~Engine() = default;

  virtual std::vector<Signature> functions() const = 0;
  virtual std::string variant_name() const = 0;
  virtual int threads() const = 0;

  // All ranks get the same results, and the first speaks for them.
  virtual bool is_first_rank() const { return true; }
  // What the first rank passes, on all of them.
  virtual bool agree(bool choice) const { return choice; }

  // The engine must outlive the call.
  virtual std::unique_ptr<Call> prepare(size_t function, std::vector<Tensor> inputs,
                                        bool repeatable) = 0;

  std::vector<Tensor> call(size_t function, std::vector<Tensor> inputs) {
    const std::unique_ptr<Call> prepared = prepare(function, std::move(inputs), false);
    prepared->run();
    return prepared->take_results();
  }
};

}  // namespace tenon::tools
