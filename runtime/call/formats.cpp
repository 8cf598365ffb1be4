#include "runtime/call/formats.h"

#include <algorithm>
#include <cstring>
#include <optional>

#include "runtime/abi/integer_format.h"

namespace tenon::runtime {
namespace {

// The first integer of `words` words each, the lowest first, that needs more than `bits`.
template <typename Word>
std::optional<size_t> find_misfit(std::span<const std::byte> data, size_t words, size_t bits,
                                  bool is_signed) {
  constexpr size_t kWordBits = 8 * sizeof(Word);
  if (bits >= words * kWordBits) return std::nullopt;
  const size_t top = (bits - 1) / kWordBits;  // the last word with bits of the value
  const size_t sign_bit = (bits - 1) % kWordBits;
  const Word bias = is_signed ? Word{1} << sign_bit : 0;
  const Word unused = ~uint64_t{1} << sign_bit;
  const auto excess = [&](size_t element) {
    const auto word = [&](size_t k) {
      Word value;
      std::memcpy(&value, &data[(element * words + k) * sizeof value], sizeof value);
      return value;
    };
    Word found = (word(top) + bias) & unused;
    const Word extension = (word(top) & bias) != 0 ? ~Word{0} : 0;
    for (size_t k = top + 1; k < words; ++k) found |= word(k) ^ extension;
    return found;
  };
  const size_t count = data.size() / (words * sizeof(Word));
  Word any = 0;
  for (size_t i = 0; i < count; ++i) any |= excess(i);  // with no exit, so that it vectorizes
  if (any == 0) return std::nullopt;
  size_t first = 0;
  while (first + 1 < count && excess(first) == 0) ++first;
  return first;
}

}  // namespace

Status check_format(const Plan& plan, size_t input, const std::byte* data) {
  const tenon_port_info& port = plan.signature().inputs[input];
  const auto [is_signed, bits] = IntegerFormat(port.format);
  if (bits == 0) return {};

  const std::span bytes(data, plan.port_bytes()[input]);
  const size_t words =
      bits > 64 && port.rank > 0 ? std::max<int64_t>(port.shape[port.rank - 1], 1) : 1;
  const uint64_t width = plan.port_dtype(input).bytes();
  const std::optional<size_t> misfit =
      width == 1   ? find_misfit<uint8_t>(bytes, 1, bits, is_signed)
      : width == 2 ? find_misfit<uint16_t>(bytes, 1, bits, is_signed)
      : width == 4 ? find_misfit<uint32_t>(bytes, 1, bits, is_signed)
                   : find_misfit<uint64_t>(bytes, words, bits, is_signed);
  if (!misfit) return {};
  return error(TENON_INVALID_ARGUMENT, "element {} of {} of '{}' is outside the range of {}",
               *misfit, name_input(plan.signature(), input), plan.signature().name, port.format);
}

}  // namespace tenon::runtime
