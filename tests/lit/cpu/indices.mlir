// The worked examples of Index.h: 8 lanes, and a row that is broadcast.
// RUN: tenon-opt --split-input-file --cpu-fuse=cpu=haswell --cpu-emit=cpu=haswell %s | FileCheck %s --implicit-check-not=arith.divui --implicit-check-not=arith.remui

// The loop of 111 splits into 3 x 37, and the division cancels.
// CHECK-LABEL: @cancels
// CHECK-COUNT-3: scf.for
// CHECK-NOT: masked
// CHECK: arith.addf {{.*}} : vector<8xf32>
func.func @cancels(%x: tensor<3x37xf32>, %row: tensor<37xf32>) -> tensor<3x37xf32> {
  %0 = "ttir.add"(%x, %row) : (tensor<3x37xf32>, tensor<37xf32>) -> tensor<3x37xf32>
  return %0 : tensor<3x37xf32>
}

// -----

// 32 does not divide 104, so no split helps. Only a scalar is divided, and the lanes stay adjacent.
// CHECK-LABEL: @divides_a_scalar
// CHECK: arith.divui {{.*}} : i64
// CHECK: arith.remui {{.*}} : i64
// CHECK-NOT: gather
func.func @divides_a_scalar(%row: tensor<1x32xf32>) -> tensor<104xf32> {
  %0 = "ttir.broadcast"(%row) {broadcast_dimensions = [4, 1]} : (tensor<1x32xf32>) -> tensor<4x32xf32>
  %1 = "ttir.reshape"(%0) {shape = [128]} : (tensor<4x32xf32>) -> tensor<128xf32>
  %2 = "ttir.slice_static"(%1) {begins = [0], ends = [104], step = [1]} : (tensor<128xf32>) -> tensor<104xf32>
  return %2 : tensor<104xf32>
}

// -----

// A vector may straddle a multiple of 37.
// CHECK-LABEL: @divides_each_lane
// CHECK: arith.divui {{.*}} : vector<8xi32>
// CHECK: arith.remui {{.*}} : vector<8xi32>
// CHECK: llvm.intr.masked.gather
func.func @divides_each_lane(%row: tensor<1x37xf32>) -> tensor<104xf32> {
  %0 = "ttir.broadcast"(%row) {broadcast_dimensions = [3, 1]} : (tensor<1x37xf32>) -> tensor<3x37xf32>
  %1 = "ttir.reshape"(%0) {shape = [111]} : (tensor<3x37xf32>) -> tensor<111xf32>
  %2 = "ttir.slice_static"(%1) {begins = [0], ends = [104], step = [1]} : (tensor<111xf32>) -> tensor<104xf32>
  return %2 : tensor<104xf32>
}
