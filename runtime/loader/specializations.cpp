#include "runtime/loader/specializations.h"

#include <algorithm>
#include <numeric>

#include "runtime/loader/validate.h"

namespace tenon::runtime {
namespace {

// This bounds what a context takes.
constexpr uint32_t kMaxSlots = 1 << 20;

std::span<const uint32_t> numbers_in(const flatbuffers::Vector<uint32_t>* list) {
  return list != nullptr ? std::span(list->data(), list->size()) : std::span<const uint32_t>();
}

// Before version 3, each stage read the results of all before it, and the next one followed.
Status chain_stages(std::span<Stage> stages, Heap& heap) {
  size_t count = stages.size();
  for (const Stage& stage : stages) count += stage.function->results()->size();
  std::span<uint32_t> numbers;
  TENON_TRY(heap.allocate(count, numbers));
  std::iota(numbers.begin(), numbers.end(), 0);
  for (size_t i = 0; i + 1 < stages.size(); ++i) {
    Stage& stage = stages[i];
    stage.writes = numbers.subspan(stage.reads.size(), stage.function->results()->size());
    stage.next = numbers.subspan(i + 1, 1);
    stages[i + 1].reads = numbers.first(stage.reads.size() + stage.writes.size());
  }
  return {};
}

bool is_condition(const schema::Port& port) {
  return std::string_view(port.dtype()->c_str()) == "i1" && port.shape()->size() == 0;
}

bool has_valid_exits(const Stage& stage, size_t stage_count) {
  const auto& results = *stage.function->results();
  if (!stage.function->is_stage()) return stage.writes.empty() && stage.next.empty();
  const bool branches = stage.next.size() == 2 && results.size() > 0 && is_condition(*results[0]);
  return stage.writes.size() == results.size() && (branches || stage.next.size() == 1) &&
         std::ranges::all_of(stage.next, [&](uint32_t next) { return next < stage_count; });
}

bool writes_a_slot_twice(const Stage& stage) {
  // Slots mostly rise, and then there is no need to compare each pair.
  uint32_t highest = 0;
  for (auto slot = stage.writes.begin(); slot != stage.writes.end(); ++slot) {
    if (*slot <= highest && std::find(stage.writes.begin(), slot, *slot) != slot) return true;
    highest = std::max(highest, *slot);
  }
  return false;
}

bool are_consistent(std::span<const Stage> stages, size_t input_count, Functions& functions) {
  for (const Stage& stage : stages) {
    if (stage.function->inputs()->size() != input_count + stage.reads.size() ||
        !has_valid_exits(stage, stages.size()) || writes_a_slot_twice(stage))
      return false;
    for (const std::span<const uint32_t> slots : {stage.reads, stage.writes}) {
      for (const uint32_t slot : slots) {
        if (slot >= kMaxSlots) return false;
        functions.slot_count = std::max<size_t>(functions.slot_count, slot + 1);
      }
    }
    for (size_t i = 0; i < stage.writes.size(); ++i) {
      const size_t rank = stage.function->results()->Get(i)->shape()->size();
      functions.slot_rank = std::max(functions.slot_rank, rank);
    }
  }
  return true;
}

bool have_like_ports(const Specialization& a, const Specialization& b) {
  return a.decides_sizes.size() == b.decides_sizes.size() &&
         a.stages.back().function->results()->size() == b.stages.back().function->results()->size();
}

void summarize(Specialization& specialization) {
  for (uint32_t i = 0; i < specialization.stages.size(); ++i) {
    const auto& [function, reads, writes, next] = specialization.stages[i];
    specialization.may_loop |=
        function->may_loop() || std::ranges::any_of(next, [&](uint32_t to) { return to <= i; });
    for (size_t k = 0; function->is_stage() && k < specialization.decides_sizes.size(); ++k)
      specialization.decides_sizes[k] |= !function->inputs()->Get(k)->is_unread();
  }
}

// `earlier` is the one that a call tries just before it, or null.
Status complete_specialization(Specialization& specialization, const Specialization* earlier,
                               Heap& heap, Functions& functions) {
  const schema::Function& first = *specialization.stages[0].function;
  TENON_TRY(heap.allocate(first.inputs()->size(), specialization.decides_sizes));
  if (!are_consistent(specialization.stages, first.inputs()->size(), functions) ||
      (earlier != nullptr && !have_like_ports(*earlier, specialization)))
    return damaged(Text("the stages of '{}' are inconsistent", first.name()->c_str()).view());
  if (earlier != nullptr)
    std::ranges::copy(earlier->decides_sizes, specialization.decides_sizes.begin());
  specialization.follows_stages =
      first.is_stage() || (earlier != nullptr && earlier->follows_stages);
  summarize(specialization);
  return {};
}

}  // namespace

Status find_specializations(const schema::Variant& variant, Heap& heap, Functions& functions) {
  const size_t count = variant.functions()->size();
  std::span<Stage> stages;
  std::span<Specialization> all;
  TENON_TRY(heap.allocate(count, stages));
  TENON_TRY(heap.allocate(count, all));
  TENON_TRY(heap.allocate(count, functions.specializations));
  size_t visible = 0;
  Specialization* made = all.data();
  for (size_t first = 0, last = 0; last < count; ++last) {
    const schema::Function* function = variant.functions()->Get(last);
    stages[last] = {function, numbers_in(function->reads()), numbers_in(function->writes()),
                    numbers_in(function->next())};
    if (function->is_stage()) continue;
    const std::span<Stage> own = stages.subspan(first, last + 1 - first);
    if (own.size() > 1 && own[0].function->next() == nullptr) TENON_TRY(chain_stages(own, heap));
    *made = {std::exchange(first, last + 1), last, own};
    const bool follows = visible > 0 && function->is_specialization();
    TENON_TRY(complete_specialization(*made, follows ? made - 1 : nullptr, heap, functions));
    auto& family = functions.specializations[follows ? visible - 1 : visible++];
    family = {made - family.size(), family.size() + 1};
    ++made;
  }
  functions.specializations = functions.specializations.first(visible);
  return {};
}

}  // namespace tenon::runtime
