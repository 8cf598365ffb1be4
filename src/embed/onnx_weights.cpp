#include "embed/onnx_weights.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstring>
#include <map>

#include "embed/c_api.h"
#include "embed/weights.h"
#include "import/onnx/detach.h"

namespace tenon {
namespace {

class MappedFile {
 public:
  explicit MappedFile(const std::string& path) {
    const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
    struct stat status{};
    if (descriptor >= 0 && fstat(descriptor, &status) == 0) {
      size_ = status.st_size;
      data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
    }
    const int problem = errno;
    if (descriptor >= 0) close(descriptor);
    if (data_ == MAP_FAILED) fail({}, "cannot read {}: {}", path, std::strerror(problem));
    madvise(data_, size_, MADV_RANDOM);
  }
  MappedFile(const MappedFile&) = delete;
  ~MappedFile() { munmap(data_, size_); }

  std::string_view contents() const { return {static_cast<const char*>(data_), size_}; }

 private:
  void* data_ = MAP_FAILED;
  size_t size_ = 0;
};

// Models in one module share the weights that are alike in name and contents. Exporters number
// theirs, so a name alone says nothing.
class Keeper {
 public:
  explicit Keeper(tenon_weights& weights) : weights_(weights) {
    for (AvailableWeight& weight : available_weights(&weights))
      earlier_.emplace(weight.name, weight);
  }

  std::string keep(const onnx::DetachedWeight& weight,
                   const std::optional<onnx::FileRange>& range) {
    const std::string dtype = to_string(weight.form.element);
    const tenon_tensor tensor = {dtype.c_str(), weight.form.shape.size(), weight.form.shape.data(),
                                 const_cast<char*>(weight.bytes.data())};
    const auto add = [&](tenon_weights* set, const std::string& name) {
      check(range ? tenon_weights_add_range(set, name.c_str(), &tensor, range->path.c_str(),
                                            range->offset)
                  : tenon_weights_add_array(set, name.c_str(), &tensor));
    };
    const auto contents = [&](const tenon_weights* set, const std::string& name) {
      std::string bytes(weight.form.bytes, '\0');
      check(tenon_weights_read(set, name.c_str(), bytes.data(), bytes.size()));
      return bytes;
    };
    std::string name = weight.name.c_str();  // NOLINT(readability-redundant-string-cstr): to a null
    for (; earlier_.contains(name); name += '\'') {
      if (earlier_.at(name).dtype != dtype || earlier_.at(name).shape != weight.form.shape)
        continue;
      tenon_weights* alone = nullptr;
      check(tenon_weights_create(&alone));
      const Owned<tenon_weights> owner(alone);
      add(alone, name);
      if (contents(alone, name) == contents(&weights_, name)) return name;
    }
    add(&weights_, name);
    return name;
  }

 private:
  tenon_weights& weights_;
  std::map<std::string, AvailableWeight> earlier_;
};

}  // namespace

bool is_onnx_model(std::string_view start) { return onnx::syntax::is_model(start); }

std::string move_weights_from_file(const std::string& path, tenon_weights& weights) {
  const MappedFile file(path);
  Keeper keeper(weights);
  return onnx::detach_weights(file.contents(), path, [&](const onnx::DetachedWeight& weight) {
    if (weight.external) return keeper.keep(weight, weight.external);
    const auto offset = static_cast<uint64_t>(weight.bytes.data() - file.contents().data());
    return keeper.keep(weight, onnx::FileRange{path, offset});
  });
}

std::string move_weights_from_memory(std::string_view model, const std::string& name,
                                     tenon_weights& weights) {
  Keeper keeper(weights);
  return onnx::detach_weights(model, name, [&](const onnx::DetachedWeight& weight) {
    return keeper.keep(weight, weight.external);
  });
}

}  // namespace tenon
