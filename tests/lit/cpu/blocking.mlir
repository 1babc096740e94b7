// The worked example of Blocking.h.
// RUN: tenon-opt --split-input-file --cpu-fuse=cpu=haswell --cpu-emit=cpu=haswell %s | FileCheck %s

// Each of 64 panels is one task. Scratch holds a block of 1024 x 16, and 171 tiles of 6 x 16.
// CHECK-LABEL: @copied
// CHECK: scratch_bytes = 131200 {{.*}} tasks = 64 :
func.func @copied(%a: tensor<1x1024x4096xf32>, %b: tensor<1x4096x1024xf32>) -> tensor<1x1024x1024xf32> {
  %0 = "ttir.dot_general"(%a, %b) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (tensor<1x1024x4096xf32>, tensor<1x4096x1024xf32>) -> tensor<1x1024x1024xf32>
  return %0 : tensor<1x1024x1024xf32>
}

// -----

// Each panel meets 8 slabs, and scratch holds only the 22 tiles of one.
// CHECK-LABEL: @packed
// CHECK: scratch_bytes = 8448 {{.*}} tasks = 512 :
func.func @packed(%a: tensor<1x1024x4096xf32>, %panels: tensor<64x4096x16xf32>) -> tensor<1x1024x1024xf32> {
  %rows = "ttir.permute"(%panels) {permutation = [1, 0, 2]} : (tensor<64x4096x16xf32>) -> tensor<4096x64x16xf32>
  %b = "ttir.reshape"(%rows) {shape = [1, 4096, 1024]} : (tensor<4096x64x16xf32>) -> tensor<1x4096x1024xf32>
  %0 = "ttir.dot_general"(%a, %b) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1, cpu.packed} : (tensor<1x1024x4096xf32>, tensor<1x4096x1024xf32>) -> tensor<1x1024x1024xf32>
  return %0 : tensor<1x1024x1024xf32>
}
