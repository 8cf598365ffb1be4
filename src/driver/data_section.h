// The constants and initial values that a module carries, laid out as the kernels read them.
#pragma once

#include <string>

#include "graph/type.h"
#include "module_generated.h"
#include "runtime/weights/packer.h"
#include "support/tensor.h"

namespace tenon {

runtime::Storage storage_of(const graph::Type& type);

class DataSection {
 public:
  schema::DataRange add(const Tensor& tensor, const graph::Type& type);
  const std::string& bytes() const { return bytes_; }

 private:
  std::string bytes_;
  runtime::Team one_thread_;
  runtime::Packer packer_{one_thread_};
};

}  // namespace tenon
