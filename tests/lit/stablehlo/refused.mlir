// RUN: tenon-opt %s --split-input-file --verify-diagnostics --stablehlo-to-ttir-pipeline

func.func @main(%token: !stablehlo.token) {
  // expected-error @+1 {{a program takes data only as arguments}}
  %0:2 = "stablehlo.infeed"(%token) : (!stablehlo.token) -> (tensor<f32>, !stablehlo.token)
  return
}

// -----

func.func @main(%x: tensor<f32>) {
  // expected-error @+1 {{my_kernel}}
  %0 = stablehlo.custom_call @my_kernel(%x) : (tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  // expected-error @+1 {{is recursive}}
  %0 = call @main(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}

// -----

func.func @main(%x: tensor<4xf32>, %shape: tensor<2xi32>) -> tensor<?x?xf32> {
  // expected-error @+1 {{to follow from constants and the shapes of the inputs}}
  %0 = stablehlo.dynamic_reshape %x, %shape : (tensor<4xf32>, tensor<2xi32>) -> tensor<?x?xf32>
  return %0 : tensor<?x?xf32>
}
