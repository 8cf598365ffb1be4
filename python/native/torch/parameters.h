// The process's parameters that have been packed, and their packings, which all graphs share.
// Everything here needs the GIL.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>
#include <string>
#include <vector>

#include "write_watch.h"

namespace tenon::python {

class Parameter;

// A weight in the form that code reads. It belongs to the functions that use it.
struct Packing {
  std::string recipe;  // with the sources' contents, it decides the bytes
  std::vector<std::shared_ptr<Parameter>> sources;
  std::shared_ptr<const std::byte> bytes;  // null once it is discarded; a running call keeps them
  bool is_frozen = false;                  // the user asked for it, so no other displaces it
  uint64_t uses = 0;

  void discard();
};

// Some bytes of a tensor's storage, which this does not keep alive. When they change or the storage
// dies, its packings are discarded.
class Parameter : public std::enable_shared_from_this<Parameter> {
 public:
  using Bytes = std::span<const std::byte>;

  // The one that there is for those bytes of the tensor, or a new one. It may run Python's code.
  static std::shared_ptr<Parameter> of(nanobind::handle tensor, Bytes bytes);
  static bool is_packed(Bytes bytes);

  explicit Parameter(Bytes bytes) : bytes_(bytes) {}
  Parameter(const Parameter&) = delete;
  ~Parameter();

  Bytes bytes() const { return bytes_; }
  const std::shared_ptr<const WriteWatch>& watch() const { return watch_; }

  // Looks for a change, and leaves the watch ready for the next. It comes before any packing.
  void refresh(MemoryMap& map, const runtime::Team& team);

  void add(const std::shared_ptr<Packing>& packing) { packings_.push_back(packing); }
  std::vector<std::shared_ptr<Packing>> packings();

 private:
  void discard_packings();
  void forget();

  Bytes bytes_;
  std::shared_ptr<const WriteWatch> watch_;
  std::vector<std::weak_ptr<Packing>> packings_;
  nanobind::object storage_reference_;  // a weak one
  const void* storage_ = nullptr;
  uintptr_t storage_data_ = 0;
};

}  // namespace tenon::python
