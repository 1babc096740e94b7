// A model with a check, for the searches for faults to start from.
func.func @main(%x: tensor<2x3xf32>, %i: tensor<2x3xi64>) -> tensor<2x3xf32> {
  %y = stablehlo.sqrt %x : tensor<2x3xf32>
  %finite = stablehlo.is_finite %y : (tensor<2x3xf32>) -> tensor<2x3xi1>
  stablehlo.custom_call @tenon.check(%finite, %x, %i)
    {error_message = "{0} has no root, at {1}", error_kind = "ValueError"}
    : (tensor<2x3xi1>, tensor<2x3xf32>, tensor<2x3xi64>) -> ()
  return %y : tensor<2x3xf32>
}
