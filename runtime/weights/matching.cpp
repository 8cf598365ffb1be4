#include "runtime/weights/matching.h"

#include <algorithm>

#include "runtime/loader/validate.h"
#include "runtime/weights/nearest_names.h"
#include "runtime/weights/rank_shard.h"

namespace tenon::runtime {
namespace {

using schema::Weight;

class Matcher {
 public:
  Matcher(const schema::Module& module, const WeightSet& set, std::string_view module_name)
      : module_(module), set_(set), module_name_(module_name) {}

  Status check() {
    TENON_TRY(heap_.allocate(set_.sources().size(), is_claimed_));
    TENON_TRY(
        for_each_supplied(module_, [&](const Weight& weight) { return check_supplied(weight); }));
    if (missing_count_ > 0) return report_missing();
    for (const Weight* weight : *module_.weights()) {
      if (weight->data() == nullptr) TENON_TRY(check_stored(*weight));
    }
    return {};
  }

 private:
  const WeightSource* find(const Weight& weight) const { return set_.find(weight.name()->c_str()); }

  Status check_supplied(const Weight& weight) {
    const WeightSource* source = find(weight);
    if (source == nullptr) {
      if (missing_count_++ == 0) first_missing_ = &weight;
      return {};
    }
    is_claimed_[source - set_.sources().data()] = true;
    if (fits(*source, weight)) return {};
    NearestNames fitting(source->info.name);
    for (const WeightSource& other : set_.sources()) {
      if (fits(other, weight)) fitting.consider(other.info.name);
    }
    return error(TENON_INVALID_ARGUMENT, "weight '{}'{}{} is {}, expected {}{}{}",
                 source->info.name, *source->info.file ? " in " : "", source->info.file,
                 source->type(), whole_type_of(weight), fitting.note(),
                 fitting.note().view().empty() ? "" : ", of those that have that type");
  }

  static bool fits(const WeightSource& source, const Weight& weight) {
    return std::string_view(source.info.dtype) == weight.dtype()->c_str() &&
           std::ranges::equal(source.type().shape, whole_type_of(weight).shape);
  }

  Status report_missing() const {
    const char* name = first_missing_->name()->c_str();
    Text message("the module needs weight '{}' of type {}", name, whole_type_of(*first_missing_));
    if (set_.origins().view().empty()) {
      message << ", and no weights were given";
    } else {
      message << ", which is not in " << set_.origins();
    }
    if (missing_count_ > 1) message << " (" << missing_count_ << " weights are missing)";
    NearestNames nearest(name);
    for (size_t i = 0; i < is_claimed_.size(); ++i)
      nearest.consider(set_.sources()[i].info.name, is_claimed_[i]);
    return {TENON_INVALID_ARGUMENT, (message << nearest.note()).view()};
  }

  // What it is made from is there, and has the right type.
  Status check_stored(const Weight& weight) const {
    const Text wanted = describe_storage(weight);
    if (const WeightSource* packed = set_.find_packed(weight.name()->c_str())) {
      if (weight.whole_shape() != nullptr) {
        return error(TENON_INVALID_ARGUMENT,
                     "{} is packed, and the shards of '{}' need the original files",
                     packed->origin(), packed->info.name);
      }
      const std::optional<Storage> plain = from_plain_panels(weight, packed->storage);
      if (!plain && wanted.view() != packed->storage) {
        return repack(*packed, Text("it has '{}' as {}, and this module reads {}",
                                    packed->info.name, packed->storage, wanted));
      }
      const uint64_t bytes =
          plain ? plain->batch * plain->rows * plain->columns : storage_of(weight).bytes();
      if (packed->bytes == bytes) return {};
      return error(TENON_INVALID_FILE, "{} is damaged: '{}' has {}, which does not fit {}",
                   packed->origin(), packed->info.name, counted(packed->bytes, "byte"), wanted);
    }
    const auto check_source = [&](const Weight& part) {
      const WeightSource* source = find(part);
      if (source == nullptr) return damaged("a weight has a source that it does not ask for");
      return source->info.is_packed ? repack(*source, Text("this module reads '{}' in another form",
                                                           source->info.name))
                                    : Status();
    };
    if (weight.sources() == nullptr) return check_source(weight);
    for (const uint32_t number : *weight.sources())
      TENON_TRY(check_source(*module_.sources()->Get(number)));
    return {};
  }

  Status repack(const WeightSource& source, const Text& reason) const {
    return error(TENON_INVALID_ARGUMENT,
                 "{} was packed for another module: {}\nnote: pack the original weights again: "
                 "tenon pack {} --params ORIGINAL -o {}",
                 source.origin(), reason, module_name_, source.origin());
  }

  const schema::Module& module_;
  const WeightSet& set_;
  std::string_view module_name_;
  Heap heap_;
  std::span<bool> is_claimed_;
  const Weight* first_missing_ = nullptr;
  size_t missing_count_ = 0;
};

}  // namespace

Status for_each_supplied(const schema::Module& module, FunctionRef<Status(const Weight&)> visit) {
  for (const Weight* weight : *module.weights()) {
    if (weight->data() == nullptr && weight->sources() == nullptr) TENON_TRY(visit(*weight));
  }
  if (module.sources() == nullptr) return {};
  for (const Weight* source : *module.sources()) {
    if (!source->is_resident()) TENON_TRY(visit(*source));
  }
  return {};
}

Status check_weights(const schema::Module& module, const WeightSet& set,
                     std::string_view module_name) {
  return Matcher(module, set, module_name).check();
}

}  // namespace tenon::runtime
