// RUN: tenon-opt %s --ttir-simplify | FileCheck %s
// RUN: tenon-opt %s --ttir-simplify=exact | FileCheck %s --check-prefix=EXACT

!image = tensor<1x4x4x2xf32>
!matrix = tensor<2x2xf32>
!channels = tensor<2xf32>

// CHECK-LABEL: @conv2d
// CHECK-DAG: %[[W:.*]] = "ttir.constant"{{.*}} -> tensor<2x2x1x1xf32>
// CHECK-DAG: %[[SCALE:.*]] = "ttir.constant"() <{value = dense<[3.000000e+00, 4.000000e+00]>
// CHECK-DAG: %[[SHIFT:.*]] = "ttir.constant"() <{value = dense<[3.200000e+01, 7.800000e+01]>
// CHECK: %[[SUMS:.*]] = "ttir.conv2d"(%arg0, %[[W]])
// CHECK-NEXT: %[[SCALED:.*]] = "ttir.multiply"(%[[SUMS]], %[[SCALE]])
// CHECK-NEXT: %[[Y:.*]] = "ttir.add"(%[[SCALED]], %[[SHIFT]])
// CHECK-NEXT: return %[[Y]]
// EXACT-LABEL: @conv2d
// EXACT: ttir.conv2d
// EXACT-NEXT: ttir.subtract
// EXACT-NEXT: ttir.multiply
// EXACT-NEXT: ttir.add
func.func @conv2d(%x: !image) -> !image {
  %w = "ttir.constant"() <{value = dense<[[[[1.0]], [[2.0]]], [[[3.0]], [[4.0]]]]> : tensor<2x2x1x1xf32>}> : () -> tensor<2x2x1x1xf32>
  %bias = "ttir.constant"() <{value = dense<[[[[10.0, 20.0]]]]> : tensor<1x1x1x2xf32>}> : () -> tensor<1x1x1x2xf32>
  %mean = "ttir.constant"() <{value = dense<[1.0, 2.0]> : !channels}> : () -> !channels
  %gamma = "ttir.constant"() <{value = dense<[3.0, 4.0]> : !channels}> : () -> !channels
  %beta = "ttir.constant"() <{value = dense<[5.0, 6.0]> : !channels}> : () -> !channels
  %0 = "ttir.conv2d"(%x, %w, %bias) <{stride = 1, padding = 0, dilation = 1, groups = 1 : i32}> : (!image, tensor<2x2x1x1xf32>, tensor<1x1x1x2xf32>) -> !image
  %1 = "ttir.subtract"(%0, %mean) : (!image, !channels) -> !image
  %2 = "ttir.multiply"(%gamma, %1) : (!channels, !image) -> !image
  %3 = "ttir.add"(%2, %beta) : (!image, !channels) -> !image
  return %3 : !image
}

// CHECK-LABEL: @zero_deviation_stays
// CHECK: ttir.dot_general
// CHECK-NEXT: ttir.div
// CHECK-NEXT: ttir.multiply
func.func @zero_deviation_stays(%x: !matrix, %w: !matrix) -> !matrix {
  %deviation = "ttir.constant"() <{value = dense<[0.0, 5.0]> : !channels}> : () -> !channels
  %gamma = "ttir.constant"() <{value = dense<[3.0, 4.0]> : !channels}> : () -> !channels
  %0 = "ttir.dot_general"(%x, %w) <{batch_dims_lhs = [], contract_dims_lhs = [1], batch_dims_rhs = [], contract_dims_rhs = [1]}> : (!matrix, !matrix) -> !matrix
  %1 = "ttir.div"(%0, %deviation) : (!matrix, !channels) -> !matrix
  %2 = "ttir.multiply"(%1, %gamma) : (!matrix, !channels) -> !matrix
  return %2 : !matrix
}

// CHECK-LABEL: @scale_by_row_stays
// CHECK: ttir.dot_general
// CHECK-NEXT: ttir.multiply
// CHECK-NEXT: ttir.multiply
func.func @scale_by_row_stays(%x: !matrix, %w: !matrix) -> !matrix {
  %scale = "ttir.constant"() <{value = dense<[[3.0], [5.0]]> : tensor<2x1xf32>}> : () -> tensor<2x1xf32>
  %0 = "ttir.dot_general"(%x, %w) <{batch_dims_lhs = [], contract_dims_lhs = [1], batch_dims_rhs = [], contract_dims_rhs = [0]}> : (!matrix, !matrix) -> !matrix
  %1 = "ttir.multiply"(%0, %scale) : (!matrix, tensor<2x1xf32>) -> !matrix
  %2 = "ttir.multiply"(%1, %scale) : (!matrix, tensor<2x1xf32>) -> !matrix
  return %2 : !matrix
}
