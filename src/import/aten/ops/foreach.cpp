// The ops on lists of tensors that optimizers use. Each is another op, once for each tensor.
#include <array>
#include <map>

#include "import/aten/ops/table.h"

namespace tenon::aten {
namespace {

using enum OpDefinition::Traits;

// The op that "_foreach_add.List" repeats is "add.Tensor", which reads any overload's arguments.
const OpDefinition& repeated_op(std::string_view base) {
  static const std::map<std::string_view, std::string_view> renamed = {
      {"clamp_min", "maximum"},
      {"clamp_max", "minimum"},
      {"pow", "pow.Scalar"},
      {"norm", "linalg_vector_norm"}};
  if (renamed.contains(base)) return *op_table().at(renamed.at(base));
  const auto plain = op_table().find(base);
  return *(plain != op_table().end() ? plain->second
                                     : op_table().at(fmt::format("{}.Tensor", base)));
}

std::string repeated_argument(std::string_view base, const std::string& name) {
  if (name == "scalar" || name == "scalars") return base.starts_with("addc") ? "value" : "other";
  return name == "tensors1" ? "end" : name == "weights" ? "weight" : name;
}

Exprs foreach_op(Node& node) {
  std::string_view base = node.syntax.op;
  base.remove_prefix(std::string_view("_foreach_").size());
  base = base.substr(0, base.find('.'));
  const OpDefinition& definition = repeated_op(base);
  const size_t count = node.syntax.outputs.size();
  Exprs results;
  for (size_t i = 0; i < count; ++i) {
    syntax::Node one = {.op = node.syntax.op,
                        .name = node.syntax.name,
                        .origin = node.syntax.origin,
                        .outputs = {node.syntax.outputs[i]}};
    for (const auto& [name, given] : node.syntax.inputs) {
      const bool is_list = given.kind == syntax::Argument::List;
      node.require(!is_list || given.items.size() == count, "has {} items as its {}; expected {}",
                   given.items.size(), name, count);
      one.inputs.emplace_back(repeated_argument(base, name), is_list ? given.items[i] : given);
    }
    Node each(node.translator, one);
    const bool is_complex = each.result().element.is_complex();
    const bool runs_twice = is_complex && (definition.traits & ByParts) != 0;
    for (int part = 0; part < (runs_twice ? 2 : 1); ++part) {
      if (runs_twice) each.part = part;
      for (const Expr& x : definition.translate(each)) results.push_back(x);
    }
  }
  return results;
}

constexpr auto kForeachOps = std::to_array<OpDefinition>({
    {"_foreach_add.List _foreach_add.Scalar _foreach_add.ScalarList _foreach_add.Tensor "
     "_foreach_sub.List _foreach_sub.Scalar _foreach_sub.ScalarList "
     "_foreach_mul.List _foreach_mul.Scalar _foreach_mul.ScalarList _foreach_mul.Tensor "
     "_foreach_div.List _foreach_div.Scalar _foreach_div.ScalarList _foreach_div.Tensor "
     "_foreach_pow.List _foreach_pow.Scalar _foreach_pow.ScalarList _foreach_pow.ScalarAndTensor "
     "_foreach_addcmul.Scalar _foreach_addcmul.ScalarList "
     "_foreach_addcdiv.Scalar _foreach_addcdiv.ScalarList "
     "_foreach_lerp.List _foreach_lerp.Scalar _foreach_lerp.ScalarList "
     "_foreach_maximum.List _foreach_maximum.Scalar _foreach_maximum.ScalarList "
     "_foreach_minimum.List _foreach_minimum.Scalar _foreach_minimum.ScalarList "
     "_foreach_clamp_min.List _foreach_clamp_min.Scalar _foreach_clamp_min.ScalarList "
     "_foreach_clamp_max.List _foreach_clamp_max.Scalar _foreach_clamp_max.ScalarList "
     "_foreach_neg _foreach_abs _foreach_sign _foreach_reciprocal _foreach_sqrt _foreach_rsqrt "
     "_foreach_exp _foreach_expm1 _foreach_log _foreach_log1p _foreach_log2 _foreach_log10 "
     "_foreach_sin _foreach_cos _foreach_tan _foreach_asin _foreach_acos _foreach_atan "
     "_foreach_sinh _foreach_cosh _foreach_tanh _foreach_sigmoid _foreach_erf _foreach_erfc "
     "_foreach_lgamma _foreach_floor _foreach_ceil _foreach_trunc _foreach_round _foreach_frac "
     "_foreach_norm.Scalar _foreach_max _foreach_zero _foreach_copy _foreach_clone",
     foreach_op, WithComplex},
});

}  // namespace

OpFamily foreach_ops() { return kForeachOps; }

}  // namespace tenon::aten
