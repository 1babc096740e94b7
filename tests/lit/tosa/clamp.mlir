// RUN: tenon-opt %s --convert-tosa-to-ttir --canonicalize | FileCheck %s

// CHECK-LABEL: @infinite_bounds
// CHECK-NEXT: return %arg0, %arg1, %arg2
func.func @infinite_bounds(%a: tensor<2xf32>, %b: tensor<2xf16>, %c: tensor<2xbf16>) -> (tensor<2xf32>, tensor<2xf16>, tensor<2xbf16>) {
  %0 = tosa.clamp %a {min_val = 0xFF800000 : f32, max_val = 0x7F800000 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  %1 = tosa.clamp %b {min_val = 0xFC00 : f16, max_val = 0x7C00 : f16} : (tensor<2xf16>) -> tensor<2xf16>
  %2 = tosa.clamp %c {min_val = 0xFF80 : bf16, max_val = 0x7F80 : bf16} : (tensor<2xbf16>) -> tensor<2xbf16>
  return %0, %1, %2 : tensor<2xf32>, tensor<2xf16>, tensor<2xbf16>
}

// CHECK-LABEL: @ignored_nan_becomes_the_minimum
// CHECK: "ttir.where"
func.func @ignored_nan_becomes_the_minimum(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = tosa.clamp %x {min_val = 0xFF800000 : f32, max_val = 0x7F800000 : f32, nan_mode = IGNORE} : (tensor<2xf32>) -> tensor<2xf32>
  return %0 : tensor<2xf32>
}

// CHECK-LABEL: @largest_finite_bounds
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = 6.550400e+04 : f16, min = -6.550400e+04 : f16}>
func.func @largest_finite_bounds(%x: tensor<2xf16>) -> tensor<2xf16> {
  %0 = tosa.clamp %x {min_val = -65504.0 : f16, max_val = 65504.0 : f16} : (tensor<2xf16>) -> tensor<2xf16>
  return %0 : tensor<2xf16>
}

// CHECK-LABEL: @integers
// CHECK-NEXT: %[[UPPER:.*]] = "ttir.clamp"(%arg1) <{max = 200 : ui8, min = 100 : ui8}>
// CHECK-NEXT: return %arg0, %arg1, %[[UPPER]]
func.func @integers(%a: tensor<2xi8>, %b: tensor<2xui8>) -> (tensor<2xi8>, tensor<2xui8>, tensor<2xui8>) {
  %0 = tosa.clamp %a {min_val = -128 : i8, max_val = 127 : i8} : (tensor<2xi8>) -> tensor<2xi8>
  %1 = tosa.clamp %b {min_val = 0 : ui8, max_val = 255 : ui8} : (tensor<2xui8>) -> tensor<2xui8>
  %2 = tosa.clamp %b {min_val = 100 : ui8, max_val = 200 : ui8} : (tensor<2xui8>) -> tensor<2xui8>
  return %0, %1, %2 : tensor<2xi8>, tensor<2xui8>, tensor<2xui8>
}
