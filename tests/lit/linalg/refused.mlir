// RUN: tenon-opt %s --ttir-to-linalg-pipeline --verify-diagnostics --split-input-file

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'ttir.lgamma' op has no form in Linalg}}
  %0 = "ttir.lgamma"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

func.func @main(%holds: tensor<4xi1>) {
  // expected-error @+1 {{'ttir.check' op has no form in Linalg}}
  "ttir.check"(%holds) <{message = "no"}> : (tensor<4xi1>) -> ()
  return
}

// -----

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'ttir.sort_by' op has no form in Linalg}}
  %0 = "ttir.sort_by"(%x) <{dim = 0 : i64}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = "ttir.lt"(%a, %b) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "ttir.yield"(%less) : (tensor<i1>) -> ()
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// -----

// Kernels call C's function, for which MLIR has no op.
func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'ttir.lgamma' op has no form in Linalg}}
  %0 = "ttir.lgamma"(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
