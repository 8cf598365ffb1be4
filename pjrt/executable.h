// PJRT_Executable and PJRT_LoadedExecutable: a program, its devices, and its ports in the arrays
// that PJRT wants.
#pragma once

#include <deque>
#include <memory>
#include <mutex>

#include "pjrt/abi.h"
#include "pjrt/program.h"

namespace tenon::pjrt {

// Strings, as an array of their starts and one of their lengths.
class Texts {
 public:
  void add(std::string text) {
    const std::string& kept = kept_.emplace_back(std::move(text));
    starts.push_back(kept.data());
    lengths.push_back(kept.size());
  }

  std::vector<const char*> starts;
  std::vector<size_t> lengths;

 private:
  std::deque<std::string> kept_;
};

struct PortArrays {
  explicit PortArrays(const std::vector<Port>& ports);

  std::vector<TypeCode> types;
  std::vector<size_t> ranks;
  std::vector<int64_t> sizes;
  std::vector<const std::string*> layouts;
  Texts memory_kinds, shardings;
};

struct Executable {
  Executable(const Client& client, std::string_view stablehlo, std::string_view options);
  ~Executable();

  Program program;
  const PortArrays arguments, results;
  const std::string fingerprint;  // of the program
  const std::string assignment;   // empty if it may run on any device
  std::vector<Device*> devices;   // by rank
  std::vector<std::array<int, 2>> replicas_and_partitions;

  std::once_flag has_costs;
  std::vector<NamedValue> costs;
};

using Handle = std::shared_ptr<Executable>;

}  // namespace tenon::pjrt
