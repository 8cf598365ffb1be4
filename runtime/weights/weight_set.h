// The tensors that a user offers, from files and from memory.
#pragma once

#include "runtime/base/heap.h"
#include "runtime/os/input_files.h"
#include "runtime/weights/weight_source.h"

namespace tenon::runtime {

class WeightSet {
 public:
  struct OpenFile {
    const char* path;
    File file;
  };

  ~WeightSet();

  // A failure adds nothing. The path is a safetensors file, an index of some, or a model's folder.
  Status add_path(const char* path);
  Status add_array(const char* name, const tenon_tensor& array);
  Status add_range(const char* name, const tenon_tensor& tensor, const char* path, uint64_t offset);
  // A safetensors file that is in memory, and outlives the set.
  Status add_contents(std::span<const std::byte> contents, const char* origin);
  // A tensor as a module stores it. The name and the bytes outlive the set.
  Status add_packed(const char* name, std::span<const std::byte> bytes);
  // Plain, or packed if it has a `storage`. All that it refers to outlives the set.
  Status add_source(const WeightSource& source);

  // Makes its tensors mere examples. A module that is loaded with them holds none, and each call
  // says where they are. So one module serves many models, and many modules share one packing.
  void lend() { is_lent_ = true; }
  bool is_lent() const { return is_lent_; }

  // As programs know them, in order of name.
  std::span<const WeightSource> sources() const { return sources_.items(); }
  const WeightSource* find(std::string_view name) const;
  // As modules store them.
  std::span<const WeightSource> packed() const { return packed_.items(); }
  const WeightSource* find_packed(std::string_view name) const;

  std::span<const OpenFile> files() const { return files_.items(); }
  // Those, and the indexes and others that were read on the way to them.
  const InputFiles& inputs() const { return inputs_; }
  Status note_input(const char* path) { return inputs_.add(path); }
  // Fails if a file has been written to since it was added.
  Status check_unchanged() const;
  // For messages: "a.safetensors, b.safetensors".
  Text origins() const;

 private:
  Status open(const char* path);
  Status add_file(const char* path);
  Status describe(const char* name, const tenon_tensor& tensor, WeightSource& source);
  // Keeps what `add` appends, unless it fails or a name would occur twice.
  Status transact(FunctionRef<Status()> add);

  Heap heap_;
  List<WeightSource> sources_;
  List<WeightSource> packed_;
  List<OpenFile> files_;
  InputFiles inputs_;
  bool is_lent_ = false;
};

}  // namespace tenon::runtime

struct tenon_weights : tenon::runtime::WeightSet {};
