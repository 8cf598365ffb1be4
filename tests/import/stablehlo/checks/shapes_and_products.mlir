// Ops that no longer appear in what JAX prints, bounded dimensions, and quantized tensors.

!bounded = tensor<?xi32, #stablehlo.bounds<4>>

func.func @a_dimension_shrinks_within_its_bound() {
  %x = stablehlo.constant dense<[1, 2, 3, 4]> : tensor<4xi32>
  %three = stablehlo.constant dense<3> : tensor<i32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0 = stablehlo.set_dimension_size %x, %three, dim = 0 : (tensor<4xi32>, tensor<i32>) -> !bounded
  %size = stablehlo.get_dimension_size %0, dim = 0 : (!bounded) -> tensor<i32>
  check.expect_eq %size, %three : tensor<i32>
  %sum = stablehlo.reduce(%0 init: %zero) applies stablehlo.add across dimensions = [0]
      : (!bounded, tensor<i32>) -> tensor<i32>
  check.expect_eq_const %sum, dense<6> : tensor<i32>
  return
}

func.func @dot_takes_vectors_and_matrices() {
  %m = stablehlo.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>
  %v = stablehlo.constant dense<[5, 6]> : tensor<2xi32>
  %0 = stablehlo.dot %m, %v : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq_const %0, dense<[17, 39]> : tensor<2xi32>
  %1 = stablehlo.dot %v, %m : (tensor<2xi32>, tensor<2x2xi32>) -> tensor<2xi32>
  check.expect_eq_const %1, dense<[23, 34]> : tensor<2xi32>
  return
}

func.func @a_convolution_reverses_its_window() {
  %x = stablehlo.constant dense<[[[1, 2, 4]]]> : tensor<1x1x3xi32>
  %k = stablehlo.constant dense<[[[1, 10]]]> : tensor<1x1x2xi32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, f, 0]x[o, i, 0]->[b, f, 0],
      window = {reverse = [true]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64}
      : (tensor<1x1x3xi32>, tensor<1x1x2xi32>) -> tensor<1x1x2xi32>
  check.expect_eq_const %0, dense<[[[12, 24]]]> : tensor<1x1x2xi32>
  return
}

func.func @a_scatter_drops_a_window_that_sticks_out() {
  %x = stablehlo.constant dense<0> : tensor<4xi32>
  %at = stablehlo.constant dense<[[3], [0], [-1]]> : tensor<3x1xi32>
  %new = stablehlo.constant dense<[[1, 2], [3, 4], [5, 6]]> : tensor<3x2xi32>
  %0 = "stablehlo.scatter"(%x, %at, %new) ({
  ^bb0(%old: tensor<i32>, %update: tensor<i32>):
    stablehlo.return %update : tensor<i32>
  }) {scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1],
      scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}
      : (tensor<4xi32>, tensor<3x1xi32>, tensor<3x2xi32>) -> tensor<4xi32>
  check.expect_eq_const %0, dense<[3, 4, 0, 0]> : tensor<4xi32>
  return
}

// -----

!by_column = tensor<2x2x!quant.uniform<i4:f32:1, {0.5, 2.0}>>
!by_row = tensor<2x2x!quant.uniform<i4:f32:0, {0.5, 2.0}>>
!narrow = tensor<4x!quant.uniform<u8<1:200>:f32, 0.5:10>>
!odd_zero = tensor<2x!quant.uniform<u8:f32, 1.0:1>>

func.func @scales_follow_their_dimension() {
  %w = stablehlo.constant dense<[[0.5, 4.0], [-1.0, -6.0]]> : tensor<2x2xf32>
  %q = stablehlo.uniform_quantize %w : (tensor<2x2xf32>) -> !by_column
  %t = stablehlo.transpose %q, dims = [1, 0] : (!by_column) -> !by_row
  %x = stablehlo.constant dense<[1.0, 10.0]> : tensor<2xf32>
  %0 = stablehlo.dot_general %x, %t, contracting_dims = [0] x [1]
      : (tensor<2xf32>, !by_row) -> tensor<2xf32>
  check.expect_eq_const %0, dense<[-9.5, -56.0]> : tensor<2xf32>
  return
}

func.func @quantizing_adds_the_zero_point_before_it_rounds_a_tie() {
  %x = stablehlo.constant dense<[0.5, 1.5]> : tensor<2xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<2xf32>) -> !odd_zero
  %0 = stablehlo.bitcast_convert %q : (!odd_zero) -> tensor<2xui8>
  check.expect_eq_const %0, dense<[2, 2]> : tensor<2xui8>
  return
}

func.func @quantizing_rounds_to_even_and_clamps() {
  %x = stablehlo.constant dense<[0.25, 0.75, -1.0e9, 1.0e9]> : tensor<4xf32>
  %q = stablehlo.uniform_quantize %x : (tensor<4xf32>) -> !narrow
  %0 = stablehlo.bitcast_convert %q : (!narrow) -> tensor<4xui8>
  check.expect_eq_const %0, dense<[10, 12, 1, 200]> : tensor<4xui8>
  return
}

func.func @a_batch_norm_subtracts_a_large_mean_before_it_scales() {
  %x = stablehlo.constant dense<[[1000.0, 101325.0]]> : tensor<1x2xf32>
  %mean = stablehlo.constant dense<[1000.0, 101325.0]> : tensor<2xf32>
  %variance = stablehlo.constant dense<[0.0, 2.0]> : tensor<2xf32>
  %scale = stablehlo.constant dense<1.0> : tensor<2xf32>
  %offset = stablehlo.constant dense<0.1> : tensor<2xf32>
  %0 = "stablehlo.batch_norm_inference"(%x, %scale, %offset, %mean, %variance)
      {epsilon = 1.0e-5 : f32, feature_index = 1 : i64}
      : (tensor<1x2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2xf32>)
      -> tensor<1x2xf32>
  check.expect_eq_const %0, dense<0.1> : tensor<1x2xf32>
  return
}
