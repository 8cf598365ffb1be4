// quantize and downsize: gives tensors another type, and infers again the types of what reads them.

#include <algorithm>

#include "kernel/arithmetic.h"
#include "kernel/reduction.h"
#include "kernel/schedule/steps.h"

namespace tenon::kernel {
namespace {

class Retyper {
 public:
  explicit Retyper(Plan& plan) : plan_(plan) {}

  void give(const ArrayRef& array, const Type& type) {
    require_storable(type, array->name);
    Array retyped = *array;
    retyped.type = type;
    plan_.arrays[array->id] = std::make_shared<const Array>(std::move(retyped));
    changed_.insert(array->id);
  }

  void propagate() {
    plan_.inputs = infer(plan_.inputs);
    for (Definition& table : plan_.tables) table.results[0] = current(table.results[0]);
    for (StagePlan& stage : plan_.stages) {
      const auto is_affected = [&](uint64_t array) {
        return stage.writes(array) || !accesses_of(stage.operands(), array).empty();
      };
      if (std::ranges::none_of(changed_, is_affected)) continue;
      if (stage.has_fixed_types)
        fail({}, "rfactor or cache_write has divided {} by its types; change types first",
             stage.name);
      stage.kind == Definition::Compute ? retype_compute(stage) : retype_program(stage);
      for (ArrayRef& result : stage.results) result = current(result);
    }
  }

 private:
  const ArrayRef& current(const ArrayRef& array) const { return plan_.arrays.at(array->id); }

  Exprs infer(const Exprs& roots) const {
    return rewrite(roots, [&](const Expr& old, const Node& node) -> std::optional<Expr> {
      if (node.array && changed_.contains(node.array->id)) {
        Node own = node;
        own.array = current(node.array);
        if (node.op == Op::Load) own.type = own.array->type;
        own.range = {};
        return make_node(std::move(own));
      }
      if (std::ranges::equal(node.operands, old->operands, {}, &Expr::get, &Expr::get))
        return std::nullopt;
      if (node.op == Op::Let &&
          (node.operands[0]->type.is_float() || node.operands[0]->type.fraction > 0)) {
        fail({}, "an index would become {}", node.operands[0]->type);
      }
      if (node.op == Op::Let && node.text.empty() &&
          !node.operands[0]->range.is_within(old->operands[0]->range)) {
        fail({}, "an index would range wider than it did; clamp it");
      }
      if (node.is_implicit) return node.operands[0];
      if (node.op == Op::Reduce) return infer_reduce(node);
      if (node.op == Op::Pick) return pick(node.operands[0], node.number);
      return node.op == Op::Let && node.operands.size() == 1 ? make_node(node) : infer_again(node);
    });
  }

  // The cast that a store made is not part of the algorithm.
  static Expr stored(const Expr& value, const Type& type) {
    return cast(type, value->op == Op::Cast ? value->operands[0] : value);
  }

  void retype_compute(StagePlan& stage) {
    stage.values = infer(stage.values);
    const bool is_given = std::ranges::any_of(
        stage.results, [&](const ArrayRef& each) { return changed_.contains(each->id); });
    for (size_t k = 0; k < stage.values.size(); ++k) {
      Expr& value = stage.values[k];
      const Type type = current(stage.results[k])->type;
      if (changed_.contains(stage.results[k]->id)) {
        value = stage.has_declared_types ? stored(value, type) : cast(type, value);
      } else if (value->type != type && !stage.has_declared_types && !is_given) {
        give(stage.results[k], value->type);
      } else if (value->type != type || is_given) {
        value = cast(type, value);
      }
    }
    stage.has_declared_types |= is_given;
  }

  void retype_program(StagePlan& stage) const {
    for_each(stage.body, [&](Statement& statement) {
      if (Allocate* local = statement.as<Allocate>()) local->array = current(local->array);
      Exprs& x = statement.operands = infer(statement.operands);
      for (size_t k = 0, count = x.size() / 2; statement.as<Store>() && k < count; ++k) {
        if (x[count + k]->type != x[k]->type) x[count + k] = stored(x[count + k], x[k]->type);
      }
    });
  }

  Plan& plan_;
  std::set<uint64_t> changed_;
};

Made retype(Plan& plan, Words& words, bool needs_integers) {
  const std::string& text = words.text();
  const std::optional<Type> type = parse_type(text);
  if (!type) fail({}, "{} is not a type of numbers", text);
  const auto is_integer = [](const Type& each) { return !each.is_float() && each.fraction == 0; };
  Retyper retyper(plan);
  do {
    const ArrayRef array = plan.array(words.text());
    if (needs_integers && !(is_integer(array->type) && is_integer(*type))) {
      fail({}, "{} would go from {} to {}, which are not both integers; quantize does that",
           array->name, array->type, *type);
    }
    // A tensor that is stored to has an array for each of its versions.
    for (const auto& [id, other] : plan.arrays) {
      if (other->tensor() == array->tensor()) retyper.give(ArrayRef(other), *type);
    }
  } while (words.has_more());
  retyper.propagate();
  return {};
}

}  // namespace

Made quantize(Plan& plan, Words& words) { return retype(plan, words, false); }
Made downsize(Plan& plan, Words& words) { return retype(plan, words, true); }

}  // namespace tenon::kernel
