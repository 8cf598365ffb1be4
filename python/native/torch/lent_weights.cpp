#include "lent_weights.h"

#include <sys/mman.h>

#include <algorithm>

#include "embed/c_api.h"
#include "runtime/base/byte_count.h"
#include "runtime/os/machine.h"
#include "runtime/threads/thread_pool.h"
#include "runtime/weights/weight_stream.h"

namespace tenon::python {
namespace {

// Packing costs a call or two, and saves each call a tenth or so.
constexpr uint64_t kUsesThatRepayPacking = 16;
// For each module that the graph serves. One change, such as loading a checkpoint, is no habit.
constexpr size_t kMostWastedPackings = 2;
// A parameter this small may be packed in several ways at once.
constexpr size_t kNegligibleParameterBytes = 64 << 10;

// Weights that are packed together share a mapping, and so get huge pages however small they are.
class PackingMemory {
 public:
  static uint64_t room_for(uint64_t bytes) {
    return runtime::round_up(bytes, runtime::page_size());
  }

  explicit PackingMemory(uint64_t bytes) { check(mapping_->allocate(bytes).release()); }

  // Zeros, whose pages go back to the system with the last reference to them.
  std::shared_ptr<std::byte> take(uint64_t bytes) {
    const uint64_t room = room_for(bytes);
    return {mapping_->data() + std::exchange(used_, used_ + room),
            [room, kept = mapping_](std::byte* data) mutable {
              madvise(data, room, MADV_DONTNEED);
              kept.reset();
            }};
  }

 private:
  std::shared_ptr<runtime::Mapping> mapping_ = std::make_shared<runtime::Mapping>();
  uint64_t used_ = 0;
};

}  // namespace

uint64_t room_for_packing() { return runtime::available_memory() / 2; }

LentWeights::LentWeights(const runtime::Module& module, const std::vector<std::string>& names,
                         bool is_frozen)
    : module_(module), is_frozen_(is_frozen), types_(names.size()) {
  const auto argument_for = [&](const schema::Weight& source) {
    const size_t i = std::ranges::find(names, source.name()->str()) - names.begin();
    types_.at(i) = &source;
    return i;
  };
  const schema::Module& description = module.file().description();
  for (size_t number = 0; number < description.weights()->size(); ++number) {
    if (!module.weights().is_lent(number)) continue;
    const schema::Weight& stored = weight(number);
    const runtime::Storage storage = runtime::storage_of(stored);
    if (stored.sources() == nullptr && !storage.has_panels()) {
      in_place_.push_back({number, argument_for(stored)});
      continue;
    }
    std::vector<size_t> arguments;
    if (stored.sources() == nullptr) {
      arguments.push_back(argument_for(stored));
    } else {
      for (const uint32_t source : *stored.sources())
        arguments.push_back(argument_for(*description.sources()->Get(source)));
    }
    std::string recipe =
        fmt::format("{} by {:x}", runtime::describe_storage(stored).view(), stored.recipe());
    packed_.push_back({number, std::move(arguments), std::move(recipe), storage.bytes()});
  }
}

const schema::Weight& LentWeights::weight(size_t number) const {
  return *module_.file().description().weights()->Get(number);
}

// The runtime sees only their addresses.
void LentWeights::check_types(Arguments arguments) const {
  for (size_t i = 0; i < types_.size(); ++i) {
    if (!takes(i)) continue;
    const tenon_tensor& given = arguments[i].dense;
    const runtime::TensorType found = {given.dtype, {given.shape, given.rank}};
    const runtime::TensorType expected = runtime::type_of(*types_[i]);
    if (std::string_view(found.dtype) == expected.dtype &&
        std::ranges::equal(found.shape, expected.shape)) {
      continue;
    }
    check(runtime::error(TENON_INVALID_ARGUMENT, "the parameter {} is {}, expected {}",
                         types_[i]->name()->c_str(), found, expected)
              .release());
  }
}

uint64_t LentWeights::Packed::key(Arguments given) const {
  uint64_t hash = 0;
  for (const size_t i : arguments)
    hash = hash * 0x9e3779b97f4a7c15 + reinterpret_cast<uintptr_t>(given[i].dense.data);
  return hash;
}

bool LentWeights::find(Arguments arguments, Loan& loan) {
  if (in_place_.empty() && packed_.empty()) return true;
  check_types(arguments);
  loan = {std::vector<const std::byte*>(module_.file().description().weights()->size())};
  for (const auto [number, argument] : in_place_)
    loan.addresses[number] = arguments[argument].bytes().data();
  loan.packed.reserve(packed_.size());
  loan.unchecked.reserve(packed_.size());
  for (Packed& packed : packed_) {
    const auto known = packed.known.find(packed.key(arguments));
    if (known == packed.known.end() || !known->second->bytes) return false;
    Packing& packing = *known->second;
    for (size_t i = 0; i < packed.arguments.size(); ++i) {
      const Parameter& source = *packing.sources[i];
      if (source.bytes().data() != arguments[packed.arguments[i]].dense.data) return false;
      loan.unchecked.push_back(source.watch());
    }
    ++packing.uses;
    loan.addresses[packed.weight] = loan.packed.emplace_back(packing.bytes).get();
  }
  return true;
}

bool LentWeights::refresh(Arguments arguments, const TorchThreads& threads, Loan& loan) {
  const Parameters parameters = refresh_parameters(arguments, threads);
  // Python's code may run while it packs, and discard what was there.
  do {
    std::vector<Packed*> missing;
    for (Packed& packed : packed_) {
      if (!adopt(packed, arguments, parameters)) missing.push_back(&packed);
    }
    if (!is_worth_packing(missing)) return false;
    if (!missing.empty()) pack(missing, arguments, parameters, threads);
  } while (!find(arguments, loan));
  loan.unchecked.clear();
  return true;
}

LentWeights::Parameters LentWeights::refresh_parameters(Arguments arguments,
                                                        const TorchThreads& threads) const {
  Parameters parameters(arguments.size());
  for (const Packed& packed : packed_) {
    for (const size_t i : packed.arguments) {
      const TorchArgument& argument = arguments[i];
      const nb::object tensor =
          argument.copy ? argument.copy.to_python() : nb::borrow(argument.given);
      parameters[i] = Parameter::of(tensor, argument.bytes());
    }
  }
  MemoryMap map;
  threads.run(threads.count(), [&](const runtime::Team& team) {
    for (const std::shared_ptr<Parameter>& parameter : parameters) {
      if (parameter) parameter->refresh(map, team);
    }
  });
  return parameters;
}

// Whether any function has made that packing.
bool LentWeights::adopt(Packed& packed, Arguments arguments, const Parameters& parameters) const {
  const auto parameter = [&](size_t i) { return parameters[i]; };
  for (const std::shared_ptr<Packing>& packing : parameters[packed.arguments[0]]->packings()) {
    if (packing->recipe != packed.recipe ||
        !std::ranges::equal(packing->sources, packed.arguments, {}, {}, parameter)) {
      continue;
    }
    packing->is_frozen |= is_frozen_;
    packed.known[packed.key(arguments)] = packing;
    return true;
  }
  return false;
}

bool LentWeights::Packed::keeps_being_wasted() {
  most_known = std::max(most_known, known.size());
  std::erase_if(known, [&](const auto& entry) {
    if (entry.second->bytes) return false;
    wasted = entry.second->uses < kUsesThatRepayPacking ? wasted + 1 : 0;
    return true;
  });
  return wasted > kMostWastedPackings * most_known;
}

bool LentWeights::is_worth_packing(std::span<Packed* const> missing) {
  uint64_t bytes = 0;
  bool is_wasteful = false;
  for (Packed* packed : missing) {
    bytes += packed->bytes;
    is_wasteful |= packed->keeps_being_wasted();
  }
  if (is_frozen_ || missing.empty() || (!is_wasteful && bytes <= room_for_packing())) return true;
  unpackable_.clear();
  for (Packed* packed : missing) {
    unpackable_.insert(unpackable_.end(), packed->arguments.begin(), packed->arguments.end());
    packed->known.clear();
    packed->wasted = std::min(packed->wasted, kMostWastedPackings * packed->most_known);
  }
  return false;
}

// Graphs that want a parameter in different forms take it from each other, until one gives up.
void LentWeights::displace_other_forms(Parameter& parameter) const {
  if (is_frozen_ || parameter.bytes().size() <= kNegligibleParameterBytes) return;
  for (const std::shared_ptr<Packing>& other : parameter.packings()) {
    if (!other->is_frozen && std::ranges::count(packed_, other->recipe, &Packed::recipe) == 0)
      other->discard();
  }
}

void LentWeights::pack(std::span<Packed* const> missing, Arguments arguments,
                       const Parameters& parameters, const TorchThreads& threads) const {
  runtime::WeightSet sources;
  for (size_t i = 0; i < types_.size(); ++i) {
    if (takes(i))
      check(sources.add_array(types_[i]->name()->c_str(), arguments[i].dense).release());
  }
  uint64_t total = 0;
  for (const Packed* packed : missing) {
    total += PackingMemory::room_for(packed->bytes);
    for (const size_t i : packed->arguments) displace_other_forms(*parameters[i]);
  }
  PackingMemory memory(total);

  threads.run(threads.count(), [&](const runtime::Team& team) {
    const runtime::TeamMembership membership(team);
    runtime::WeightStream stream(module_.file().description(), sources, team, {}, total);
    for (Packed* packed : missing) {
      if (adopt(*packed, arguments, parameters)) continue;  // two ports may be given one tensor
      const std::shared_ptr<std::byte> bytes = memory.take(packed->bytes);
      check(stream.write(weight(packed->weight), bytes.get()).release());
      const auto packing =
          std::make_shared<Packing>(Packing{packed->recipe, {}, bytes, is_frozen_});
      for (const size_t i : packed->arguments)
        packing->sources.emplace_back(parameters[i])->add(packing);
      packed->known[packed->key(arguments)] = packing;
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
    }
  });
}

}  // namespace tenon::python
