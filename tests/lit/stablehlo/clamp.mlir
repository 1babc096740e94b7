// RUN: tenon-opt %s --stablehlo-to-ttir-pipeline | FileCheck %s
// RUN: tenon-opt %s --stablehlo-to-ttir-pipeline --ttir-to-ttnn-backend-pipeline | FileCheck %s --check-prefix=TTNN

// CHECK-LABEL: @scalars
// CHECK: "ttir.clamp"(%arg0) <{max = 16777217 : i32, min = -3 : i32}>
// TTNN-LABEL: @scalars
// TTNN: "ttnn.clamp"(%arg0) <{max = 16777217 : i32, min = -3 : i32}>
func.func @scalars(%x: tensor<4xi32>) -> tensor<4xi32> {
  %min = stablehlo.constant dense<-3> : tensor<i32>
  %max = stablehlo.constant dense<16777217> : tensor<4xi32>
  %0 = stablehlo.clamp %min, %x, %max : (tensor<i32>, tensor<4xi32>, tensor<4xi32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

// CHECK-LABEL: @behind_convert_reshape_and_broadcast
// CHECK: "ttir.clamp"(%arg0) <{max = 6.000000e+00 : f32, min = 2.000000e+00 : f32}>
func.func @behind_convert_reshape_and_broadcast(%x: tensor<4xf32>) -> tensor<4xf32> {
  %two = stablehlo.constant dense<2> : tensor<1xi32>
  %real = stablehlo.convert %two : (tensor<1xi32>) -> tensor<1xf32>
  %min = stablehlo.reshape %real : (tensor<1xf32>) -> tensor<f32>
  %six = stablehlo.constant dense<6.0> : tensor<f32>
  %max = stablehlo.broadcast_in_dim %six, dims = [] : (tensor<f32>) -> tensor<4xf32>
  %0 = stablehlo.clamp %min, %x, %max : (tensor<f32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @unknown_bounds
// CHECK-NEXT: %[[RAISED:.*]] = "ttir.maximum"(%arg1, %arg0)
// CHECK-NEXT: "ttir.minimum"(%[[RAISED]], %arg2)
func.func @unknown_bounds(%min: tensor<f32>, %x: tensor<4xf32>, %max: tensor<4xf32>) -> tensor<4xf32> {
  %0 = stablehlo.clamp %min, %x, %max : (tensor<f32>, tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return %0 : tensor<4xf32>
}

// CHECK-LABEL: @nan_and_inverted_bounds
// CHECK-NOT: ttir.clamp
// CHECK-COUNT-2: ttir.minimum
// CHECK-NOT: ttir.clamp
func.func @nan_and_inverted_bounds(%x: tensor<f32>) -> (tensor<f32>, tensor<f32>) {
  %nan = stablehlo.constant dense<0x7FC00000> : tensor<f32>
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %two = stablehlo.constant dense<2.0> : tensor<f32>
  %0 = stablehlo.clamp %nan, %x, %one : tensor<f32>
  %1 = stablehlo.clamp %two, %x, %one : tensor<f32>
  return %0, %1 : tensor<f32>, tensor<f32>
}
