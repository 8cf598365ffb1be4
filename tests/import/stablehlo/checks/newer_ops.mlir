// Ops, attributes and custom calls that JAX 0.10 does not write.

func.func @base_two() {
  %x = stablehlo.constant dense<[-3.0, 0.0, 20.0]> : tensor<3xf32>
  %powers = stablehlo.exp2 %x : tensor<3xf32>
  check.expect_eq_const %powers, dense<[0.125, 1.0, 1048576.0]> : tensor<3xf32>
  %exponents = stablehlo.log2 %powers : tensor<3xf32>
  check.expect_eq %exponents, %x : tensor<3xf32>
  return
}

func.func @fma() {
  %a = stablehlo.constant dense<[1.5, -2.0]> : tensor<2xbf16>
  %0 = stablehlo.fma %a, %a, %a : tensor<2xbf16>
  check.expect_eq_const %0, dense<[3.75, 2.0]> : tensor<2xbf16>
  return
}

func.func @gamma_functions() {
  %x = stablehlo.constant dense<4.0> : tensor<f32>
  %0 = stablehlo.custom_call @cpu_lgamma_ffi(%x) : (tensor<f32>) -> tensor<f32>
  check.expect_almost_eq_const %0, dense<1.791759> : tensor<f32>
  %1 = stablehlo.custom_call @cpu_digamma_ffi(%x) : (tensor<f32>) -> tensor<f32>
  check.expect_almost_eq_const %1, dense<1.256118> : tensor<f32>
  return
}

func.func @groups_by_mesh_axes() {
  %x = stablehlo.constant dense<[1, 2]> : tensor<2xi32>
  %0 = "stablehlo.all_gather"(%x) {
    all_gather_dim = 0 : i64,
    replica_groups = #stablehlo.replica_group_mesh_axes<
      mesh = #stablehlo.mesh<axes = [<name = "a", size = 1>]>,
      axes = [#stablehlo.axis_ref<name = "a">]>
  } : (tensor<2xi32>) -> tensor<2xi32>
  check.expect_eq %0, %x : tensor<2xi32>
  return
}

func.func @a_bound_of_ulps_is_unsigned() {
  %a = stablehlo.constant dense<1.0> : tensor<f32>
  %b = stablehlo.constant dense<2.0> : tensor<f32>
  check.expect_close %a, %b, max_ulp_difference = 18446744073709551615 : tensor<f32>, tensor<f32>
  return
}
