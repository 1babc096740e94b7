// RUN: tenon-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @empty_result
// CHECK-NEXT: %[[EMPTY:.*]] = "ttir.constant"() <{value = dense<> : tensor<0x3xf32>}>
// CHECK-NEXT: return %[[EMPTY]]
func.func @empty_result(%x: tensor<0x3xf32>) -> tensor<0x3xf32> {
  %0 = "ttir.exp"(%x) : (tensor<0x3xf32>) -> tensor<0x3xf32>
  return %0 : tensor<0x3xf32>
}

// CHECK-LABEL: @identities_remain
// CHECK-DAG: %[[LOWEST:.*]] = "ttir.constant"() <{value = dense<0xFF800000>
// CHECK-DAG: %[[ZERO:.*]] = "ttir.constant"() <{value = dense<0.000000e+00>
// CHECK: return %[[LOWEST]], %[[ZERO]], %arg1
func.func @identities_remain(%x: tensor<0xf32>, %init: tensor<f32>) -> (tensor<f32>, tensor<f32>, tensor<f32>) {
  %0 = "ttir.max"(%x) <{keep_dim = false}> : (tensor<0xf32>) -> tensor<f32>
  %1 = "ttir.dot_general"(%x, %x) <{batch_dims_lhs = [], contract_dims_lhs = [0], batch_dims_rhs = [], contract_dims_rhs = [0]}> : (tensor<0xf32>, tensor<0xf32>) -> tensor<f32>
  %2 = "ttir.reduce"(%x, %init) <{dims = [0]}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    "ttir.yield"(%b) : (tensor<f32>) -> ()
  }) : (tensor<0xf32>, tensor<f32>) -> tensor<f32>
  return %0, %1, %2 : tensor<f32>, tensor<f32>, tensor<f32>
}

// CHECK-LABEL: @only_padding
// CHECK-NEXT: dense<7> : tensor<i8>
// CHECK-NOT: ttir.pad
// CHECK: ttir.broadcast
func.func @only_padding(%x: tensor<0xi8>) -> tensor<3xi8> {
  %0 = "ttir.pad"(%x) <{padding = [1, 2], value = 7.0 : f32}> : (tensor<0xi8>) -> tensor<3xi8>
  return %0 : tensor<3xi8>
}

// CHECK-LABEL: @nothing_added
// CHECK-NEXT: return %arg0
func.func @nothing_added(%x: tensor<3xi32>, %none: tensor<0xi32>, %updates: tensor<0x1xi32>) -> tensor<3xi32> {
  %0 = "ttir.concat"(%none, %x) <{dim = 0 : si32}> : (tensor<0xi32>, tensor<3xi32>) -> tensor<3xi32>
  %1 = "ttir.scatter_slices"(%0, %none, %updates) <{dims = [0], operandSegmentSizes = array<i32: 1, 1, 1>}> ({
  ^bb0(%a: tensor<i32>, %b: tensor<i32>):
    "ttir.yield"(%b) : (tensor<i32>) -> ()
  }) : (tensor<3xi32>, tensor<0xi32>, tensor<0x1xi32>) -> tensor<3xi32>
  return %1 : tensor<3xi32>
}
