// The `params` of compile and load: files and arrays.
#pragma once

#include <string>
#include <vector>

#include "arrays.h"
#include "embed/c_api.h"

namespace tenon::python {

class Weights {
 public:
  Weights();

  void add_file(const std::string& path);
  void add_array(const std::string& name, nb::handle value);

  // Each takes in the weights of an ONNX model or a .pt2 archive, and returns the rest of it.
  std::string add_model_file(const std::string& path);
  std::string add_model(const nb::bytes& model, const std::string& name);
  // The same from the files of such an archive, as arrays of bytes. Without a set, the weights
  // stay.
  static std::string add_model_parts(Weights* self, const nb::dict& files, const std::string& name);

  // A module that is loaded with them then holds none. Each call says where they are.
  void lend();

  const tenon_weights* get() const { return weights_.get(); }

 private:
  std::vector<Array> arrays_;      // weights_ points into them
  std::vector<nb::bytes> models_;  // and into these
  Owned<tenon_weights> weights_;
};

}  // namespace tenon::python
