// RUN: tenon-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @nothing_moves
// CHECK-NEXT: return %arg0
func.func @nothing_moves(%x: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "ttir.reshape"(%x) <{shape = [-1]}> : (tensor<2x3xf32>) -> tensor<6xf32>
  %1 = "ttir.reshape"(%0) <{shape = [2, 3]}> : (tensor<6xf32>) -> tensor<2x3xf32>
  %2 = "ttir.broadcast"(%1) <{broadcast_dimensions = [1, 1]}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %3 = "ttir.pad"(%2) <{padding = [0, 0, 0, 0], value = 1.0}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %4 = "ttir.reverse"(%3) <{dimensions = [1]}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  %5 = "ttir.reverse"(%4) <{dimensions = [1]}> : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return %5 : tensor<2x3xf32>
}

// CHECK-LABEL: @permutes
// CHECK-NEXT: "ttir.permute"(%arg0) <{permutation = array<i64: 2, 1, 0>}>
// CHECK-NEXT: "ttir.reshape"(%arg1)
// CHECK-NEXT: return
func.func @permutes(%x: tensor<2x3x4xf32>, %y: tensor<2x1x4xf32>) -> (tensor<4x3x2xf32>, tensor<1x2x4xf32>) {
  %0 = "ttir.permute"(%x) <{permutation = [1, 2, 0]}> : (tensor<2x3x4xf32>) -> tensor<3x4x2xf32>
  %1 = "ttir.permute"(%0) <{permutation = [1, 0, 2]}> : (tensor<3x4x2xf32>) -> tensor<4x3x2xf32>
  %2 = "ttir.permute"(%y) <{permutation = [1, 0, 2]}> : (tensor<2x1x4xf32>) -> tensor<1x2x4xf32>
  return %1, %2 : tensor<4x3x2xf32>, tensor<1x2x4xf32>
}

// CHECK-LABEL: @slices
// CHECK-NEXT: "ttir.slice_static"(%arg0) <{begins = [5 : i32], ends = [18 : i32], step = [6 : i32]}>
// CHECK-NEXT: return
func.func @slices(%x: tensor<20xf32>) -> tensor<3xf32> {
  %0 = "ttir.slice_static"(%x) <{begins = [3], ends = [20], step = [2]}> : (tensor<20xf32>) -> tensor<9xf32>
  %1 = "ttir.slice_static"(%0) <{begins = [1], ends = [9], step = [3]}> : (tensor<9xf32>) -> tensor<3xf32>
  return %1 : tensor<3xf32>
}

// CHECK-LABEL: @slice_of_concat
// CHECK-NEXT: %[[BOTH:.*]] = "ttir.concat"
// CHECK-NEXT: %[[ACROSS:.*]] = "ttir.slice_static"(%[[BOTH]])
// CHECK-NEXT: return %arg1, %[[ACROSS]]
func.func @slice_of_concat(%x: tensor<2xf32>, %y: tensor<3xf32>) -> (tensor<3xf32>, tensor<3xf32>) {
  %0 = "ttir.concat"(%x, %y) <{dim = -1 : si32}> : (tensor<2xf32>, tensor<3xf32>) -> tensor<5xf32>
  %1 = "ttir.slice_static"(%0) <{begins = [2], ends = [5], step = [1]}> : (tensor<5xf32>) -> tensor<3xf32>
  %2 = "ttir.slice_static"(%0) <{begins = [1], ends = [4], step = [1]}> : (tensor<5xf32>) -> tensor<3xf32>
  return %1, %2 : tensor<3xf32>, tensor<3xf32>
}

// CHECK-LABEL: @broadcast_moves_last
// CHECK-NEXT: %[[X:.*]] = "ttir.reshape"(%arg0) {{.*}} -> tensor<3x1xf32>
// CHECK-NEXT: "ttir.broadcast"(%[[X]]) <{broadcast_dimensions = array<i64: 1, 5>}>
// CHECK-NEXT: return
func.func @broadcast_moves_last(%x: tensor<1x1x3xf32>) -> tensor<3x5xf32> {
  %0 = "ttir.broadcast"(%x) <{broadcast_dimensions = [2, 1, 1]}> : (tensor<1x1x3xf32>) -> tensor<2x1x3xf32>
  %1 = "ttir.broadcast"(%0) <{broadcast_dimensions = [1, 4, 1]}> : (tensor<2x1x3xf32>) -> tensor<2x4x3xf32>
  %2 = "ttir.reshape"(%1) <{shape = [8, 3]}> : (tensor<2x4x3xf32>) -> tensor<8x3xf32>
  %3 = "ttir.permute"(%2) <{permutation = [1, 0]}> : (tensor<8x3xf32>) -> tensor<3x8xf32>
  %4 = "ttir.slice_static"(%3) <{begins = [0, 2], ends = [3, 7], step = [1, 1]}> : (tensor<3x8xf32>) -> tensor<3x5xf32>
  return %4 : tensor<3x5xf32>
}

// CHECK-LABEL: @tiling_stays
// CHECK-NEXT: ttir.broadcast
// CHECK-NEXT: ttir.reshape
func.func @tiling_stays(%x: tensor<1x3xf32>) -> tensor<3x2xf32> {
  %0 = "ttir.broadcast"(%x) <{broadcast_dimensions = [2, 1]}> : (tensor<1x3xf32>) -> tensor<2x3xf32>
  %1 = "ttir.reshape"(%0) <{shape = [3, 2]}> : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return %1 : tensor<3x2xf32>
}
