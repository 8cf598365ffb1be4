#include "codegen/hls/design.h"

#include <algorithm>
#include <sstream>

#include "codegen/identifier.h"
#include "kernel/emit/signature.h"

namespace tenon::kernel::hls {
namespace {

// Along an axis this short, a buffer's elements are all wanted in one cycle.
constexpr int64_t kLongestRegisterAxis = 16;

// Keywords, the macros and functions of the headers that are included, and our own helpers.
bool is_reserved(const std::string& name) {
  static const auto kWords = [] {
    std::istringstream words(
        "alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t "
        "char16_t "
        "char32_t class compl concept const const_cast consteval constexpr constinit continue "
        "co_await "
        "co_return co_yield decltype default delete do double dynamic_cast else enum explicit "
        "export "
        "extern false float for friend goto if inline int long mutable namespace new noexcept not "
        "not_eq "
        "nullptr operator or or_eq private protected public register reinterpret_cast requires "
        "return "
        "short signed sizeof static static_assert static_cast struct switch template this "
        "thread_local "
        "throw true try typedef typeid typename union unsigned using virtual void volatile wchar_t "
        "while "
        "xor xor_eq main std hls half assert errno stdin stdout stderr linux unix EOF NULL NAN "
        "INFINITY "
        "INLINE HUGE_VAL BUFSIZ EDOM ERANGE floor_div floor_mod index_min index_max bit_cast "
        "float_min "
        "float_max float_to_int count_ones bit_length from_bits shift_left shift_right bench");
    return std::set<std::string>(std::istream_iterator<std::string>(words), {});
  }();
  return kWords.contains(name) || name.starts_with("ap_") || name.starts_with("AP_") ||
         name.starts_with("M_");
}

}  // namespace

Design::Design(const Plan& plan, const HlsOptions& options)
    : plan(plan), options(options), nest(make_nest(plan)) {
  const Substitution sizes = fix_sizes(plan, options.sizes);
  for (const ArrayRef& input : input_arrays(plan)) inputs.push_back(Allocate::whole(input));
  for (const Definition& table : plan.tables) tables.push_back(Allocate::whole(table.results[0]));
  for (const uint64_t output : plan.outputs)
    outputs.push_back(Allocate::whole(plan.arrays.at(output)));
  for (auto* memories : {&inputs, &tables, &outputs, &nest.temporaries}) {
    for (Allocate& memory : *memories) {
      memory.extents = substitute(memory.extents, sizes);
      if (element_count(memory.extents) == 0)
        fail({}, "{} is empty, and C++ has no such array", memory.array->name);
    }
  }
  for (Phase& phase : nest.phases) substitute(phase.body, sizes);
  top = claim(options.name, global_names);
  for (auto& [id, name] : nest.spelling.arrays) name = claim(name, global_names);
  nest.spelling.is_cpp = true;
}

std::string Design::claim(const std::string& wish, std::set<std::string>& taken) const {
  std::string base = codegen::to_identifier(wish);
  base.erase(
      std::unique(base.begin(), base.end(), [](char a, char b) { return a == '_' && b == '_'; }),
      base.end());
  if (base.empty() || std::isalpha(base[0]) == 0 || is_reserved(base))
    base.insert(0, base.starts_with('_') ? "t" : "t_");
  std::string name = base;
  for (int n = 2; global_names.contains(name) || !taken.insert(name).second; ++n) {
    name = fmt::format("{}{}{}", base, base.ends_with('_') ? "" : "_", n);
  }
  return name;
}

std::vector<Partitioning> Design::partitions(const Allocate& memory) const {
  const std::vector<int64_t> sizes = sizes_of(memory);
  const auto is_its_reuse_buffer = [&](const StagePlan& stage) {
    return stage.is_reuse_buffer && stage.writes(memory.array->id);
  };
  const auto given = plan.partitions.find(memory.array->id);
  const bool is_small =
      memory.fits_registers || std::ranges::any_of(plan.stages, is_its_reuse_buffer);
  std::vector<Partitioning> all;
  for (int dimension = 1; dimension <= std::ssize(sizes); ++dimension) {
    if (given == plan.partitions.end()) {
      if (is_small && sizes[dimension - 1] <= kLongestRegisterAxis)
        all.push_back({Partition::Complete, dimension});
      continue;
    }
    for (const Partitioning& each : given->second) {
      if (each.dimension > std::ssize(sizes))
        fail({}, "{} no longer has the dimension {} that is partitioned", name(*memory.array),
             each.dimension);
      if (each.dimension == 0 || each.dimension == dimension)
        all.push_back({each.kind, dimension, each.factor});
    }
  }
  return all;
}

std::vector<int64_t> sizes_of(const Allocate& memory) {
  std::vector<int64_t> sizes = static_shape(memory.stored_shape()).value();
  for (int64_t& size : sizes) size = std::max<int64_t>(size, 1);
  return sizes;
}

std::string cpp_type(const Type& type) {
  if (type.is_bool()) return "bool";
  if (type.is_float() && type.bits == 16)
    fail({}, "HLS output has no {}; use Float(32), or fixed point", type);
  if (type.is_float()) return type.bits == 32 ? "float" : "double";
  return type.fraction > 0 ? ap_fixed_type(type)
                           : fmt::format("ap_{}int<{}>", type.is_signed() ? "" : "u", type.bits);
}

std::string ap_fixed_type(const Type& type) {
  constexpr std::array kRoundings = {"AP_TRN", "AP_RND", "AP_RND_CONV", "AP_TRN_ZERO"};
  const bool wraps = type.overflow == OverflowMode::Wrap;
  const std::string modes = fmt::format(", {}, {}", kRoundings[static_cast<size_t>(type.rounding)],
                                        wraps ? "AP_WRAP" : "AP_SAT");
  return fmt::format("ap_{}fixed<{}, {}{}>", type.is_signed() ? "" : "u", type.bits,
                     type.integer_bits(),
                     wraps && type.rounding == RoundingMode::Truncate ? "" : modes);
}

std::string declaration(const Allocate& memory, const Design& design) {
  const Array& array = *memory.array;
  if (design.is_stream(array))
    return fmt::format("hls::stream<{}> {}", cpp_type(array.type), design.name(array));
  std::string text = cpp_type(array.type) + " " + design.name(array);
  for (const int64_t size : sizes_of(memory)) text += fmt::format("[{}]", size);
  return text;
}

}  // namespace tenon::kernel::hls
