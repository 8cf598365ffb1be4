// The tensors that a user offers, from files and from memory.
#pragma once

#include "runtime/heap.h"
#include "runtime/os/file.h"

namespace tenon::runtime {

// A row-major tensor, somewhere.
struct WeightSource {
  tenon_weight_info info;
  uint64_t bytes;
  const std::byte* array;  // if there is no file
  File file;
  uint64_t file_offset;

  TensorType type() const { return {info.dtype, {info.shape, info.rank}}; }

  // The file is read and never mapped, so that none of its pages count as this process's.
  Status read(uint64_t offset, std::span<std::byte> into) const;
};

class WeightSet {
 public:
  ~WeightSet();

  Status add_file(const char* path);
  Status add_array(const char* name, const tenon_tensor& array);

  // In order of name.
  std::span<const WeightSource> sources() const { return sources_.items(); }
  const WeightSource* find(std::string_view name) const;

  // For messages: "a.safetensors, b.safetensors".
  Text origins() const;

 private:
  struct OpenFile {
    const char* path;
    File file;
  };

  // Sorts the sources from `first` on in among the others, unless a name would occur twice.
  Status admit(size_t first);

  Heap heap_;
  List<WeightSource> sources_;
  List<OpenFile> files_;
};

}  // namespace tenon::runtime

struct tenon_weights : tenon::runtime::WeightSet {};
