// RUN: tenon-opt --cpu-layout=cpu=haswell %s | FileCheck %s

// 40 columns are 5 vectors of AVX2, in panels of 2.
// The folder is to evaluate the packing, but not its undoing.
// CHECK-LABEL: @weights_go_in_panels
// CHECK: "ttir.pad"{{.*}} -> tensor<1x2x48xi8>
// CHECK: "ttir.permute"{{.*}} -> tensor<1x3x2x16x1xi8>
// CHECK: "ttir.permute"{{.*}} {ttir.keep}
// CHECK: %[[VIEW:.*]] = "ttir.slice_static"{{.*}} -> tensor<1x2x40xi8>
// CHECK: "ttir.dot_general"(%arg0, %[[VIEW]]){{.*}} {cpu.packed}
func.func @weights_go_in_panels(%x: tensor<1x12x2xf32>) -> tensor<1x12x40xf32> {
  %w = "ttir.constant"() {value = dense<"0x000102030405060708090A0B0C0D0E0F101112131415161718191A1B1C1D1E1F202122232425262728292A2B2C2D2E2F303132333435363738393A3B3C3D3E3F404142434445464748494A4B4C4D4E4F"> : tensor<1x2x40xi8>} : () -> tensor<1x2x40xi8>
  %y = "ttir.dot_general"(%x, %w) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (tensor<1x12x2xf32>, tensor<1x2x40xi8>) -> tensor<1x12x40xf32>
  return %y : tensor<1x12x40xf32>
}

// CHECK-LABEL: @arguments_stay
// CHECK-NEXT: "ttir.dot_general"(%arg0, %arg1)
// CHECK-NOT: cpu.packed
func.func @arguments_stay(%x: tensor<1x12x2xf32>, %w: tensor<1x2x40xf32>) -> tensor<1x12x40xf32> {
  %y = "ttir.dot_general"(%x, %w) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (tensor<1x12x2xf32>, tensor<1x2x40xf32>) -> tensor<1x12x40xf32>
  return %y : tensor<1x12x40xf32>
}

// The products of narrow floats are not rounded before they are summed.
// CHECK-LABEL: @query_times_keys
// CHECK: "ttir.multiply"{{.*}} -> tensor<3x1x50x64xf32>
// CHECK: "ttir.sum"{{.*}} -> tensor<3x1x50xf32>
// CHECK-NOT: dot_general
func.func @query_times_keys(%q: tensor<3x1x64xbf16>, %k: tensor<3x50x64xbf16>) -> tensor<3x1x50xbf16> {
  %t = "ttir.permute"(%k) {permutation = [0, 2, 1]} : (tensor<3x50x64xbf16>) -> tensor<3x64x50xbf16>
  %y = "ttir.dot_general"(%q, %t) {batch_dims_lhs = 0, contract_dims_lhs = 2, batch_dims_rhs = 0, contract_dims_rhs = 1} : (tensor<3x1x64xbf16>, tensor<3x64x50xbf16>) -> tensor<3x1x50xbf16>
  return %y : tensor<3x1x50xbf16>
}
