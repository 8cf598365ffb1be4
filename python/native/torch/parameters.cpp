#include "parameters.h"

#include <map>

namespace tenon::python {
namespace {

namespace nb = nanobind;

// By address and size.
auto& all_parameters() {
  static auto& all = *new std::map<std::pair<const std::byte*, size_t>, Parameter*>;
  return all;
}

}  // namespace

void Packing::discard() {
  bytes.reset();
  sources.clear();
}

std::shared_ptr<Parameter> Parameter::of(nb::handle tensor, Bytes bytes) {
  auto& all = all_parameters();
  const std::pair key(bytes.data(), bytes.size());
  if (const auto known = all.find(key); known != all.end())
    return known->second->shared_from_this();

  auto made = std::make_shared<Parameter>(bytes);
  const nb::object storage = tensor.attr("untyped_storage")();
  made->storage_ = storage.ptr();
  made->storage_data_ = nb::cast<uintptr_t>(storage.attr("data_ptr")());
  made->storage_reference_ =
      nb::weakref(storage, nb::cpp_function([weak = made->weak_from_this()](nb::handle) {
                    if (const auto parameter = weak.lock()) parameter->forget();
                  }));

  // A storage that is resized or put in shared memory lives on, at another address.
  std::vector<std::shared_ptr<Parameter>> moved;
  for (const auto& [place, other] : all) {
    if (other->storage_ == made->storage_ && other->storage_data_ != made->storage_data_)
      moved.push_back(other->shared_from_this());
  }
  for (const auto& other : moved) other->forget();
  return all.try_emplace(key, made.get()).first->second->shared_from_this();
}

bool Parameter::is_packed(Bytes bytes) {
  const auto known = all_parameters().find({bytes.data(), bytes.size()});
  return known != all_parameters().end() && !known->second->packings().empty();
}

Parameter::~Parameter() { forget(); }

void Parameter::forget() {
  const auto entry = all_parameters().find({bytes_.data(), bytes_.size()});
  if (entry != all_parameters().end() && entry->second == this) all_parameters().erase(entry);
  discard_packings();
}

void Parameter::refresh(MemoryMap& map, const runtime::Team& team) {
  if (watch_ && are_surely_unchanged({watch_}, team)) return;
  auto renewed = std::make_shared<const WriteWatch>(bytes_, watch_.get(), map, team);
  if (watch_ && !renewed->began_with_contents_of(*watch_)) discard_packings();
  watch_ = std::move(renewed);
}

std::vector<std::shared_ptr<Packing>> Parameter::packings() {
  std::vector<std::shared_ptr<Packing>> live;
  for (const std::weak_ptr<Packing>& each : packings_) {
    if (auto packing = each.lock(); packing && packing->bytes) live.push_back(std::move(packing));
  }
  packings_.assign(live.begin(), live.end());
  return live;
}

void Parameter::discard_packings() {
  for (const std::shared_ptr<Packing>& packing : packings()) packing->discard();
}

}  // namespace tenon::python
