// One dense layer in StableHLO: relu(x @ transpose(w / 2)), for a constant w.
func.func @main(%x: tensor<2x2xf32>) -> tensor<2x8xf32> {
  %w = stablehlo.constant dense<[[2., 0.], [0., 2.], [-2., 0.], [0., -2.],
                                 [2., 2.], [-2., -2.], [2., -2.], [-2., 2.]]> : tensor<8x2xf32>
  %two = stablehlo.constant dense<2.0> : tensor<8x2xf32>
  %half = stablehlo.divide %w, %two : tensor<8x2xf32>
  %product = stablehlo.dot_general %x, %half, contracting_dims = [1] x [1]
      : (tensor<2x2xf32>, tensor<8x2xf32>) -> tensor<2x8xf32>
  %y = call @relu(%product) : (tensor<2x8xf32>) -> tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}

func.func private @relu(%x: tensor<2x8xf32>) -> tensor<2x8xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<2x8xf32>
  %y = stablehlo.maximum %x, %zero : tensor<2x8xf32>
  return %y : tensor<2x8xf32>
}
