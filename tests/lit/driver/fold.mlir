// RUN: tenon-opt --ttir-fold-constants %s | FileCheck %s

// CHECK-LABEL: @chain
// CHECK-NEXT: %[[C:.*]] = "ttir.constant"() <{value = dense<{{\[}}[10, 30], [200, 400]]>
// CHECK-NEXT: "ttir.add"(%arg0, %[[C]])
func.func @chain(%x: tensor<2x2xi32>) -> tensor<2x2xi32> {
  %w = "ttir.constant"() {value = dense<[[1, 2], [3, 4]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %s = "ttir.constant"() {value = dense<[10, 100]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "ttir.multiply"(%w, %s) : (tensor<2x2xi32>, tensor<2xi32>) -> tensor<2x2xi32>
  %1 = "ttir.permute"(%0) {permutation = [1, 0]} : (tensor<2x2xi32>) -> tensor<2x2xi32>
  %2 = "ttir.add"(%x, %1) : (tensor<2x2xi32>, tensor<2x2xi32>) -> tensor<2x2xi32>
  return %2 : tensor<2x2xi32>
}

// CHECK-LABEL: @narrow_types
// CHECK-DAG: dense<[true, false, false]> : tensor<3xi1>
// CHECK-DAG: dense<[-8, 1, -2]> : tensor<3xi4>
func.func @narrow_types() -> (tensor<3xi1>, tensor<3xi4>) {
  %a = "ttir.constant"() {value = dense<[-8, -1, 2]> : tensor<3xi4>} : () -> tensor<3xi4>
  %0 = "ttir.neg"(%a) : (tensor<3xi4>) -> tensor<3xi4>
  %1 = "ttir.eq"(%a, %0) : (tensor<3xi4>, tensor<3xi4>) -> tensor<3xi1>
  return %1, %0 : tensor<3xi1>, tensor<3xi4>
}

// A broadcast is not stored, but does not stand in the way of what follows it.
// CHECK-LABEL: @expansion
// CHECK-DAG: "ttir.broadcast"
// CHECK-DAG: "ttir.constant"() <{value = dense<[100, 200]> : tensor<2xi32>}>
// CHECK-NOT: "ttir.sum"
func.func @expansion() -> (tensor<100x2xi32>, tensor<2xi32>) {
  %a = "ttir.constant"() {value = dense<[[1, 2]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0 = "ttir.broadcast"(%a) {broadcast_dimensions = [100, 1]} : (tensor<1x2xi32>) -> tensor<100x2xi32>
  %1 = "ttir.sum"(%0) {keep_dim = false, dim_arg = [0]} : (tensor<100x2xi32>) -> tensor<2xi32>
  return %0, %1 : tensor<100x2xi32>, tensor<2xi32>
}

// CHECK-LABEL: @huge_intermediate
// CHECK: "ttir.broadcast"
// CHECK: "ttir.sum"
func.func @huge_intermediate() -> tensor<2xi32> {
  %a = "ttir.constant"() {value = dense<[[1, 2]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %0 = "ttir.broadcast"(%a) {broadcast_dimensions = [10000000000, 1]} : (tensor<1x2xi32>) -> tensor<10000000000x2xi32>
  %1 = "ttir.sum"(%0) {keep_dim = false, dim_arg = [0]} : (tensor<10000000000x2xi32>) -> tensor<2xi32>
  return %1 : tensor<2xi32>
}

// CHECK-LABEL: @packing
// CHECK-NEXT: %[[C:.*]] = "ttir.constant"() <{value = dense_resource<[[PACKED:.*]]> : tensor<300xi8>}>
// CHECK-NEXT: "ttir.slice_static"(%[[C]])
// CHECK: dialect_resources
// CHECK-NOT: weight:
// CHECK: [[PACKED]]: "0x01000000070809{{(00)+}}"
// CHECK-NOT: weight:
func.func @packing() -> tensor<3xi8> {
  %a = "ttir.constant"() {value = dense_resource<weight> : tensor<3xi8>} : () -> tensor<3xi8>
  %0 = "ttir.pad"(%a) {padding = [0, 297], value = 0 : i8} : (tensor<3xi8>) -> tensor<300xi8>
  %1 = "ttir.slice_static"(%0) {begins = [0], ends = [3], step = [1], ttir.keep} : (tensor<300xi8>) -> tensor<3xi8>
  return %1 : tensor<3xi8>
}

{-# dialect_resources: { builtin: { weight: "0x01000000070809" } } #-}
