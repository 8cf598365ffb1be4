#include "loops/prover.h"

#include <algorithm>
#include <unordered_set>

#include "loops/hoisting.h"
#include "loops/integer_sets.h"
#include "loops/lemmas.h"
#include "loops/tile_product.h"
#include "support/checked.h"
#include "support/hash.h"
#include "support/line_index.h"

namespace tenon::loops {
namespace {

using Checks = std::vector<Check>;

// That 0 <= index < size, in the first `active` of `lanes` lanes.
struct Claim {
  Dim index, size, active;
  int lanes;
  bool operator==(const Claim&) const = default;
};

struct ClaimHash {
  size_t operator()(const Claim& claim) const {
    return hash_combine(hash_combine(claim.index.hash(), claim.size.hash()), claim.active.hash());
  }
};

Dim bytes(const Buffer& buffer) { return element_count(buffer.shape) * buffer.element.bytes(); }

// That the range is not empty follows from the rest, but not in a way that Facts would find.
std::vector<Dim> in_range(Symbol symbol, const Dim& begin, const Dim& end) {
  return {end - 1 - begin, symbol - begin, end - 1 - symbol};
}

class Prover {
 public:
  Prover(Function& function, const Program& program) : function_(function), program_(program) {
    for (const Dim& assumption : program.assumptions) assumed_.assume_nonnegative(assumption);
    facts_ = assumed_;
    prove_region(function.body, in_range(kTile, 0, function.tiles));
  }

  ProofCounts counts;
  std::vector<std::string> objections;

 private:
  // What holds from some instruction to the end of its block.
  class Scope {
   public:
    explicit Scope(Prover& prover)
        : prover_(prover),
          facts_(prover.facts_),
          claims_(prover.claim_order_.size()),
          masked_(prover.masked_checks_.size()) {}
    Scope(const Scope&) = delete;
    ~Scope() {
      for (auto& order = prover_.claim_order_; order.size() > claims_; order.pop_back()) {
        prover_.proved_claims_.erase(order.back());
      }
      prover_.masked_checks_.resize(masked_);
    }

   private:
    Prover& prover_;
    Facts::Scope facts_;
    size_t claims_, masked_;
  };

  // Given a check that a block needs, takes it out of the block and returns true, if it can.
  using Hoist = std::function<bool(const Check&)>;

  void prove_region(Block& block, const std::vector<Dim>& nonnegative = {},
                    const Hoist& hoist = {}) {
    const auto is_false = [](const Dim& dim) { return dim.is_constant() && dim.offset() < 0; };
    if (std::ranges::any_of(nonnegative, is_false)) return;
    const Scope scope(*this);
    for (const Dim& dim : nonnegative) facts_.assume_nonnegative(dim);
    prove_instructions(block, hoist);
  }

  void prove_instructions(Block& block, const Hoist& hoist = {}) {
    for (size_t k = 0; k < block.size(); ++k) {
      Instruction& instruction = block[k];
      location_ = instruction.location.file != nullptr ? instruction.location : function_.location;
      const Checks needed = std::visit(
          [&](const auto& kind) { return this->prove(kind, instruction); }, instruction.kind);
      for (const Check& check : needed) {
        if (!hoist || !hoist(check)) block.insert(block.begin() + k++, {check});
        assume(check);
      }
    }
  }

  void assume(const Check& check) {
    if (check.lanes > 1 || check.active != 1) return masked_checks_.push_back(check);
    for (const Dim& dim : check.nonnegative) facts_.assume_nonnegative(dim);
  }

  std::vector<Dim> unproved(std::vector<Dim> goals) const {
    std::erase_if(goals, [&](const Dim& goal) {
      if (facts_.proves_nonnegative(goal)) return true;
      try {
        const Dim simple = facts_.simplify(goal);
        return (simple != goal && facts_.proves_nonnegative(simple)) ||
               isl_proves_nonnegative(facts_, simple) || lemmas_prove_nonnegative(facts_, simple);
      } catch (const Overflow&) {
        return false;
      }
    });
    return goals;
  }

  std::vector<Dim> unproved_parts(const Claim& claim) {
    const Facts::Scope scope(facts_);
    facts_.assume_nonnegative(claim.active - 1);
    if (claim.lanes > 1) facts_.assume_in_range(kLane, 0, min(claim.active, claim.lanes));
    for (const Check& check : masked_checks_) {
      if (check.lanes != claim.lanes || check.active != claim.active) continue;
      for (const Dim& dim : check.nonnegative) facts_.assume_nonnegative(dim);
    }
    return unproved({claim.index, claim.size - 1 - claim.index});
  }

  Check object(std::vector<Dim> nonnegative, const std::string& problem) {
    const std::string place = lines_.name(location_);
    objections.push_back(
        fmt::format("{}{}in {}, {}", place, place.empty() ? "" : ": ", function_.name, problem));
    return {std::move(nonnegative), objections.back()};
  }

  // A check of the lanes is one of the first and the last, unless data choose the index.
  Check for_active_lanes(Check check, const Claim& claim) const {
    const auto is_bound_to_vector = [&](Symbol symbol) {
      return std::ranges::any_of(check.nonnegative,
                                 [&](const Dim& dim) { return dim.depends_on(symbol); });
    };
    if (std::ranges::none_of(vector_symbols_, is_bound_to_vector)) {
      if (auto ends = for_whole_range(check.nonnegative, kLane, 0, claim.active, facts_)) {
        return {std::move(*ends), check.message};
      }
    }
    check.lanes = claim.lanes;
    check.active = claim.active;
    return check;
  }

  Checks prove_access(std::string_view verb, const Access& access, int lanes) {
    const Buffer& buffer = function_.buffer(access.buffer);
    const auto describe = [&] {
      return fmt::format("a {} {}{}", verb, buffer.name, to_string(access.index));
    };
    Checks checks;
    const Claim mask = {access.active, lanes + 1, 1, 1};
    if (auto rest = access.active == lanes ? std::vector<Dim>() : settle(mask); !rest.empty()) {
      checks.push_back(object(rest, describe() + " has a mask that does not fit its lanes"));
    }
    for (size_t k = 0; k < buffer.shape.size() && access.active != 0; ++k) {
      const Claim claim = {access.index[k], buffer.shape[k], access.active, lanes};
      if (auto rest = settle(claim); !rest.empty()) {
        const std::string problem =
            fmt::format("{} is outside axis {} of {}", describe(), k, to_string(buffer.shape));
        checks.push_back(for_active_lanes(object(rest, problem), claim));
      }
    }
    ++(checks.empty() ? counts.proved : counts.checked);
    return checks;
  }

  // Unrolled code makes the same claims many times over.
  std::vector<Dim> settle(const Claim& claim) {
    if (proved_claims_.contains(claim)) return {};
    std::vector<Dim> rest = unproved_parts(claim);
    if (rest.empty()) {
      proved_claims_.insert(claim);
      claim_order_.push_back(claim);
    }
    return rest;
  }

  // Each of these learns from one instruction, and returns the checks that must come before it.

  Checks prove(const auto&, Instruction&) { return {}; }

  Checks prove(const Load& load, Instruction& instruction) {
    return prove_access("load of", load.access, function_.type(instruction.result).lanes);
  }

  Checks prove(const Store& store, Instruction& instruction) {
    return prove_access("store to", store.access, function_.type(instruction.operands[0]).lanes);
  }

  Checks prove(const Launch& launch, Instruction&) {
    const Function& callee = program_.function(launch.callee);
    Checks checks;
    for (size_t k = 0; k < launch.buffers.size(); ++k) {
      const Buffer& passed = function_.buffer(launch.buffers[k]);
      const Buffer& view = callee.buffers[k];
      if (passed.element == view.element && passed.shape == view.shape) continue;
      if (auto rest = unproved({bytes(passed) - bytes(view)}); !rest.empty()) {
        checks.push_back(object(rest, fmt::format("{}{} is too small to be {}{} of {}", passed.name,
                                                  to_string(passed.shape), view.name,
                                                  to_string(view.shape), callee.name)));
      }
    }
    counts.checked += !checks.empty();
    return checks;
  }

  Checks prove(const BindIndex& bind, Instruction& instruction) {
    facts_.assume_in_range(bind.symbol, bind.low, facts_.simplify(max(bind.low, bind.high)) + 1);
    if (function_.type(instruction.operands[0]).lanes > 1) vector_symbols_.push_back(bind.symbol);
    return {};
  }

  Checks prove(const Check& check, Instruction&) {
    assume(check);
    return {};
  }

  // A check that every iteration makes is made once, before the loop.
  Checks prove(const For& loop, Instruction& instruction) {
    Checks leaving;
    const auto hoist = [&](const Check& check) {
      const auto is_bound_in_body = [&](const Dim& dim) {
        return !dim.is_constant() && dim.last_atom()->symbol > loop.symbol;
      };
      if (check.lanes > 1 || check.active != 1 ||
          std::ranges::any_of(check.nonnegative, is_bound_in_body)) {
        return false;
      }
      // What holds inside the loop need not hold before it.
      auto ends = for_whole_range(check.nonnegative, loop.symbol, loop.begin, loop.end, assumed_);
      if (ends) leaving.push_back({std::move(*ends), check.message});
      return ends.has_value();
    };
    prove_region(instruction.regions[0], in_range(loop.symbol, loop.begin, loop.end), hoist);
    return leaving;
  }

  // It becomes a plain loop if some check has to stay inside it.
  Checks prove(const TileProduct&, Instruction& instruction) {
    Instruction loop = expand_tile_product(function_, instruction);
    const size_t unchecked = loop.regions[0].size();
    Checks leaving = prove(*loop.as<For>(), loop);
    if (loop.regions[0].size() != unchecked) instruction = std::move(loop);
    return leaving;
  }

  Checks prove(const While&, Instruction& instruction) {
    const Scope scope(*this);
    for (Block& region : instruction.regions) prove_instructions(region);
    return {};
  }

  Checks prove(const If&, Instruction& instruction) {
    for (Block& region : instruction.regions) prove_region(region);
    return {};
  }

  Checks prove(const Guard& guard, Instruction& instruction) {
    prove_region(instruction.regions[0], guard.nonnegative);
    if (instruction.regions[1].empty()) return {};
    Dim some_fails = -1;
    for (const Dim& dim : guard.nonnegative) {
      some_fails = some_fails == -1 ? -dim - 1 : max(some_fails, -dim - 1);
    }
    prove_region(instruction.regions[1], {some_fails});
    return {};
  }

  Function& function_;
  const Program& program_;
  Facts facts_;
  Facts assumed_;      // only the program's assumptions
  Location location_;  // of the instruction being proved
  LineIndex lines_;
  Checks masked_checks_;
  std::vector<Symbol> vector_symbols_;
  std::unordered_set<Claim, ClaimHash> proved_claims_;
  std::vector<Claim> claim_order_;
};

}  // namespace

ProofCounts prove_in_bounds(Function& function, const Program& program) {
  return Prover(function, program).counts;
}

std::vector<std::string> find_objections(const Function& function, const Program& program) {
  Function copy = function;
  return Prover(copy, program).objections;
}

}  // namespace tenon::loops
