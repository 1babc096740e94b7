// RUN: tenon-opt --split-input-file --cpu-fuse=cpu=haswell %s | FileCheck %s

// A chain and its views are one nest, and equal kernels share a function.
// CHECK-LABEL: @chains
// CHECK-NEXT: "program.kernel"(%arg0) {{.*}}symbol = "kernel0"
// CHECK-NEXT: "program.kernel"(%arg1) {{.*}}symbol = "kernel0"
// CHECK: func.func @kernel0
// CHECK-NEXT: "ttir.permute"
// CHECK-NEXT: "ttir.exp"(%{{.*}}) :
// CHECK-NEXT: "ttir.neg"(%{{.*}}) {cpu.root}
// CHECK-NOT: @kernel1
!t = tensor<512x512xf32>
func.func @chains(%a: !t, %b: !t) -> (!t, !t) {
  %0 = "ttir.permute"(%a) {permutation = [1, 0]} : (!t) -> !t
  %1 = "ttir.exp"(%0) : (!t) -> !t
  %2 = "ttir.neg"(%1) : (!t) -> !t
  %3 = "ttir.permute"(%b) {permutation = [1, 0]} : (!t) -> !t
  %4 = "ttir.exp"(%3) : (!t) -> !t
  %5 = "ttir.neg"(%4) : (!t) -> !t
  return %2, %5 : !t, !t
}

// -----

// Each task normalises one row. The exponentials are computed once, and leave no tensor behind.
// CHECK-LABEL: @rows_share_a_kernel
// CHECK-NEXT: "program.kernel"(%arg0) {{.*}} -> tensor<64x1024xf32>
// CHECK-NEXT: return
// CHECK: func.func @kernel0{{.*}} {cpu.parts = 64 : i64}
// CHECK-NEXT: "ttir.exp"{{.*}} {cpu.root}
// CHECK-NEXT: "ttir.sum"{{.*}} {cpu.root}
// CHECK-NEXT: "ttir.div"{{.*}} {cpu.root}
!t = tensor<64x1024xf32>
func.func @rows_share_a_kernel(%x: !t) -> !t {
  %0 = "ttir.exp"(%x) : (!t) -> !t
  %1 = "ttir.sum"(%0) {dim_arg = [1], keep_dim = true} : (!t) -> tensor<64x1xf32>
  %2 = "ttir.div"(%0, %1) : (!t, tensor<64x1xf32>) -> !t
  return %2 : !t
}

// -----

// Every row needs the sums of whole columns, so the tasks cannot be rows.
// CHECK-LABEL: @columns_do_not
// CHECK-COUNT-2: "program.kernel"
!t = tensor<512x1024xf32>
func.func @columns_do_not(%x: !t) -> !t {
  %0 = "ttir.sum"(%x) {dim_arg = [0], keep_dim = true} : (!t) -> tensor<1x1024xf32>
  %1 = "ttir.div"(%x, %0) : (!t, tensor<1x1024xf32>) -> !t
  return %1 : !t
}

// -----

// What follows a product joins it; what feeds it is computed once, before.
// CHECK-LABEL: @epilogue
// CHECK: func.func @kernel0
// CHECK-NEXT: "ttir.tanh"{{.*}} {cpu.root}
// CHECK: func.func @kernel1
// CHECK-NEXT: "ttir.dot_general"
// CHECK-NOT: cpu.root
// CHECK-NEXT: "ttir.add"{{.*}} {cpu.root}
!t = tensor<1x256x256xf32>
func.func @epilogue(%x: !t, %w: !t, %bias: tensor<256xf32>) -> !t {
  %0 = "ttir.tanh"(%x) : (!t) -> !t
  %1 = "ttir.dot_general"(%0, %w) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (!t, !t) -> !t
  %2 = "ttir.add"(%1, %bias) : (!t, tensor<256xf32>) -> !t
  return %2 : !t
}

// -----

// CHECK-LABEL: @library_ops_and_reshapes_stay
// CHECK-NEXT: "program.kernel"(%arg0)
// CHECK-NEXT: "ttir.reshape"
// CHECK-NEXT: "ttir.tan"
// CHECK-NEXT: "program.kernel"
func.func @library_ops_and_reshapes_stay(%x: tensor<2x3xcomplex<f32>>) -> tensor<6xcomplex<f32>> {
  %0 = "ttir.neg"(%x) : (tensor<2x3xcomplex<f32>>) -> tensor<2x3xcomplex<f32>>
  %1 = "ttir.reshape"(%0) {shape = [6]} : (tensor<2x3xcomplex<f32>>) -> tensor<6xcomplex<f32>>
  %2 = "ttir.tan"(%1) : (tensor<6xcomplex<f32>>) -> tensor<6xcomplex<f32>>
  %3 = "ttir.add"(%2, %1) : (tensor<6xcomplex<f32>>, tensor<6xcomplex<f32>>) -> tensor<6xcomplex<f32>>
  return %3 : tensor<6xcomplex<f32>>
}
