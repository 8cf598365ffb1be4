#include "embed/model_weights.h"

#include <map>

#include "embed/c_api.h"
#include "embed/weights.h"
#include "import/aten/detach.h"
#include "import/aten/exported/table.h"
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
    return {reinterpret_cast<const char*>(snapshot_.bytes().data()), snapshot_.bytes().size()};
  }

  const runtime::Snapshot& snapshot() const { return snapshot_; }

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

// Models in one module, and graphs in one model, share the weights that are alike in name and
// contents. Exporters number theirs, so a name alone says nothing.
class Keeper {
 public:
  explicit Keeper(tenon_weights& weights) : weights_(weights) {
    for (const AvailableWeight& weight : available_weights(&weights))
      earlier_[weight.name] = {weight.dtype, weight.shape};
  }

  // Its `form` has an element type, a shape and a count of bytes. They are in a file, or in memory.
  std::string keep(const std::string& wanted_name, const auto& form, std::string_view bytes,
                   const std::optional<onnx::FileRange>& range) {
    const std::string dtype = to_string(form.element);
    const tenon_tensor tensor = {dtype.c_str(), form.shape.size(), form.shape.data(),
                                 const_cast<char*>(bytes.data())};
    const auto add = [&](tenon_weights* set, const std::string& name) {
      check(range ? tenon_weights_add_range(set, name.c_str(), &tensor, range->path.c_str(),
                                            range->offset)
                  : tenon_weights_add_array(set, name.c_str(), &tensor));
    };
    const auto contents = [&](const tenon_weights* set, const std::string& name) {
      std::string copy(form.bytes, '\0');
      check(tenon_weights_read(set, name.c_str(), copy.data(), copy.size()));
      return copy;
    };
    std::string name = wanted_name.c_str();  // NOLINT(readability-redundant-string-cstr): to a null
    Kept kept = {dtype, form.shape};
    std::string own;
    for (; earlier_.contains(name); name += '\'') {
      const Kept& other = earlier_.at(name);
      if (other.dtype != dtype || other.shape != form.shape) continue;
      if (!kept.hash) {
        tenon_weights* alone = nullptr;
        check(tenon_weights_create(&alone));
        const Owned<tenon_weights> owner(alone);
        add(alone, name);
        own = contents(alone, name);
        kept.hash = std::hash<std::string>()(own);
      }
      if (other.hash.value_or(*kept.hash) == kept.hash && own == contents(&weights_, name))
        return name;
    }
    add(&weights_, name);
    earlier_[name] = std::move(kept);
    return name;
  }

 private:
  struct Kept {
    std::string dtype;
    std::vector<int64_t> shape;
    std::optional<size_t> hash;  // if it was read, so that many of one name are not all read again
  };

  tenon_weights& weights_;
  std::map<std::string, Kept> earlier_;
};

// Where a part of a model is in its file, if it has one.
std::optional<onnx::FileRange> range_of(std::string_view part, std::string_view model,
                                        const std::string& path, const WatchedFile* file) {
  if (!file) return std::nullopt;
  return onnx::FileRange{path, static_cast<uint64_t>(part.data() - model.data())};
}

std::string move_onnx_weights(std::string_view model, const std::string& path,
                              const WatchedFile* file, tenon_weights& weights) {
  if (file) file->snapshot().expect_sparse_reads();
  Keeper keeper(weights);
  std::string rest = onnx::detach_weights(model, path, [&](const onnx::DetachedWeight& weight) {
    return keeper.keep(
        weight.name, weight.form, weight.bytes,
        weight.external ? weight.external : range_of(weight.bytes, model, path, file));
  });
  if (!file) return rest;
  for (const std::string& data : onnx::external_files(model, path))
    check(weights.note_input(data.c_str()).release());
  return rest;
}

std::string naming_errors(const std::string& name, const std::function<std::string()>& read) try {
  return read();
} catch (const Error& error) {
  const SourceFile file = {name, "", false};
  throw Error(error.message(), {&file});
}

std::string move_archive_weights(std::string_view model, const std::string& path,
                                 const WatchedFile* file, tenon_weights& weights) {
  Keeper keeper(weights);
  const auto keep = [&](const std::string& name, const aten::StoredForm& form,
                        std::string_view bytes) -> std::optional<std::string> {
    const bool was_inflated = std::less()(bytes.data(), model.data()) ||
                              !std::less()(bytes.data(), model.data() + model.size());
    if (was_inflated) return std::nullopt;
    return keeper.keep(name, form, bytes, range_of(bytes, model, path, file));
  };
  return naming_errors(path, [&] {
    const aten::Archive archive(model, [&] {
      if (file) file->snapshot().forget_file_pages();
    });
    return aten::detach_weights(archive.files(), aten::exported_op_table(), keep);
  });
}

std::string move_weights(std::string_view model, const std::string& path, const WatchedFile* file,
                         tenon_weights& weights) {
  return (aten::is_archive(model) ? move_archive_weights : move_onnx_weights)(model, path, file,
                                                                              weights);
}

}  // namespace

bool carries_weights(std::string_view start) {
  return aten::is_archive(start) || onnx::syntax::is_model(start);
}

void skim_model_file(const std::string& path, const std::function<void(std::string_view)>& read) {
  WatchedFile file(path);
  const std::string_view contents = file.map();
  file.snapshot().expect_sparse_reads();
  read(contents);
  file.require_unchanged();
}

std::string move_weights_from_file(const std::string& path, tenon_weights& weights) {
  WatchedFile file(path);
  std::string rest = move_weights(file.map(), path, &file, weights);
  file.require_unchanged();
  return rest;
}

std::string move_weights_from_memory(std::string_view model, const std::string& name,
                                     tenon_weights& weights) {
  return move_weights(model, name, nullptr, weights);
}

std::string move_weights_from_parts(const aten::Files& files, const std::string& name,
                                    tenon_weights* weights) {
  return naming_errors(name, [&] {
    if (!weights) return aten::detach_weights(files, aten::exported_op_table());
    Keeper keeper(*weights);
    return aten::detach_weights(files, aten::exported_op_table(),
                                [&](const std::string& key, const auto& form, auto bytes) {
                                  return keeper.keep(key, form, bytes, {});
                                });
  });
}

}  // namespace tenon
