#include "masks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <span>
#include <utility>

#include "support/diagnostics.h"

namespace tenon::python {
namespace {

namespace nb = nanobind;

// The Mersenne Twister, MT19937. Unlike std::mt19937, it shows a block of its words at once, so
// that the loops over them become vector code.
class Twister {
 public:
  static constexpr size_t kWords = 624;

  // How `torch.get_rng_state()` starts.
  struct Saved {
    uint64_t seed;
    int32_t left;  // one more than the words that are unused
    int32_t is_seeded;
    uint64_t next;
    std::array<uint64_t, kWords> words;
  };

  explicit Twister(const Saved& saved)
      : next_(kWords + 1 - std::clamp<size_t>(saved.left, 1, kWords + 1)) {
    std::ranges::copy(saved.words, words_.begin());
  }

  void save(Saved& saved) const {
    std::ranges::copy(words_, saved.words.begin());
    saved.left = static_cast<int32_t>(kWords + 1 - next_);
    saved.next = next_;
  }

  // At least one word, and at most `most`. They are not yet tempered.
  std::span<const uint32_t> take(size_t most) {
    if (next_ == kWords) twist();
    const size_t count = std::min(most, kWords - next_);
    return std::span(words_).subspan(std::exchange(next_, next_ + count), count);
  }

  static uint32_t temper(uint32_t x) {
    x ^= x >> 11;
    x ^= (x << 7) & 0x9d2c5680;
    x ^= (x << 15) & 0xefc60000;
    return x ^ (x >> 18);
  }

 private:
  void twist() {
    constexpr size_t kAhead = 397, kBehind = kWords - kAhead;
    const auto mix = [](uint32_t a, uint32_t b) {
      return ((a & 0x80000000) | (b & 0x7fffffff)) >> 1 ^ (-(b & 1) & 0x9908b0df);
    };
    std::array<uint32_t, kWords>& w = words_;
    for (size_t i = 0; i < kBehind; ++i) w[i] = w[i + kAhead] ^ mix(w[i], w[i + 1]);
    for (size_t i = kBehind; i < kWords - 1; ++i) w[i] = w[i - kBehind] ^ mix(w[i], w[i + 1]);
    w[kWords - 1] = w[kAhead - 1] ^ mix(w[kWords - 1], w[0]);
    next_ = 0;
  }

  std::array<uint32_t, kWords> words_;
  size_t next_;
};

// Two words make a fraction of 53 bits, and an element is set if that is below the probability.
void draw(Twister& twister, double probability, std::span<uint8_t> mask) {
  constexpr uint32_t kUpperBits = (1 << 21) - 1;
  const auto bound = static_cast<uint64_t>(std::ceil(std::ldexp(probability, 53)));
  const auto upper_bound = static_cast<int32_t>(bound >> 32);
  const auto upper = [](uint32_t word) {
    return static_cast<int32_t>(Twister::temper(word) & kUpperBits);
  };
  const auto is_set = [&](uint32_t first, uint32_t second) {
    return (static_cast<uint64_t>(upper(first)) << 32 | Twister::temper(second)) < bound;
  };
  while (!mask.empty()) {
    const std::span<const uint32_t> words = twister.take(2 * mask.size());
    const size_t pairs = words.size() / 2;
    uint8_t* __restrict const set = mask.data();
    // The second word only breaks a tie, which comes once in two million.
    int ties = 0;
    for (size_t i = 0; i < pairs; ++i) {
      set[i] = upper(words[2 * i]) < upper_bound;
      ties |= upper(words[2 * i]) == upper_bound;
    }
    for (size_t i = 0; ties != 0 && i < pairs; ++i) set[i] = is_set(words[2 * i], words[2 * i + 1]);
    if (words.size() % 2 != 0) {
      const uint32_t first = words.back();
      set[pairs] = is_set(first, twister.take(1)[0]);
    }
    mask = mask.subspan((words.size() + 1) / 2);
  }
}

// Of a dense tensor of bytes or Bools.
std::span<uint8_t> bytes_of(nb::handle tensor) {
  return {std::bit_cast<uint8_t*>(nb::cast<uintptr_t>(tensor.attr("data_ptr")())),
          nb::cast<size_t>(tensor.attr("numel")())};
}

// No Python code runs in here, so no other thread gets the GIL. One that was already within an op
// may still draw, and then this starts again.
void draw_from(nb::handle generator, double probability, nb::handle mask) {
  for (;;) {
    const nb::object before = generator.attr("get_state")();
    Twister::Saved saved;
    if (bytes_of(before).size() < sizeof saved) fail({}, "the generator's state is too short");
    std::memcpy(&saved, bytes_of(before).data(), sizeof saved);
    Twister twister(saved);
    draw(twister, probability, bytes_of(mask));
    twister.save(saved);
    const nb::object state = generator.attr("get_state")();
    if (!std::ranges::equal(bytes_of(before), bytes_of(state))) continue;
    std::memcpy(bytes_of(state).data(), &saved, sizeof saved);
    generator.attr("set_state")(state);
    return;
  }
}

}  // namespace

void define_masks(nb::module_& module) { module.def("draw_mask", draw_from); }

}  // namespace tenon::python
