// Finds the safetensors files that a path stands for.
#pragma once

#include "runtime/base/function_ref.h"
#include "runtime/base/heap.h"

namespace tenon::runtime {

class Shards {
 public:
  // A file stands for itself, and an index for those that it lists. A folder stands for its index,
  // or else its model.safetensors, or else all of its safetensors files.
  Status find(const char* path);

  std::span<const char* const> paths() const { return paths_.items(); }
  // Null if there was none.
  const char* index() const { return index_; }

  // Fails if the index lists a tensor that the files turned out not to have.
  Status check_index(FunctionRef<bool(std::string_view name)> is_present) const;

 private:
  struct IndexEntry {
    const char *tensor, *file;
  };

  Status search_folder(const char* folder);
  Status read_index(const char* path, bool& is_index);
  Status join(std::string_view folder, std::string_view name, const char*& path);

  Heap heap_;
  List<const char*> paths_;
  const char* index_ = nullptr;
  List<IndexEntry> index_entries_;
};

}  // namespace tenon::runtime
