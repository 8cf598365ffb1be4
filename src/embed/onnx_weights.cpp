#include "embed/onnx_weights.h"

#include <map>

#include "embed/c_api.h"
#include "embed/weights.h"
#include "import/onnx/detach.h"
#include "runtime/os/snapshot.h"
#include "runtime/weights/weight_set.h"

namespace tenon {
namespace {

// Open from before a model is read until after, to tell whether it was the same all the while.
class WatchedFile {
 public:
  explicit WatchedFile(std::string path) : path_(std::move(path)) {
    require(file_.open(path_.c_str()));
  }
  WatchedFile(const WatchedFile&) = delete;
  ~WatchedFile() { file_.close(); }

  std::string_view map() {
    require(snapshot_.take(file_, 0, file_.size));
    snapshot_.expect_sparse_reads();
    return {reinterpret_cast<const char*>(snapshot_.bytes().data()), snapshot_.bytes().size()};
  }

  void require_unchanged() const {
    require(snapshot_.check());
    require(file_.check_unchanged(path_.c_str()));
    if (!file_.is_at(path_.c_str())) fail({}, "{}: the file was replaced while it was read", path_);
  }

 private:
  void require(runtime::Status status) const { check(std::move(status).about(path_).release()); }

  std::string path_;
  runtime::File file_;
  runtime::Snapshot snapshot_;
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
  WatchedFile file(path);
  const std::string_view model = file.map();
  Keeper keeper(weights);
  std::string rest = onnx::detach_weights(model, path, [&](const onnx::DetachedWeight& weight) {
    if (weight.external) return keeper.keep(weight, weight.external);
    const auto offset = static_cast<uint64_t>(weight.bytes.data() - model.data());
    return keeper.keep(weight, onnx::FileRange{path, offset});
  });
  for (const std::string& data : onnx::external_files(model, path))
    check(weights.note_input(data.c_str()).release());
  file.require_unchanged();
  return rest;
}

std::string move_weights_from_memory(std::string_view model, const std::string& name,
                                     tenon_weights& weights) {
  Keeper keeper(weights);
  return onnx::detach_weights(model, name, [&](const onnx::DetachedWeight& weight) {
    return keeper.keep(weight, weight.external);
  });
}

}  // namespace tenon
