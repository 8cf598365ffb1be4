// Imports a model once: for calls in general, or for those that are like an example.
#pragma once

#include "import/onnx/ports.h"

namespace tenon::onnx {

struct Specialization {
  enum Kind : uint8_t {
    Whole,
    // The import could not go on. The entry runs as far as that, measuring what an example would
    // have to tell, and then refuses the call.
    Stub,
  };

  Kind kind;
  Guide::Choices choices;       // equal only if the entries are
  bool has_other_side = false;  // of an If that is most of the model
};

// Appends an entry, with its stages. Fails if no call like the example is valid.
Specialization specialize(const syntax::Model& model, const OpTable& ops, const std::string& name,
                          Calls calls, bool side, SourceFile& file, graph::Module& module);

}  // namespace tenon::onnx
