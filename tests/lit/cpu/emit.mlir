// RUN: tenon-opt --split-input-file --cpu-fuse --cpu-emit=cpu=skylake-avx512 %s | FileCheck %s --check-prefixes=CHECK,AVX512
// RUN: tenon-opt --split-input-file --cpu-fuse --cpu-emit=cpu=haswell %s | FileCheck %s --check-prefixes=CHECK,AVX2

// A broadcast splits the loop instead of dividing, and the 5 elements left of a row are masked.
// CHECK-LABEL: @map
// CHECK: tasks = 1
// CHECK-NOT: arith.divui
// AVX512: arith.addf {{.*}} : vector<16xf32>
// AVX2: arith.addf {{.*}} : vector<8xf32>
// CHECK-NOT: gather
// CHECK: llvm.intr.masked.store {{.*}} vector<8xf32>
func.func @map(%x: tensor<3x37xf32>, %row: tensor<37xf32>) -> tensor<3x37xf32> {
  %0 = "ttir.add"(%x, %row) : (tensor<3x37xf32>, tensor<37xf32>) -> tensor<3x37xf32>
  return %0 : tensor<3x37xf32>
}

// -----

// The lanes go where memory is contiguous: along the rows here, and across the columns below.
// CHECK-LABEL: @row_sums
// CHECK-NOT: gather
// CHECK: vector.shuffle
func.func @row_sums(%x: tensor<64x64xf32>) -> tensor<64xf32> {
  %0 = "ttir.sum"(%x) {dim_arg = [1], keep_dim = false} : (tensor<64x64xf32>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// CHECK-LABEL: @column_sums
// CHECK-NOT: {{gather|vector.shuffle}}
// CHECK: llvm.return
func.func @column_sums(%x: tensor<64x64xf32>) -> tensor<64xf32> {
  %0 = "ttir.sum"(%x) {dim_arg = [0], keep_dim = false} : (tensor<64x64xf32>) -> tensor<64xf32>
  return %0 : tensor<64xf32>
}

// -----

// The tile follows the registers: 8 by 3 vectors of 32, and 6 by 2 of 16. Four steps are
// written out together.
// CHECK-LABEL: @matmul
// CHECK: scratch_bytes = {{[1-9]}}
// AVX512-COUNT-96: vector.fma {{.*}} : vector<16xf32>
// AVX2-COUNT-48: vector.fma {{.*}} : vector<8xf32>
// CHECK-NOT: vector.fma
func.func @matmul(%a: tensor<1x48x100xf32>, %b: tensor<1x100x96xf32>) -> tensor<1x48x96xf32> {
  %0 = "ttir.dot_general"(%a, %b) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (tensor<1x48x100xf32>, tensor<1x100x96xf32>) -> tensor<1x48x96xf32>
  return %0 : tensor<1x48x96xf32>
}
