#include "runtime/weights/resident_weights.h"

#include <algorithm>

#include "runtime/base/byte_count.h"
#include "runtime/weights/weight_stream.h"

namespace tenon::runtime {
namespace {

using schema::Weight;

// The tensor that code could read just where it lies, if there is one.
const WeightSource* find_usable(const Weight& weight, const WeightSet& set) {
  const Storage storage = storage_of(weight);
  const WeightSource* source = set.find_packed(weight.name()->c_str());
  if (source == nullptr) {
    // The caller may free an array after the load.
    if (storage.has_panels() || weight.sources() != nullptr || weight.whole_shape() != nullptr)
      return nullptr;
    source = set.find(weight.name()->c_str());
    if (!source->file.exists()) return nullptr;
  } else if (from_plain_panels(weight, source->storage)) {
    return nullptr;
  }
  if (source->is_lent) return nullptr;
  const uint64_t position = source->file_offset + reinterpret_cast<uintptr_t>(source->array);
  return position % storage.alignment() == 0 ? source : nullptr;
}

// Calls touch few of its rows.
bool is_large_table(const Weight& weight, const WeightSet& set) {
  constexpr uint64_t kLeastBytes = 32 << 20;
  const Storage storage = storage_of(weight);
  const WeightSource* source = set.find(weight.name()->c_str());
  return weight.is_table() && !storage.has_panels() && storage.bytes() >= kLeastBytes &&
         source != nullptr && source->file.exists();
}

// Touching one byte makes resident all that was written with it.
Status write_in_pieces(NewFile& file, uint64_t offset, std::span<const std::byte> bytes) {
  constexpr size_t kPiece = 64 << 10;
  for (size_t done = 0; done < bytes.size(); done += kPiece) {
    TENON_TRY(
        file.write(offset + done, bytes.subspan(done, std::min(kPiece, bytes.size() - done))));
  }
  return {};
}

}  // namespace

ResidentWeights::~ResidentWeights() {
  for (WeightStore* store : held_.items()) {
    if (--store->holders == 0) destroy(store);
  }
}

Status ResidentWeights::hold(WeightStore* store) {
  if (std::ranges::count(held_.items(), store) > 0) return {};
  TENON_TRY(held_.append(store));
  ++store->holders;
  return {};
}

Status ResidentWeights::check_files() const {
  for (const WeightStore* store : held_.items()) TENON_TRY(store->files.check());
  return {};
}

WeightSource ResidentWeights::lend(size_t weight) const {
  return {.bytes = bytes_[weight],
          .array = addresses_[weight],
          .is_lent = true,
          .store = stores_[weight]};
}

Status ResidentWeights::borrow(const schema::Module& module, const WeightSet& set) {
  for (size_t i = 0; i < homes_.size(); ++i) {
    const schema::Weight& weight = *module.weights()->Get(i);
    const WeightSource* source = set.find_packed(weight.name()->c_str());
    if (weight.data() != nullptr || source == nullptr || source->store == nullptr) continue;
    TENON_TRY(hold(stores_[i] = source->store));
    homes_[i] = Borrowed;
    addresses_[i] = source->array;
  }
  return {};
}

uint64_t ResidentWeights::bytes_at(Home home) const {
  uint64_t total = 0;
  for (size_t i = 0; i < homes_.size(); ++i) {
    if (homes_[i] == home) total = add_bytes(total, round_up(bytes_[i], Slab::kAlignment));
  }
  return total;
}

// A plain file is copied where that fits, since the copy gets huge pages.
Status ResidentWeights::choose_homes(const schema::Module& module, const WeightSet& set,
                                     const Options& options) {
  const auto& weights = *module.weights();
  for (size_t i = 0; i < weights.size(); ++i)
    homes_[i] = set.is_lent() && weights[i]->data() == nullptr ? Lent : InMemory;
  are_lent_ = std::ranges::count(homes_, Lent) > 0;
  TENON_TRY(borrow(module, set));
  if (options.fence != Fence::None) return {};
  for (size_t i = 0; i < weights.size(); ++i) {
    if (weights[i]->data() != nullptr) homes_[i] = InModule;
  }
  const auto leave_in_files = [&](bool only_packed) {
    for (size_t i = 0; i < weights.size(); ++i) {
      const WeightSource* source = homes_[i] == InMemory ? find_usable(*weights[i], set) : nullptr;
      if (source == nullptr || (only_packed && source->storage == nullptr)) continue;
      TENON_TRY(own_->files.share(*source, addresses_[i]));
      if (addresses_[i] == nullptr) continue;
      homes_[i] = InFile;
      if (source->file.exists()) stores_[i] = own_;
    }
    return Status();
  };
  TENON_TRY(leave_in_files(true));
  if (bytes_at(InMemory) > options.room) TENON_TRY(leave_in_files(false));
  if (bytes_at(InMemory) > options.room) std::ranges::replace(homes_, InMemory, Spilled);
  return {};
}

// Large tables go there too, if they can, so that only the rows in use take memory.
Status ResidentWeights::open_spill(const schema::Module& module, const WeightSet& set,
                                   const Options& options, NewFile& spill) {
  const bool is_needed = bytes_at(Spilled) > 0;
  for (size_t i = 0; i < homes_.size() && options.fence == Fence::None; ++i) {
    if (homes_[i] == InMemory && is_large_table(*module.weights()->Get(i), set))
      homes_[i] = Spilled;
  }
  if (bytes_at(Spilled) == 0) return {};
  const auto open = [&] {
    TENON_TRY(spill.create_temporary());
    TENON_TRY(spill.reserve(bytes_at(Spilled)));
    return own_->spilled.map_file(spill.file(), 0, spill.file().size);
  };
  Status status = open();
  if (is_needed)
    return std::move(status).about(
        "the weights do not fit in memory, so they need a temporary file");
  if (status.failed()) std::ranges::replace(homes_, Spilled, InMemory);
  return {};
}

Status ResidentWeights::load(const ModuleFile& file, const WeightSet& set, const Options& options) {
  const auto& weights = *file.description().weights();
  TENON_TRY(create(own_));
  if (Status status = hold(own_); status.failed()) {
    destroy(own_);
    return status;
  }
  TENON_TRY(heap_.allocate(weights.size(), stores_));
  TENON_TRY(heap_.allocate(weights.size(), homes_));
  TENON_TRY(heap_.allocate(weights.size(), bytes_));
  TENON_TRY(heap_.allocate(weights.size(), addresses_));
  for (size_t i = 0; i < weights.size(); ++i) bytes_[i] = storage_of(*weights[i]).bytes();
  TENON_TRY(choose_homes(file.description(), set, options));
  TENON_TRY(fill(file, set, options));

  const uint64_t total =
      add_bytes(bytes_at(InMemory), add_bytes(bytes_at(InFile), bytes_at(Spilled)));
  if (total <= options.room || options.fence != Fence::None) return {};
  Text warning(
      "the weights take {}, and there is memory for {}, so calls will be slow: they read the "
      "weights from {}",
      Bytes{total}, Bytes{options.room},
      bytes_at(Spilled) > 0 ? "a temporary file" : "their files");
  if (bytes_at(Spilled) > 0 && set.packed().empty())
    warning << ", which `tenon pack` would write once and for all";
  return heap_.copy(warning.view(), warning_);
}

Status ResidentWeights::offer_to(WeightSet& set, const schema::Module& module) const {
  for (size_t i = 0; i < addresses_.size(); ++i) {
    const Weight& weight = *module.weights()->Get(i);
    if (weight.data() == nullptr)
      TENON_TRY(set.add_packed(weight.name()->c_str(), {addresses_[i], bytes_[i]}));
  }
  return {};
}

Status ResidentWeights::fill(const ModuleFile& file, const WeightSet& set, const Options& options) {
  const auto& weights = *file.description().weights();
  NewFile spill;
  TENON_TRY(open_spill(file.description(), set, options, spill));
  std::span<uint64_t> slot_bytes;
  TENON_TRY(heap_.allocate(weights.size(), slot_bytes));
  uint64_t streamed = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    if (homes_[i] == InMemory) slot_bytes[i] = bytes_[i];
    if (homes_[i] >= InMemory && weights[i]->data() == nullptr)
      streamed = add_bytes(streamed, bytes_[i]);
  }
  TENON_TRY(own_->slab.assign(slot_bytes, options.fence).about("loading the weights"));

  WeightStream stream(file.description(), set, options.team, options.progress, streamed,
                      options.rank);
  uint64_t spilled = 0;
  for (size_t i = 0; i < weights.size(); ++i) {
    const Weight& weight = *weights[i];
    std::byte* slot = own_->slab.place(i, slot_bytes[i]);
    if (homes_[i] == InFile || homes_[i] == Lent || homes_[i] == Borrowed) continue;
    if (homes_[i] != InModule) stores_[i] = own_;
    addresses_[i] = slot;
    if (homes_[i] == InModule) {
      addresses_[i] = file.data(*weight.data()).data();
    } else if (homes_[i] == Spilled) {
      spilled = round_up(spilled, Slab::kAlignment);
      addresses_[i] = own_->spilled.data() + spilled;
      TENON_TRY(stream.write(weight, [&](std::span<const std::byte> bytes) {
        return write_in_pieces(spill, std::exchange(spilled, spilled + bytes.size()), bytes);
      }));
    } else if (weight.data() != nullptr) {
      std::ranges::copy(file.data(*weight.data()), slot);
    } else {
      TENON_TRY(stream.write(weight, slot));
    }
  }
  return own_->slab.make_read_only();
}

}  // namespace tenon::runtime
