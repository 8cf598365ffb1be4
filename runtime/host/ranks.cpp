#include "runtime/host/ranks.h"

#include <algorithm>
#include <array>

#include "runtime/abi/abi.h"
#include "runtime/host/dlpack.h"

namespace tenon::runtime {
namespace {

uint64_t combine(uint64_t a, uint64_t b) {
  const std::array both = {a, b};
  return checksum(std::as_bytes(std::span(both)));
}

uint64_t combine(uint64_t a, const flatbuffers::String* text) {
  return combine(a, checksum(std::as_bytes(std::span(text->c_str(), text->size()))));
}

uint64_t hash_interface(const schema::Variant& variant) {
  uint64_t hash = 0;
  for (const schema::Function* function : *variant.functions()) {
    hash = combine(hash, function->name());
    for (const schema::Port* port : *function->inputs()) hash = combine(hash, port->dtype());
    for (const schema::Port* port : *function->results()) hash = combine(hash, port->dtype());
  }
  return hash;
}

// Only the start of each, since a rank reads no more than its shard of the rest.
uint64_t sample_weights(const WeightSet& weights) {
  uint64_t hash = 0;
  for (const WeightSource& source : weights.sources()) {
    std::array<std::byte, 4096> buffer;
    const auto start = std::span(buffer).first(std::min<uint64_t>(source.bytes, buffer.size()));
    if (!source.read(0, start).failed()) hash = combine(hash, checksum(start));
  }
  return hash;
}

Status tell_library(const char* name, std::span<const tenon_value> hashes, tenon_value& answer) {
  return Status::adopt(tenon_call_function(name, hashes.data(), hashes.size(), &answer));
}

tenon_value value_of(uint64_t hash) { return {.kind = TENON_UNSIGNED, .unsigned_integer = hash}; }

}  // namespace

Status find_own_rank(uint32_t count, int& rank) {
  uint32_t found = 0;
  tenon_dl_tensor scalar;
  TENON_TRY(to_dlpack({.dtype = "ui32", .data = &found}, scalar));
  const tenon_value arguments[] = {{.kind = TENON_RESULT_TENSOR, .tensor = &scalar},
                                   {.kind = TENON_INTEGER, .integer = count}};
  tenon_value ignored;
  TENON_TRY(Status::adopt(tenon_call_function(abi::kRankFunction, arguments, 2, &ignored)));
  rank = static_cast<int>(found);
  return found < count ? Status() : error(TENON_CALLEE_FAILED, "there is no rank {}", found);
}

void RankIdentity::establish(const ModuleFile& file, const schema::Variant& variant,
                             const WeightSet& weights) {
  const uint64_t program = hash_interface(variant);
  tenon_value earlier_loads;
  if (tell_library(abi::kLoadFunction, std::array{value_of(program)}, earlier_loads).failed())
    return;
  load_ = combine(program, earlier_loads.unsigned_integer) | 1;
  contents_ = combine(file.header().description_hash, file.header().data_hash);
  // Weights may differ beyond the sample, so then the order of loading counts too.
  if (!weights.sources().empty())
    contents_ = combine(combine(contents_, load_), sample_weights(weights));
}

Status RankIdentity::run_matched(size_t function, uint64_t inputs_hash,
                                 FunctionRef<Status()> call) const {
  const std::array hashes = {value_of(combine(load_, function)),
                             value_of(combine(combine(contents_, function), inputs_hash))};
  tenon_value ignored;
  TENON_TRY(tell_library(abi::kBeginFunction, hashes, ignored));
  Status status = call();
  TENON_TRY(tell_library(abi::kEndFunction, {}, ignored));
  return status;
}

}  // namespace tenon::runtime
