#include "pjrt/protos.h"

#include <algorithm>
#include <numeric>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

#include "import/stablehlo/entry/mesh.h"

namespace tenon::pjrt {
namespace {

// Field numbers, by message.
constexpr int kBuildOptions = 3;
constexpr int kDeviceAssignment = 9;
constexpr int kPartitions = 3, kReplicaDevices = 1;
constexpr int kShardingType = 1, kTileCounts = 3, kTileDevices = 4, kLastCountIsOfCopies = 6;

constexpr int kTiled = 3;

protozero::pbf_reader read(std::string_view message) { return {message.data(), message.size()}; }

std::string_view field(std::string_view message, int number) {
  protozero::pbf_reader reader = read(message);
  if (!reader.next(number, protozero::pbf_wire_type::length_delimited)) return {};
  const protozero::data_view bytes = reader.get_view();
  return {bytes.data(), bytes.size()};
}

}  // namespace

std::string find_assignment(std::string_view compile_options) {
  return std::string(field(field(compile_options, kBuildOptions), kDeviceAssignment));
}

std::vector<int64_t> assigned_devices(std::string_view assignment) {
  std::vector<std::vector<int64_t>> by_replica;
  for (protozero::pbf_reader partitions = read(assignment); partitions.next(kPartitions);) {
    protozero::pbf_reader partition = partitions.get_message();
    if (!partition.next(kReplicaDevices, protozero::pbf_wire_type::length_delimited)) continue;
    size_t replica = 0;
    for (const int64_t id : partition.get_packed_int64()) {
      if (replica == by_replica.size()) by_replica.emplace_back();
      by_replica[replica++].push_back(id);
    }
  }
  std::vector<int64_t> ids;
  for (const std::vector<int64_t>& row : by_replica) ids.insert(ids.end(), row.begin(), row.end());
  return ids;
}

std::string encode_sharding(const std::optional<graph::Sharding>& sharding) {
  if (!sharding) return {};  // every field at its default means replicated
  std::vector<int64_t> ranks(sharding->shard_of_rank.size());
  std::iota(ranks.begin(), ranks.end(), 0);
  std::ranges::sort(ranks, {},
                    [&](int64_t rank) { return std::pair(sharding->shard_of_rank[rank], rank); });
  std::vector<int64_t> counts = sharding->counts;
  const int64_t copies = std::ssize(ranks) / stablehlo::shard_count(*sharding);
  if (copies > 1) counts.push_back(copies);

  std::string bytes;
  protozero::pbf_writer writer(bytes);
  writer.add_enum(kShardingType, kTiled);
  writer.add_packed_int64(kTileCounts, counts.begin(), counts.end());
  writer.add_packed_int64(kTileDevices, ranks.begin(), ranks.end());
  writer.add_bool(kLastCountIsOfCopies, copies > 1);
  return bytes;
}

}  // namespace tenon::pjrt
