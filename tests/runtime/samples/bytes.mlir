func.func @main(%x: tensor<3x70xui8>, %w: tensor<70x40xi8> {tenon.param = "w"}) -> tensor<3x40xi32> {
  %a = stablehlo.convert %x : (tensor<3x70xui8>) -> tensor<3x70xi32>
  %b = stablehlo.convert %w : (tensor<70x40xi8>) -> tensor<70x40xi32>
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0]
      : (tensor<3x70xi32>, tensor<70x40xi32>) -> tensor<3x40xi32>
  return %y : tensor<3x40xi32>
}
