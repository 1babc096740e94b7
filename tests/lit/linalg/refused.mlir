// RUN: tenon-opt %s --ttir-to-linalg-pipeline --verify-diagnostics

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'ttir.digamma' op has no form in Linalg}}
  %0 = "ttir.digamma"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
