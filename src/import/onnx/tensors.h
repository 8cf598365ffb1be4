// ONNX's element types, and where a tensor's elements are. An Error here has no location yet.
#pragma once

#include <string>

#include "import/common/checked_node.h"
#include "import/onnx/syntax.h"
#include "support/tensor.h"

namespace tenon::onnx {

using importing::kMaxRank;

// The entry of external data that says a tensor is among the weights, and under what name.
inline constexpr std::string_view kWeightKey = "tenon.weight";

// Refuses the types that Tenon does not import. `subject` is what has the type.
ElementType element_type(int64_t code, std::string_view subject);

// A tensor's bytes in a file. Sub-byte elements are packed there, the first in the lowest bits.
struct StoredForm {
  ElementType element;
  std::vector<int64_t> shape;
  int64_t bytes;
};
// A tensor of sub-byte elements is described as a row of bytes.
StoredForm stored_form(const syntax::Tensor& tensor);

struct FileRange {
  std::string path;
  uint64_t offset;
};
// Finds a tensor's external data, which must lie within the folder of the model at `model_path`.
FileRange locate_external(const syntax::Tensor& tensor, const std::string& model_path);
std::string read_external(const syntax::Tensor& tensor, const std::string& model_path);

Tensor decode(const syntax::Tensor& tensor, const std::string& model_path);

}  // namespace tenon::onnx
