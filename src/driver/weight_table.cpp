#include "driver/weight_table.h"

#include <xxhash.h>

#include <algorithm>

namespace tenon {
namespace {

schema::WeightT describe(const std::string& name, const graph::Type& type) {
  const runtime::Storage storage = storage_of(type);
  schema::WeightT weight;
  weight.name = name;
  weight.dtype = to_string(type.element);
  weight.shape = *static_shape(type.shape);
  weight.layout = storage.layout;
  if (storage.has_panels()) {
    weight.batch = static_cast<int64_t>(storage.batch);
    weight.rows = static_cast<int64_t>(storage.rows);
    weight.columns = static_cast<int64_t>(storage.columns);
    weight.quantized_bits = static_cast<int8_t>(storage.quantized_bits);
    weight.interleave = static_cast<uint8_t>(storage.interleave);
  }
  return weight;
}

}  // namespace

uint32_t WeightTable::Numbering::number(uint32_t id) {
  const auto [known, is_new] = numbers.try_emplace(id, ids.size());
  if (is_new) ids.push_back(id);
  return known->second;
}

WeightTable::Written WeightTable::write(flatbuffers::FlatBufferBuilder& b, DataSection& data) && {
  std::vector<flatbuffers::Offset<schema::Weight>> weights;
  for (const uint32_t id : used_.ids) {
    const graph::WeightInfo& info = module_.weights[id];
    schema::WeightT weight = describe(info.name, info.type);
    weight.is_table = info.is_table;
    if (info.sharding) {
      std::ranges::transform(weight.shape, info.sharding->counts,
                             std::back_inserter(weight.whole_shape), std::multiplies());
      weight.shard_of_rank.assign(info.sharding->shard_of_rank.begin(),
                                  info.sharding->shard_of_rank.end());
    }
    if (info.data)
      weight.data = std::make_unique<schema::DataRange>(data.add(*info.data, info.type));
    if (info.derivation) {
      weight.preparation = preparer_.add(info);
      const std::string& recipe = info.derivation->fingerprint;
      weight.recipe = XXH3_64bits(recipe.data(), recipe.size());
      for (const graph::WeightId source : info.derivation->sources)
        weight.sources.push_back(sources_.number(static_cast<uint32_t>(source)));
    }
    weights.push_back(schema::Weight::Pack(b, &weight));
  }
  Written written = {b.CreateVector(weights)};
  if (sources_.ids.empty()) return written;

  weights.clear();
  for (const uint32_t id : sources_.ids) {
    const graph::WeightInfo& info = module_.weights[id];
    schema::WeightT source = describe(info.name, {info.type.element, info.type.shape});
    source.is_resident = used_.numbers.contains(id);
    weights.push_back(schema::Weight::Pack(b, &source));
  }
  written.sources = b.CreateVector(weights);
  const std::string preparer = std::move(preparer_).compile();
  written.preparer =
      b.CreateVector(reinterpret_cast<const uint8_t*>(preparer.data()), preparer.size());
  return written;
}

}  // namespace tenon
