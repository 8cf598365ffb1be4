// One function that needs every kind of memory, and whose arithmetic is exact.
module {
  ml_program.global private mutable @total(dense<100> : tensor<4xi32>) : tensor<4xi32>

  // %w is packed into panels. %table is copied, in more than one block, so by more than one thread.
  func.func @main(%x: tensor<?x64xf32> loc("x"),
                  %w: tensor<64x64xf32> {tenon.param = "w"},
                  %table: tensor<66000xi32> {tenon.param = "table"})
      -> (tensor<?x64xf32>, tensor<4xi32>) {
    %hidden = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0]
        : (tensor<?x64xf32>, tensor<64x64xf32>) -> tensor<?x64xf32>
    %y = stablehlo.dot_general %hidden, %w, contracting_dims = [1] x [0]
        : (tensor<?x64xf32>, tensor<64x64xf32>) -> tensor<?x64xf32>

    %entries = stablehlo.slice %table [0:66000:21999] : (tensor<66000xi32>) -> tensor<4xi32>
    %factors = stablehlo.constant dense<[2, 3, 5, 7]> : tensor<4xi32>
    %step = stablehlo.multiply %entries, %factors : tensor<4xi32>
    %before = ml_program.global_load @total : tensor<4xi32>
    %after = stablehlo.add %before, %step : tensor<4xi32>
    ml_program.global_store @total = %after : tensor<4xi32>
    return %y, %after : tensor<?x64xf32>, tensor<4xi32>
  }
}
