// RUN: tenon-opt %s --stablehlo-to-ttir-pipeline | FileCheck %s
// The generic form and the pretty one say the same.
// RUN: tenon-opt %s --mlir-print-op-generic | tenon-opt | tenon-opt --stablehlo-to-ttir-pipeline | FileCheck %s

// CHECK-NOT: @twice
func.func private @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %0 = stablehlo.add %x, %x : tensor<?xf32>
  return %0 : tensor<?xf32>
}

// CHECK-LABEL: @calls_are_inlined_and_specialised
// CHECK: "ttir.add"{{.*}} -> tensor<3xf32>
func.func @calls_are_inlined_and_specialised(%x: tensor<3xf32>) -> tensor<?xf32> {
  %0 = stablehlo.convert %x : (tensor<3xf32>) -> tensor<?xf32>
  %1 = call @twice(%0) : (tensor<?xf32>) -> tensor<?xf32>
  return %1 : tensor<?xf32>
}

// CHECK-LABEL: @tuples(%arg0: tensor<f32>, %arg1: tensor<i32>) -> tensor<i32>
// CHECK-NEXT: return %arg1
func.func @tuples(%pair: tuple<tensor<f32>, tensor<i32>>) -> tensor<i32> {
  %0 = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<f32>, tensor<i32>>) -> tensor<i32>
  return %0 : tensor<i32>
}

// CHECK-LABEL: @convolution
// CHECK: "ttir.conv2d"{{.*}}groups = 2
func.func @convolution(%x: tensor<1x8x8x4xf32>, %w: tensor<3x3x2x6xf32>) -> tensor<1x4x4x6xf32> {
  %0 = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f],
      window = {stride = [2, 2], pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
      : (tensor<1x8x8x4xf32>, tensor<3x3x2x6xf32>) -> tensor<1x4x4x6xf32>
  return %0 : tensor<1x4x4x6xf32>
}

// CHECK-LABEL: @reductions
// CHECK: "ttir.sum"(%arg0)
// CHECK: "ttir.reduce"(%arg0
// CHECK: "ttir.subtract"
func.func @reductions(%x: tensor<2x3xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %0 = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
  %1 = stablehlo.reduce(%x init: %zero) across dimensions = [1] : (tensor<2x3xf32>, tensor<f32>) -> tensor<2xf32>
   reducer(%a: tensor<f32>, %b: tensor<f32>) {
    %difference = stablehlo.subtract %a, %b : tensor<f32>
    stablehlo.return %difference : tensor<f32>
  }
  return %0, %1 : tensor<2xf32>, tensor<2xf32>
}

// CHECK-LABEL: @loop
// CHECK: "ttir.while"(%arg0)
// CHECK: "ttir.lt"
// CHECK: "ttir.square"
func.func @loop(%x: tensor<f32>, %limit: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.while(%y = %x) : tensor<f32>
   cond {
    %below = stablehlo.compare LT, %y, %limit : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %below : tensor<i1>
  } do {
    %next = chlo.square %y : tensor<f32> -> tensor<f32>
    stablehlo.return %next : tensor<f32>
  }
  return %0 : tensor<f32>
}

func.func private @decomposition(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.negate %x : tensor<f32>
  return %0 : tensor<f32>
}

// CHECK-LABEL: @only_a_composite_of_chlo_is_the_op_itself
// CHECK-NEXT: "ttir.acosh"
// CHECK-NEXT: "ttir.neg"
// CHECK-NEXT: "ttir.neg"
func.func @only_a_composite_of_chlo_is_the_op_itself(%x: tensor<f32>) -> tensor<f32> {
  %0 = stablehlo.composite "chlo.acosh" %x {decomposition = @decomposition} : (tensor<f32>) -> tensor<f32>
  %1 = stablehlo.composite "chlo.unknown" %0 {decomposition = @decomposition} : (tensor<f32>) -> tensor<f32>
  %2 = stablehlo.composite "stablehlo.abs" %1 {decomposition = @decomposition} : (tensor<f32>) -> tensor<f32>
  return %2 : tensor<f32>
}
