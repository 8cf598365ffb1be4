// Takes the weights out of a model, so that the compiler never holds them and the packer can stream
// them from where they lie.
#pragma once

#include <functional>
#include <set>

#include "import/onnx/tensors.h"

namespace tenon::onnx {

struct DetachedWeight {
  std::string name;
  StoredForm form;
  std::optional<FileRange> external;
  std::string_view bytes;  // otherwise: part of the model
};

// Takes charge of a weight, and returns the name under which it will be found.
using WeightKeeper = std::function<std::string(const DetachedWeight&)>;

// Returns a small model that refers to no file: large initializers and Constants name weights, and
// other external tensors are brought in. Reads none of the weights.
std::string detach_weights(std::string_view model, const std::string& path,
                           const WeightKeeper& keep);

// Adds the weights that such a model names and the importer never reached, as in a branch that is
// never taken. They would otherwise seem to be offered for its inputs.
void declare_unused_weights(const SourceFile& model, graph::Module& module);

// The paths of all the files in which the model has external data.
std::set<std::string> external_files(std::string_view model, const std::string& path);

}  // namespace tenon::onnx
