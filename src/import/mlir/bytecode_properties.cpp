#include "import/mlir/bytecode_properties.h"

#include <fmt/core.h>

#include <array>
#include <map>
#include <string>

#include "import/mlir/words.h"

namespace tenon::mlir {
namespace {

struct PropertyRow {
  std::string_view dialects;
  std::string_view ops;
  std::string_view properties;  // in the alphabetical order of bytecode; `?` if optional
};

// VHLO has no optional properties, so a `?` in these rows is for StableHLO alone.
constexpr std::string_view kBoth = "stablehlo vhlo";

// clang-format off
constexpr auto kPropertyRows = std::to_array<PropertyRow>({
    {"builtin", "module", "sym_name? sym_visibility?"},
    {"func vhlo", "call", "callee"},
    {"func", "call", "arg_attrs? callee res_attrs?"},
    {"func", "call", "arg_attrs? callee no_inline? res_attrs?"},
    {"func vhlo", "func", "arg_attrs? function_type res_attrs? sym_name sym_visibility?"},
    {"func", "func", "arg_attrs? function_type no_inline? res_attrs? sym_name sym_visibility?"},
    {"arith chlo sdy stablehlo vhlo", "constant", "value"},

    {kBoth, "batch_norm_grad batch_norm_inference batch_norm_training", "epsilon feature_index"},
    {kBoth, "broadcast", "broadcast_sizes"},
    {kBoth, "broadcast_in_dim", "broadcast_dimensions"},
    {kBoth, "cbrt cosine exp2 exponential exponential_minus_one log log2 log_plus_one logistic rsqrt sine sqrt tan tanh", "result_accuracy?"},
    {kBoth, "cholesky", "lower?"},
    {kBoth, "compare", "compare_type? comparison_direction"},
    {kBoth, "composite", "composite_attributes? decomposition name version?"},
    {kBoth, "concatenate get_dimension_size set_dimension_size", "dimension"},
    {kBoth, "cross-replica-sum", "replica_groups"},
    {kBoth, "custom_call", "api_version? backend_config? call_target_name called_computations? has_side_effect? operand_layouts? output_operand_aliases? result_layouts?"},
    {kBoth, "custom_call", "api_version? backend_config? call_target_name called_computations? has_side_effect? operand_layouts? output_operand_aliases? result_layouts? result_tilings?"},
    {kBoth, "dot", "precision_config?"},
    {kBoth, "dynamic_broadcast_in_dim", "broadcast_dimensions known_expanding_dimensions? known_nonexpanding_dimensions?"},
    {kBoth, "dynamic_iota iota", "iota_dimension"},
    {kBoth, "dynamic_slice", "slice_sizes"},
    {kBoth, "einsum unary_einsum", "einsum_config"},
    {kBoth, "fft", "fft_length fft_type"},
    {kBoth, "get_tuple_element", "index"},
    {kBoth, "infeed", "infeed_config? layout?"},
    {kBoth, "map reduce reverse", "dimensions"},
    {kBoth, "outfeed", "outfeed_config?"},
    {kBoth, "pad", "edge_padding_high edge_padding_low interior_padding"},
    {kBoth, "reduce_precision", "exponent_bits mantissa_bits"},
    {kBoth, "reduce_window", "base_dilations? padding? window_dilations? window_dimensions window_strides?"},
    {kBoth, "rng", "rng_distribution"},
    {kBoth, "rng_bit_generator", "rng_algorithm"},
    {kBoth, "select_and_scatter", "padding? window_dimensions? window_strides?"},
    {kBoth, "slice", "limit_indices start_indices strides"},
    {kBoth, "sort", "dimension? is_stable?"},
    {kBoth, "torch_index_select", "batch_dims dim"},
    {kBoth, "transpose", "permutation"},
    {kBoth, "triangular_solve", "left_side lower transpose_a unit_diagonal"},

    // VHLO has a channel_id where these have a channel_handle.
    {kBoth, "all_gather", "all_gather_dim channel_handle? replica_groups use_global_device_ids?"},
    {kBoth, "all_reduce", "channel_handle? replica_groups use_global_device_ids?"},
    {kBoth, "all_to_all", "channel_handle? concat_dimension replica_groups split_count split_dimension"},
    {kBoth, "collective_broadcast", "channel_handle? replica_groups"},
    {kBoth, "collective_broadcast", "channel_handle? has_dynamic_root? replica_groups"},
    {kBoth, "collective_permute", "channel_handle? source_target_pairs"},
    {kBoth, "collective_reduce", "channel_handle? has_dynamic_root? replica_groups use_global_device_ids?"},
    {kBoth, "reduce_scatter", "channel_handle? replica_groups scatter_dimension use_global_device_ids?"},

    {"stablehlo", "convolution", "batch_group_count dimension_numbers feature_group_count lhs_dilation? padding? precision_config? rhs_dilation? window_reversal? window_strides?"},
    {"stablehlo", "dot_general", "dot_dimension_numbers precision_config?"},
    {"stablehlo", "dot_general", "algorithm? dot_dimension_numbers precision_config?"},
    {"stablehlo", "dot_general", "algorithm? block_scaling_config? dot_dimension_numbers precision_config? sparsity_config?"},
    {"stablehlo", "dynamic_conv", "batch_group_count dimension_numbers feature_group_count lhs_dilation? precision_config? rhs_dilation? window_reversal? window_strides?"},
    {"stablehlo", "dynamic_gather", "dimension_numbers indices_are_sorted?"},
    {"stablehlo", "gather", "dimension_numbers indices_are_sorted? slice_sizes"},
    {"stablehlo", "recv send", "channel_handle is_host_transfer?"},
    {"stablehlo", "recv send", "channel_handle is_host_transfer? source_target_pairs?"},
    {"stablehlo", "scatter", "indices_are_sorted? scatter_dimension_numbers unique_indices?"},

    // VHLO spreads each struct into its fields.
    {"vhlo", "convolution", "batch_group_count feature_group_count input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension output_spatial_dimensions padding precision_config rhs_dilation window_reversal window_strides"},
    {"vhlo", "dot_general", "lhs_batching_dimensions lhs_contracting_dimensions precision_config rhs_batching_dimensions rhs_contracting_dimensions"},
    {"vhlo", "dot_general", "accumulation_type allow_imprecise_accumulation lhs_batching_dimensions lhs_component_count lhs_contracting_dimensions lhs_precision_type num_primitive_operations precision_config rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions rhs_precision_type"},
    {"vhlo", "dot_general", "accumulation_type allow_imprecise_accumulation block_scaling_config lhs_batching_dimensions lhs_component_count lhs_contracting_dimensions lhs_precision_type num_primitive_operations precision_config rhs_batching_dimensions rhs_component_count rhs_contracting_dimensions rhs_precision_type sparsity_config"},
    {"vhlo", "dynamic_conv", "batch_group_count feature_group_count input_batch_dimension input_feature_dimension input_spatial_dimensions kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions lhs_dilation output_batch_dimension output_feature_dimension output_spatial_dimensions precision_config rhs_dilation window_reversal window_strides"},
    {"vhlo", "dynamic_gather", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims start_index_map"},
    {"vhlo", "dynamic_gather", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims start_index_map start_indices_batching_dims"},
    {"vhlo", "gather", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims slice_sizes start_index_map"},
    {"vhlo", "gather", "collapsed_slice_dims index_vector_dim indices_are_sorted offset_dims operand_batching_dims slice_sizes start_index_map start_indices_batching_dims"},
    {"vhlo", "recv send", "channel_handle channel_type is_host_transfer"},
    {"vhlo", "recv send", "channel_handle channel_type is_host_transfer source_target_pairs"},
    {"vhlo", "scatter", "index_vector_dim indices_are_sorted inserted_window_dims scatter_dims_to_operand_dims unique_indices update_window_dims"},
    {"vhlo", "scatter", "index_vector_dim indices_are_sorted input_batching_dims inserted_window_dims scatter_dims_to_operand_dims scatter_indices_batching_dims unique_indices update_window_dims"},

    {"chlo",
     "broadcast_add broadcast_and broadcast_atan2 broadcast_complex broadcast_divide "
     "broadcast_maximum broadcast_minimum broadcast_multiply broadcast_next_after broadcast_or "
     "broadcast_polygamma broadcast_power broadcast_remainder broadcast_shift_left "
     "broadcast_shift_right_arithmetic broadcast_shift_right_logical broadcast_subtract "
     "broadcast_xor broadcast_zeta",
     "broadcast_dimensions?"},
    {"chlo", "broadcast_compare", "broadcast_dimensions? compare_type? comparison_direction"},
    {"chlo", "constant_like", "value"},
    {"chlo", "ragged_dot", "precision_config? ragged_dot_dimension_numbers"},
    {"chlo", "top_k", "k"},
    {"chlo", "top_k", "is_stable? k"},

    {"ml_program", "global", "is_mutable? sym_name sym_visibility? type value?"},
    {"ml_program", "global_load global_load_const global_store", "global"},

    // As in the pretty forms, each op's list of mesh axes goes by the name `axes`.
    {"sdy", "all_gather replicated_to_unreduced sharded_to_unreduced", "axes out_sharding"},
    {"sdy", "all_reduce all_slice all_to_all reduce_scatter", "out_sharding axes"},
    {"sdy", "collective_permute", "out_sharding"},
    {"sdy", "manual_computation", "in_shardings manual_axes out_shardings"},
    {"sdy", "mesh", "mesh sym_name"},
    {"sdy", "named_computation", "in_shardings? name out_shardings?"},
    {"sdy", "propagation_barrier", "allowed_direction"},
    {"sdy", "reshard sharding_constraint", "sharding"},
    {"sdy", "sharding_group", "group_id"},
});
// clang-format on

std::vector<Property> parse_layout(std::string_view dialect, std::string_view properties) {
  std::vector<Property> layout;
  const bool is_vhlo = dialect == "vhlo";
  for (std::string_view word : words(properties)) {
    const std::string_view name = word.substr(0, word.find('?'));
    layout.push_back(
        {is_vhlo && name == "channel_handle" ? "channel_id" : name, !is_vhlo && name != word});
  }
  return layout;
}

using LayoutTable = std::multimap<std::string, std::vector<Property>, std::less<>>;

LayoutTable make_layouts() {
  LayoutTable layouts;
  for (const PropertyRow& row : kPropertyRows) {
    for (std::string_view dialect : words(row.dialects)) {
      for (std::string_view op : words(row.ops)) {
        layouts.emplace(fmt::format("{}.{}", dialect, op), parse_layout(dialect, row.properties));
      }
    }
  }
  return layouts;
}

}  // namespace

const std::vector<Property>* find_properties(std::string_view op, size_t count) {
  static const LayoutTable kLayouts = make_layouts();
  for (auto [layout, end] = kLayouts.equal_range(op); layout != end; ++layout) {
    if (layout->second.size() == count) return &layout->second;
  }
  return nullptr;
}

}  // namespace tenon::mlir
