// RUN: tenon-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a result with the input's shape and type}}
  %0 = "ttir.clamp"(%a) <{min = 0.0 : f32, max = 1.0 : f32}> : (tensor<4xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a result with the input's shape and type}}
  %0 = "ttir.clamp"(%a) <{min = 0.0 : f32, max = 1.0 : f32}> : (tensor<4xf32>) -> tensor<4xbf16>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{cannot have a NaN bound}}
  %0 = "ttir.clamp"(%a) <{min = 0x7FC00000 : f32, max = 1.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xi32>) {
  // expected-error @+1 {{cannot have a NaN bound}}
  %0 = "ttir.clamp"(%a) <{min = 0 : i32, max = 0x7FC00000 : f32}> : (tensor<4xi32>) -> tensor<4xi32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs min <= max}}
  %0 = "ttir.clamp"(%a) <{min = 2.0 : f32, max = 1.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xi64>) {
  // expected-error @+1 {{needs min <= max}}
  %0 = "ttir.clamp"(%a) <{min = 9007199254740993 : i64, max = 9007199254740992.0 : f64}> : (tensor<4xi64>) -> tensor<4xi64>
  return
}

// -----

func.func @f(%a: tensor<4xui8>) {
  // expected-error @+1 {{needs min <= max}}
  %0 = "ttir.clamp"(%a) <{min = 200 : ui8, max = 100 : ui8}> : (tensor<4xui8>) -> tensor<4xui8>
  return
}

// -----

func.func @f(%a: tensor<4xcomplex<f32>>) {
  // expected-error @+1 {{is not defined for elements of 'complex<f32>'}}
  %0 = "ttir.clamp"(%a) <{min = 0, max = 1}> : (tensor<4xcomplex<f32>>) -> tensor<4xcomplex<f32>>
  return
}
