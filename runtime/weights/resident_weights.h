// A module's weights as its code reads them: each is resident once, in its layout, and read-only.
#pragma once

#include "runtime/loader/module_file.h"
#include "runtime/os/new_file.h"
#include "runtime/weights/weight_set.h"
#include "runtime/weights/weight_store.h"

namespace tenon::runtime {

class ResidentWeights {
 public:
  struct Options {
    const Team& team;
    Fence fence;
    tenon_progress progress;
    uint64_t room;  // the memory that is to be had
    int rank;
  };

  ~ResidentWeights();

  // Needs: check_weights has passed. The file must outlive this, and so must a packed set's memory.
  Status load(const ModuleFile& file, const WeightSet& set, const Options& options);

  const std::byte* address(size_t weight) const { return addresses_[weight]; }
  bool are_lent() const { return are_lent_; }
  bool is_lent(size_t weight) const { return homes_[weight] == Lent; }
  Status check_files() const;
  // For another module's set, once it has a name and a storage.
  WeightSource lend(size_t weight) const;
  // Adds them to a set, as packed tensors.
  Status offer_to(WeightSet& set, const schema::Module& module) const;
  // If they are larger than the machine's memory: what to tell the user.
  const char* warning() const { return warning_; }

 private:
  enum Home : uint8_t {
    InModule,  // the program's constants
    Lent,      // by each call
    Borrowed,  // from a module that was loaded before
    InFile,    // mapped where they are already in their layout
    InMemory,  // packed now
    Spilled,   // packed now, into a temporary file, which the system can page out
  };

  Status hold(WeightStore* store);
  Status borrow(const schema::Module& module, const WeightSet& set);
  Status choose_homes(const schema::Module& module, const WeightSet& set, const Options& options);
  uint64_t bytes_at(Home home) const;
  Status open_spill(const schema::Module& module, const WeightSet& set, const Options& options,
                    NewFile& spill);
  Status fill(const ModuleFile& file, const WeightSet& set, const Options& options);

  Heap heap_;
  std::span<Home> homes_;
  std::span<uint64_t> bytes_;
  std::span<const std::byte*> addresses_;
  std::span<WeightStore*> stores_;  // by weight, unless it lies in the module's file or is lent
  List<WeightStore*> held_;
  WeightStore* own_ = nullptr;
  const char* warning_ = "";
  bool are_lent_ = false;
};

}  // namespace tenon::runtime
