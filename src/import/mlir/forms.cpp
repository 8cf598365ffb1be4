#include "import/mlir/forms.h"

#include <array>
#include <map>
#include <utility>

#include "import/mlir/words.h"

namespace tenon::mlir {
namespace {

struct Row {
  std::string_view dialect;
  std::string_view ops;
  std::string_view format;
};

constexpr std::string_view kPlain = "% {} :same";
constexpr std::string_view kGenericOnly;

// clang-format off
constexpr auto kRows = std::to_array<Row>({
    {"builtin", "module", "<module>"},
    {"func", "func", "<function>"},
    {"func", "call", "$callee ( % ) {} :same"},
    {"func", "return", "{} % {} :operands"},

    {"stablehlo",
     "abs add after_all and atan2 bitcast_convert cbrt ceil clamp convert cosine "
     "count_leading_zeros create_token divide dynamic_pad dynamic_reshape dynamic_update_slice "
     "exp2 exponential exponential_minus_one floor fma imag is_finite log log2 log_plus_one "
     "logistic maximum "
     "minimum multiply negate not or partition_id popcnt power real real_dynamic_slice remainder "
     "replica_id reshape round_nearest_afz round_nearest_even rsqrt shift_left "
     "shift_right_arithmetic shift_right_logical sign sine sqrt subtract tan tanh "
     "uniform_dequantize uniform_quantize xor",
     kPlain},
    {"stablehlo",
     "all_gather all_reduce all_to_all async_done async_start batch_norm_grad batch_norm_inference "
     "batch_norm_training case collective_broadcast collective_permute collective_reduce "
     "cross-replica-sum dynamic_conv dynamic_gather gather if infeed map outfeed recv "
     "reduce_scatter reduce_window scatter select_and_scatter send sort torch_index_select "
     "triangular_solve",
     kGenericOnly},
    {"stablehlo", "broadcast", "% sizes=broadcast_sizes {} :same"},
    {"stablehlo", "broadcast_in_dim dynamic_broadcast_in_dim", "% dims=broadcast_dimensions {} :same"},
    {"stablehlo", "cholesky", "% lower=lower? {} :same"},
    {"stablehlo", "compare", "$comparison_direction % $compare_type? {} :same"},
    {"stablehlo", "complex", "% {} :complex"},
    {"stablehlo", "composite", "$name % <composite_regions> {} :same"},
    {"stablehlo", "concatenate get_dimension_size set_dimension_size", "% dim=dimension {} :same"},
    {"stablehlo", "constant", "<constant>"},
    {"stablehlo", "convolution", "( % ) <convolution_layout> <window> {} :same"},
    {"stablehlo", "custom_call", "$call_target_name ( % ) {} :same"},
    {"stablehlo", "dot", "% precision=precision_config? {} :same"},
    {"stablehlo", "dot_general", "% <dot_dimensions> precision=precision_config? <algorithm> {} :same"},
    {"stablehlo", "dynamic_slice", "% sizes=slice_sizes {} :same"},
    {"stablehlo", "einsum unary_einsum", "% config=einsum_config {} :same"},
    {"stablehlo", "fft", "% type=fft_type length=fft_length {} :same"},
    {"stablehlo", "get_tuple_element", "% [ $index ] {} :same"},
    {"stablehlo", "iota dynamic_iota", "% dim=iota_dimension {} :same"},
    {"stablehlo", "optimization_barrier", "{} % :pairwise"},
    {"stablehlo", "pad", "% low=edge_padding_low high=edge_padding_high interior=interior_padding {} :same"},
    {"stablehlo", "reduce", "<reduce>"},
    {"stablehlo", "reduce_precision", "% <float_format> {} :same"},
    {"stablehlo", "return", "% {} :operands"},
    {"stablehlo", "reverse", "% dims=dimensions {} :same"},
    {"stablehlo", "rng", "% distribution=rng_distribution {} :same"},
    {"stablehlo", "rng_bit_generator", "% algorithm=rng_algorithm {} :same"},
    {"stablehlo", "select", "% {} :select"},
    {"stablehlo", "slice", "% <ranges> {} :same"},
    {"stablehlo", "transpose", "% dims=permutation {} :same"},
    {"stablehlo", "tuple", "% {} :tuple"},
    {"stablehlo", "while", "<while>"},

    {"chlo",
     "_asin_acos_kernel acos acosh asin asinh atan atanh bessel_i1e broadcast_add broadcast_and "
     "broadcast_atan2 broadcast_compare broadcast_complex broadcast_divide broadcast_maximum "
     "broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or broadcast_polygamma "
     "broadcast_power broadcast_remainder broadcast_select broadcast_shift_left "
     "broadcast_shift_right_arithmetic broadcast_shift_right_logical broadcast_subtract "
     "broadcast_xor broadcast_zeta conj cosh digamma erf erf_inv erfc is_inf is_neg_inf is_pos_inf "
     "lgamma mulhi next_after polygamma sinh square tan zeta",
     kPlain},
    {"chlo", "constant_like ragged_dot", kGenericOnly},
    {"chlo", "constant", "<constant>"},
    {"chlo", "scan", "<scan> dimension=dimension <attributes> <region> :same"},
    {"chlo", "top_k", "( % k=k largest=largest? is_stable=is_stable? ) {} :same"},

    {"check", "expect_eq", "% {} :operands {}"},
    {"check", "expect_almost_eq", "% tolerance=tolerance? {} :operands {}"},
    {"check", "expect_eq_const expect_almost_eq_const", "% $value tolerance=tolerance? {}"},
    {"check", "expect_close", "% max_ulp_difference=max_ulp_difference? min_ulp_difference=min_ulp_difference? {} :operands"},

    {"arith", "constant", "<constant>"},

    {"ml_program", "global", "<global> {}"},
    {"ml_program", "global_load global_load_const", "$global :same {}"},
    {"ml_program", "global_store", "$global = % :operands {}"},

    {"sdy", "all_gather all_reduce all_slice all_to_all reduce_scatter replicated_to_unreduced "
            "sharded_to_unreduced", "~axes % out_sharding~out_sharding {} :same"},
    {"sdy", "collective_permute", "% out_sharding~out_sharding {} :same"},
    {"sdy", "constant", "<constant>"},
    {"sdy", "manual_computation", "( % ) <shardings> <region> {} :same"},
    {"sdy", "mesh", "$sym_name = <mesh> {}"},
    {"sdy", "named_computation", "< $name > ( % ) in_shardings~in_shardings? out_shardings~out_shardings? <region> {} :same"},
    {"sdy", "propagation_barrier", "% allowed_direction=allowed_direction {} :same"},
    {"sdy", "reshard sharding_constraint", "% <sharding> {} :same"},
    {"sdy", "return", "{} % :operands"},
    {"sdy", "sharding_group", "% group_id=group_id {} :operands"},
});
// clang-format on

constexpr auto kOtherNames = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"module", "builtin.module"},
    {"call", "func.call"},
    {"return", "func.return"},
    {"mhlo.topk", "chlo.top_k"},
});

Directive parse_directive(std::string_view text) {
  Directive directive = {.is_optional = text.ends_with('?')};
  if (directive.is_optional) text.remove_suffix(1);
  const size_t marker = text.size() > 1 ? text.find_first_of("$=~") : text.npos;
  if (text == "%") {
    directive.kind = Directive::Operands;
  } else if (marker != text.npos) {
    directive.kind = text[marker] == '~' ? Directive::Opaque : Directive::Value;
    directive.key = text.substr(0, marker);
    directive.name = text.substr(marker + 1);
  } else if (text.size() > 1) {
    directive.kind = Directive::Call;
    directive.clause = find_clause(text);
  } else {
    directive.key = text;
  }
  return directive;
}

using FormTable = std::map<std::string, Form, std::less<>>;

FormTable make_forms() {
  FormTable forms;
  for (const Row& row : kRows) {
    Form form;
    for (std::string_view text : words(row.format))
      form.directives.push_back(parse_directive(text));
    for (std::string_view op : words(row.ops)) {
      form.name = fmt::format("{}.{}", row.dialect, op);
      forms.emplace(form.name, form);
      // MHLO has the ops of both. StableHLO's rows come first, so they win.
      if (row.dialect.ends_with("hlo")) forms.emplace(fmt::format("mhlo.{}", op), form);
    }
  }
  for (auto [other, name] : kOtherNames) forms.emplace(other, forms.find(name)->second);
  return forms;
}

void read_operands(TextParser& parser, Draft& draft) {
  while (parser.scanner.peek() == '%') {
    draft.op.operands.push_back(parser.operand());
    if (!parser.scanner.accept(",")) return;
    if (parser.scanner.at_end()) parser.scanner.expected("an operand");
  }
}

void read_attribute(TextParser& parser, const Directive& directive, Draft& draft) {
  Scanner& scanner = parser.scanner;
  if (directive.is_optional) {
    const std::string_view next = scanner.peek_word();
    if (directive.key.empty() ? next.empty() : next != directive.key) return;
  }
  if (!directive.key.empty()) {
    scanner.expect_keyword(directive.key);
    scanner.expect("=");
  }
  if (directive.kind == Directive::Opaque) scanner.bracketed();
  draft.op.attributes.set(directive.name, directive.kind == Directive::Opaque
                                              ? parser.builder.text(Attribute::Other, "sdy")
                                              : parser.attributes.bare_attribute());
  scanner.accept(",");
}

}  // namespace

const Form* find_form(std::string_view name) {
  static const FormTable kForms = make_forms();
  auto found = kForms.find(name);
  return found == kForms.end() ? nullptr : &found->second;
}

void read_pretty_form(TextParser& parser, const Form& form, Draft& draft) {
  if (form.directives.empty()) {
    fail(draft.op.location, "{0} has only the generic form: \"{0}\"(...)", form.name);
  }
  for (const Directive& directive : form.directives) {
    switch (directive.kind) {
      case Directive::Literal: parser.scanner.expect(directive.key); break;
      case Directive::Operands: read_operands(parser, draft); break;
      case Directive::Value:
      case Directive::Opaque: read_attribute(parser, directive, draft); break;
      case Directive::Call: directive.clause(parser, draft); break;
    }
  }
}

}  // namespace tenon::mlir
