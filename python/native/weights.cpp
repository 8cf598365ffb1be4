#include "weights.h"

#include "embed/model_weights.h"
#include "runtime/weights/weight_set.h"
#include "support/diagnostics.h"

namespace tenon::python {

Weights::Weights() {
  tenon_weights* weights = nullptr;
  check(tenon_weights_create(&weights));
  weights_.reset(weights);
}

void Weights::add_file(const std::string& path) {
  check(tenon_weights_add_file(weights_.get(), path.c_str()));
}

std::string Weights::add_model_file(const std::string& path) {
  const nb::gil_scoped_release release;  // a file that cannot be mapped safely is copied
  return move_weights_from_file(path, *weights_);
}

std::string Weights::add_model(const nb::bytes& model, const std::string& name) {
  models_.push_back(model);
  return move_weights_from_memory({model.c_str(), model.size()}, name, *weights_);
}

void Weights::lend() { weights_->lend(); }

std::string Weights::add_model_parts(Weights* self, const nb::dict& files,
                                     const std::string& name) {
  std::vector<Array> unkept;
  std::map<std::string, std::string_view, std::less<>> parts;
  for (const auto& [path, value] : files) {
    const std::span<const std::byte> bytes =
        (self ? self->arrays_ : unkept).emplace_back(Array::from(value)).extent();
    parts[nb::str(path).c_str()] = {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
  }
  return move_weights_from_parts(parts, name, self ? self->weights_.get() : nullptr);
}

void Weights::add_array(const std::string& name, nb::handle value) {
  try {
    Array array = Array::from(value);
    arrays_.push_back(array.is_dense() ? array : array.dense_copy());
  } catch (const Error& error) {
    fail({}, "weight {}: {}", name, error.message());
  }
  tenon_tensor tensor = arrays_.back().tensor();
  check(tenon_weights_add_array(weights_.get(), name.c_str(), &tensor));
}

}  // namespace tenon::python
