#include "codegen/llvm/metering.h"

#include <algorithm>

#include "support/facts.h"

namespace tenon::codegen {
namespace {

using namespace loops;

constexpr int64_t kWorkOfMathCall = 32;  // for each lane
constexpr int64_t kWorkOfLightTurn = 128;

struct Work {
  int64_t unmetered = 0;
  bool has_meter = false;

  void operator+=(const Work& other) {
    unmetered = std::min(unmetered + other.unmetered, kWorkBetweenPolls);
    has_meter |= other.has_meter;
  }
};

// Most blocked loops end at `min(size, begin + block)`.
int64_t most_turns(const Dim& begin, const Dim& end, const Facts& facts) {
  const Dim turns = end - begin;
  if (const int64_t most = facts.interval(turns).high; most != Interval::kNoHigh) return most;
  constexpr int64_t kLargestBlock = 1024;
  return facts.proves_at_most(turns, kLargestBlock) ? kLargestBlock : Interval::kNoHigh;
}

bool streams(const For& loop, const Block& body) {
  const auto moves = [&](const Dim& index) {
    const std::optional<Dim> stride = index.stride(loop.symbol);
    return stride && stride->constant().value_or(0) != 0;
  };
  return std::ranges::any_of(body, [&](const Instruction& each) {
    const Access* access = each.as<Load>()    ? &each.as<Load>()->access
                           : each.as<Store>() ? &each.as<Store>()->access
                                              : nullptr;
    return access != nullptr && std::ranges::any_of(access->index, moves);
  });
}

class Chooser {
 public:
  Chooser(const Program& program, const Partition& partition)
      : program_(program), partition_(partition) {}

  Meters run() && {
    for (const Function& function : program_.functions) {
      const Work tile = of_block(function, function.body);
      functions_.push_back(
          function.tiles == Dim(1)
              ? tile
              : of_loop(function.body, tile, most_turns(0, function.tiles, facts_)));
    }
    return std::move(meters_);
  }

 private:
  Work of_block(const Function& function, const Block& block) {
    const Facts::Scope scope(facts_);
    Work work;
    for (const Instruction& each : block) work += of_instruction(function, each);
    return work;
  }

  Work of_instruction(const Function& function, const Instruction& at) {
    if (const auto* launch = at.as<Launch>()) {
      const Work callee = functions_[static_cast<size_t>(launch->callee)];
      // Each run of a function starts a count of its own, and may end just short of a poll.
      const bool is_unknown = callee.has_meter && !partition_.inlined.contains(launch);
      return is_unknown ? Work{kWorkBetweenPolls, true} : callee;
    }
    if (at.as<CallMath>() != nullptr) return {kWorkOfMathCall * function.type(at.result).lanes};

    Work work = {1};
    if (const auto* loop = at.as<For>()) {
      const int64_t turns = most_turns(loop->begin, loop->end, facts_);
      const Facts::Scope scope(facts_);
      facts_.assume_in_range(loop->symbol, loop->begin, loop->end);
      work += of_block(function, at.regions[0]);
      const bool is_light = !work.has_meter && work.unmetered <= kWorkOfLightTurn;
      return of_loop(at.regions[0], work, turns, is_light && streams(*loop, at.regions[0]));
    }
    for (const Block& region : at.regions) work += of_block(function, region);
    return at.as<While>() != nullptr ? of_loop(at.regions[1], work, Interval::kNoHigh) : work;
  }

  Work of_loop(const Block& body, const Work& turn, int64_t turns, bool counts_ahead = false) {
    const int64_t each = std::max<int64_t>(turn.unmetered, 1);
    if (turns <= kWorkBetweenPolls / each) {
      return {std::max<int64_t>(turns, 0) * each, turn.has_meter};
    }
    meters_[&body] = {each, counts_ahead};
    return {1, true};
  }

  const Program& program_;
  const Partition& partition_;
  Facts facts_;
  std::vector<Work> functions_;
  Meters meters_;
};

}  // namespace

Meters choose_meters(const Program& program, const Partition& partition) {
  return Chooser(program, partition).run();
}

}  // namespace tenon::codegen
