// Finds a module's weights among the arguments of each call. One that code reads as it is stays
// where it lies. The others are packed, once for as long as their parameters stay the same.
#pragma once

#include <unordered_map>

#include "argument.h"
#include "parameters.h"
#include "runtime/loader/module.h"
#include "threads.h"

namespace tenon::python {

// Everything here needs the GIL.
class LentWeights {
 public:
  using Arguments = std::span<const TorchArgument>;

  // What one call reads.
  struct Loan {
    std::vector<const std::byte*> addresses;  // by the weight's number
    std::vector<std::shared_ptr<const std::byte>> packed;
    WriteWatches unchecked;  // the call must look at these first
  };

  // `names` are the arguments'. If it `is_frozen`, it packs whatever that costs.
  LentWeights(const runtime::Module& module, const std::vector<std::string>& names, bool is_frozen);

  bool takes(size_t argument) const { return types_[argument] != nullptr; }

  // The quick way. False if something has to be packed.
  bool find(Arguments arguments, Loan& loan);
  // Packs what is missing or has changed. False if that would not pay, or would not fit.
  bool refresh(Arguments arguments, const TorchThreads& threads, Loan& loan);
  // After that, the arguments that had better be plain inputs.
  const std::vector<size_t>& unpackable() const { return unpackable_; }

 private:
  struct InPlace {
    size_t weight, argument;
  };
  struct Packed {
    size_t weight;
    std::vector<size_t> arguments;
    std::string recipe;
    uint64_t bytes;
    // By a hash of the sources' addresses, for one graph may serve many modules in turn.
    std::unordered_map<uint64_t, std::shared_ptr<Packing>> known;
    size_t most_known = 1;
    size_t wasted = 0;  // packings in a row that were discarded before they had paid

    uint64_t key(Arguments given) const;
    bool keeps_being_wasted();
  };
  using Parameters = std::vector<std::shared_ptr<Parameter>>;  // by argument

  const schema::Weight& weight(size_t number) const;
  void check_types(Arguments arguments) const;
  Parameters refresh_parameters(Arguments arguments, const TorchThreads& threads) const;
  bool adopt(Packed& packed, Arguments arguments, const Parameters& parameters) const;
  bool is_worth_packing(std::span<Packed* const> missing);
  void displace_other_forms(Parameter& parameter) const;
  void pack(std::span<Packed* const> missing, Arguments arguments, const Parameters& parameters,
            const TorchThreads& threads) const;

  const runtime::Module& module_;
  bool is_frozen_;
  std::vector<const schema::Weight*> types_;  // by argument; null for an input
  std::vector<InPlace> in_place_;
  std::vector<Packed> packed_;
  std::vector<size_t> unpackable_;
};

// The bytes that may be packed now, without making memory short.
uint64_t room_for_packing();

}  // namespace tenon::python
