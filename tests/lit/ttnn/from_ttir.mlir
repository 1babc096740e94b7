// RUN: tenon-opt --convert-ttir-to-ttnn --split-input-file --verify-diagnostics %s | FileCheck %s

// CHECK-LABEL: @elementwise
// CHECK: %[[Q:.*]] = "ttnn.divide"(%arg0, %arg1)
// CHECK: "program.elementwise"(%[[Q]]) <{function = "round_away"}>
func.func @elementwise(%a: tensor<2x3xf32>, %b: tensor<3xf32>) -> tensor<2x3xf32> {
  %0 = "ttir.div"(%a, %b) : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  %1 = "ttir.round_away"(%0) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}

// CHECK-LABEL: @clamp_bounds_are_exact
// CHECK: "ttnn.clamp"(%arg0) <{max = 16777217 : i32, min = -3 : i32}>
// CHECK: "ttnn.clamp"(%arg1) <{max = 9223372036854775806 : i64, min = -9007199254740993 : i64}>
// CHECK: "ttnn.clamp"(%arg2) <{max = 1.0000000000000002 : f64, min = 5.000000e-01 : f64}>
func.func @clamp_bounds_are_exact(%a: tensor<4xi32>, %b: tensor<4xi64>, %c: tensor<4xf64>)
    -> (tensor<4xi32>, tensor<4xi64>, tensor<4xf64>) {
  %0 = "ttir.clamp"(%a) {min = -3 : i32, max = 16777217 : i32} : (tensor<4xi32>) -> tensor<4xi32>
  %1 = "ttir.clamp"(%b) {min = -9007199254740993, max = 9223372036854775806} : (tensor<4xi64>) -> tensor<4xi64>
  %2 = "ttir.clamp"(%c) {min = 0.5 : f32, max = 1.0000000000000002} : (tensor<4xf64>) -> tensor<4xf64>
  return %0, %1, %2 : tensor<4xi32>, tensor<4xi64>, tensor<4xf64>
}

// CHECK-LABEL: @dot_with_transposed_weight
// CHECK-NOT: permute
// CHECK: "ttnn.matmul"{{.*}} <{transpose_a = false, transpose_b = true}> : (tensor<1x6x4xf32>, tensor<1x5x4xf32>) -> tensor<1x6x5xf32>
func.func @dot_with_transposed_weight(%a: tensor<2x3x4xf32>, %b: tensor<5x4xf32>) -> tensor<2x3x5xf32> {
  %0 = "ttir.dot_general"(%a, %b) {batch_dims_lhs = [], contract_dims_lhs = [2], batch_dims_rhs = [], contract_dims_rhs = [1]}
      : (tensor<2x3x4xf32>, tensor<5x4xf32>) -> tensor<2x3x5xf32>
  return %0 : tensor<2x3x5xf32>
}

// CHECK-LABEL: @windows_are_spelled_out
// CHECK: "ttnn.conv2d"(%arg0, %arg1) <{dilation = array<i64: 1, 1>, groups = 1 : i64, padding = array<i64: 1, 1, 1, 1>, stride = array<i64: 2, 2>}>
// CHECK: "ttnn.max_pool2d"{{.*}} kernel_size = array<i64: 3, 3>, padding = array<i64: 0, 0, 1, 1>
func.func @windows_are_spelled_out(%x: tensor<1x8x8x3xf32>, %w: tensor<4x3x3x3xf32>) -> tensor<1x2x2x4xf32> {
  %0 = "ttir.conv2d"(%x, %w) {stride = 2, padding = 1, dilation = 1, groups = 1 : i32}
      : (tensor<1x8x8x3xf32>, tensor<4x3x3x3xf32>) -> tensor<1x4x4x4xf32>
  %1 = "ttir.max_pool2d"(%0) {kernel = 3, stride = 2, padding = 0, dilation = 1, ceil_mode = true}
      : (tensor<1x4x4x4xf32>) -> tensor<1x2x2x4xf32>
  return %1 : tensor<1x2x2x4xf32>
}

// CHECK-LABEL: @arange_has_one_dimension
// CHECK: "ttnn.arange"() <{end = 3 : i64, start = 0 : i64, step = 1 : i64}> : () -> tensor<3xi32>
// CHECK: "ttnn.repeat"{{.*}} <{repeat_dims = array<i64: 1, 2>}>
func.func @arange_has_one_dimension() -> tensor<3x2xi32> {
  %0 = "ttir.arange"() {start = 0 : si64, end = 3 : si64, step = 1 : si64, arange_dimension = 0} : () -> tensor<3x2xi32>
  return %0 : tensor<3x2xi32>
}

// CHECK-LABEL: @large_splat_is_not_stored
// CHECK: "program.constant"() <{value = dense<2.000000e+00> : tensor<f32>}>
// CHECK: "ttnn.repeat"
func.func @large_splat_is_not_stored() -> tensor<1000x1000xf32> {
  %0 = "ttir.constant"() {value = dense<2.0> : tensor<1000x1000xf32>} : () -> tensor<1000x1000xf32>
  return %0 : tensor<1000x1000xf32>
}

// CHECK-LABEL: @control_flow
// CHECK: "program.while"(%arg0)
// CHECK:   "ttnn.lt"
// CHECK:   "program.yield"
// CHECK:   "program.case"
// CHECK:     "ttnn.add"
// CHECK-NOT: ttir
func.func @control_flow(%a: tensor<i32>, %n: tensor<i32>) -> tensor<i32> {
  %0 = "ttir.while"(%a) ({
  ^bb0(%i: tensor<i32>):
    %1 = "ttir.lt"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "ttir.yield"(%1) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %1 = "ttir.case"(%i) ({
      %2 = "ttir.add"(%i, %n) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "ttir.yield"(%2) : (tensor<i32>) -> ()
    }) : (tensor<i32>) -> tensor<i32>
    "ttir.yield"(%1) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return %0 : tensor<i32>
}

// -----

func.func @scalar_bodies_need_a_kernel(%a: tensor<4xf32>) -> tensor<4xf32> {
  // expected-error @+1 {{'ttir.sort_by' op is neither a library op nor a kernel}}
  %0 = "ttir.sort_by"(%a) ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    %1 = "ttir.lt"(%x, %y) : (tensor<f32>, tensor<f32>) -> tensor<i1>
    "ttir.yield"(%1) : (tensor<i1>) -> ()
  }) {dim = 0} : (tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}
