#include "optimize/weights/derive_weights.h"

#include <xxhash.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "graph/indexing.h"
#include "graph/rewrite.h"
#include "optimize/weights/derivation.h"
#include "support/remarks.h"

namespace tenon::optimize {
namespace {

using namespace graph;

// A source this small may stay resident beside what is made from it.
constexpr double kNegligibleBytes = 65536;

// So may the source of a total that is at least this many times smaller.
constexpr double kShortestTotal = 16;

struct Candidate {
  Derivation derivation;
  Location location;
  bool is_multiplied = false;
  bool is_requested = false;  // by a Copy, whose maker has weighed its size
  bool is_total = false;
  std::optional<WeightId> id;
};

struct Root {
  Candidate* candidate;
  Axes order;
};

class Deriver {
 public:
  Deriver(Module& module, bool will_quantize)
      : module_(module),
        will_quantize_(will_quantize),
        users_(module.weights.size()),
        roots_(module.functions.size()) {}

  void run() {
    for (size_t f = 0; f < roots_.size(); ++f) {
      const Function& function = module_.functions[f];
      const ValueMap<const Op*> definitions = find_definitions(function.body);
      const auto packable = [&](Value value) {
        return can_pack(function, definitions[value]) ? definitions[value] : nullptr;
      };
      Survey survey = {function, definitions, {function, packable}, roots_[f]};
      visit(survey, survey.function.body);
    }
    for (auto& [name, candidate] : candidates_) {
      if (!saves_memory(candidate)) {
        remark_on_repeated_work(candidate);
        continue;
      }
      candidate.id = static_cast<WeightId>(module_.weights.size());
      module_.weights.push_back(
          {name, type_of(candidate), nullptr, std::make_shared<Derivation>(candidate.derivation)});
    }
    for (size_t f = 0; f < roots_.size(); ++f) {
      if (!roots_[f].empty()) replace(module_.functions[f], roots_[f]);
    }
  }

 private:
  using Roots = std::unordered_map<Value, Root>;
  struct Survey {
    const Function& function;
    const ValueMap<const Op*>& definitions;
    BindingTimes bindings;
    Roots& roots;

    bool is_fixed(Value value) const { return bindings[value].is_fixed(); }
    bool waits_for_packing(Value value) const {
      return is_fixed(value) && bindings[value].time == BindingTime::Packing;
    }
  };

  static const Type& type_of(const Candidate& candidate) {
    const Function& function = candidate.derivation.function;
    return function.type(function.body.results[0]);
  }

  // The packer makes nothing that is empty, and reads only what lies in the user's files as it is.
  bool can_pack(const Function& function, const Op* op) const {
    if (!op || estimate_count(function.type(op->results[0]).shape) == 0) return false;
    const auto* read = op->as<Weight>();
    return !read || !(weight(read->id).data || weight(read->id).sharding);
  }

  void visit(Survey& survey, const Block& block) {
    for (const Op& op : block.ops) {
      if (!op.results.empty() && survey.is_fixed(op.results[0])) continue;
      if (op.is<While, Case>()) {
        for (const Value operand : op.operands) note_use(survey, operand, false);
        for (const Block& region : op.regions) visit(survey, region);
      } else if (op.is<Copy, Reduce>() && op.results.size() == 1 &&
                 is_made_of_weights(survey, op)) {
        add_root(survey, op.results[0]).is_requested |= op.is<Copy>();
      } else {
        for_each_use(op, [&](Value value) { note_use(survey, value, op.is<Dot, Gather>()); });
      }
    }
    for (const Value result : block.results) note_use(survey, result, false);
  }

  static bool is_made_of_weights(const Survey& survey, const Op& op) {
    const auto is_fixed = [&](Value value) { return survey.is_fixed(value); };
    const auto count = [&](Value value) {
      return estimate_count(survey.function.type(value).shape);
    };
    return std::ranges::all_of(op.operands, is_fixed) && survey.waits_for_packing(op.operands[0]) &&
           (op.is<Copy>() || (sole_operation(op.regions[0]) &&
                              count(op.results[0]) * kShortestTotal <= count(op.operands[0])));
  }

  Candidate& add_root(Survey& survey, Value value) {
    if (!survey.roots.contains(value)) {
      Extracted extracted = extract_derivation(survey.function, value, survey.definitions);
      Candidate& candidate = intern(std::move(extracted.derivation));
      candidate.location = survey.definitions[value]->location;
      survey.roots.emplace(value, Root{&candidate, extracted.order});
    }
    return *survey.roots.at(value).candidate;
  }

  // Views and widening cost a kernel nothing, so they stay with the user.
  void note_use(Survey& survey, Value value, bool is_multiplied) {
    if (!survey.waits_for_packing(value)) return;
    const Op& op = *survey.definitions[value];
    const auto bits = [&](Value x) { return survey.function.type(x).element.bits; };
    if (op.is<View>() || (op.is(ScalarOp::Convert) && bits(op.operands[0]) < bits(value))) {
      return note_use(survey, op.operands[0], is_multiplied);
    }
    if (const auto* weight = op.as<Weight>()) {
      ++users_[static_cast<size_t>(weight->id)];
      return;
    }
    add_root(survey, value).is_multiplied |= is_multiplied;
  }

  // The name says what the weight is made from and how, so that a packed file can be matched to it.
  Candidate& intern(Derivation derivation) {
    std::string recipe = derivation.fingerprint;
    for (const WeightId id : derivation.sources) recipe += '\n' + weight(id).name;
    const std::string name = fmt::format("{}#{:016x}", weight(derivation.sources[0]).name,
                                         XXH3_64bits(recipe.data(), recipe.size()));
    const auto [known, is_new] = candidates_.try_emplace(name, std::move(derivation));
    Candidate& candidate = known->second;
    candidate.is_total = is_made_of_totals(candidate);
    for (const WeightId id : candidate.derivation.sources)
      users_[static_cast<size_t>(id)] += is_new && !candidate.is_total;
    return candidate;
  }

  // Whether it is a total, or is made from totals and is no larger than they are.
  static bool is_made_of_totals(const Candidate& candidate) {
    const Function& function = candidate.derivation.function;
    return std::ranges::any_of(function.body.ops, [&](const Op& op) {
      return op.is<Reduce>() && estimate_count(function.type(op.results[0]).shape) >=
                                    estimate_count(type_of(candidate).shape);
    });
  }

  double bytes_of(WeightId id) const { return estimate(weight(id).type.stored_bytes()); }

  bool is_freed(WeightId id) const {
    return users_[static_cast<size_t>(id)] == 1 || bytes_of(id) <= kNegligibleBytes;
  }

  bool saves_memory(const Candidate& candidate) const {
    double freed = 0;
    bool frees_all = true;
    for (const WeightId id : candidate.derivation.sources) {
      freed += is_freed(id) ? bytes_of(id) : 0;
      frees_all &= is_freed(id);
    }
    if (candidate.is_total || (candidate.is_requested && frees_all)) return true;
    const Type& type = type_of(candidate);
    const bool shrinks = will_quantize_ && candidate.is_multiplied && type.element.is_float();
    return estimate_count(type.shape) * static_cast<double>(shrinks ? 1 : type.element.bytes()) <=
           freed;
  }

  // Decoding a narrow weight in each call is what it is stored narrow for.
  void remark_on_repeated_work(const Candidate& candidate) const {
    for (const WeightId id : candidate.derivation.sources) {
      if (is_freed(id)) continue;
      remark(candidate.location,
             fmt::format("this work on the weight '{}' is done in each call, since the weight has "
                         "another use and is resident only once",
                         weight(id).name),
             "save the result as a weight of its own");
    }
  }

  static void replace(Function& function, const Roots& roots) {
    rewrite(function, [&](Rewriter& r, const Op& op) -> Replacement {
      const auto root = op.results.size() == 1 ? roots.find(op.results[0]) : roots.end();
      if (root == roots.end() || !root->second.candidate->id) return std::nullopt;
      const auto& [candidate, order] = root->second;
      return Values{
          r.transpose(r.append_one(Weight{*candidate->id}, {}, type_of(*candidate)), order)};
    });
  }

  const WeightInfo& weight(WeightId id) const { return module_.weights[static_cast<size_t>(id)]; }

  Module& module_;
  bool will_quantize_;
  std::vector<int> users_;    // of each weight: direct uses, and distinct candidates
  std::vector<Roots> roots_;  // by function
  std::map<std::string, Candidate> candidates_;
};

}  // namespace

void derive_weights(Module& module, bool will_quantize) {
  if (!module.weights.empty()) Deriver(module, will_quantize).run();
}

}  // namespace tenon::optimize
