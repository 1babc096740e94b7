// RUN: tenon-opt %s | FileCheck %s
// RUN: tenon-opt %s --convert-tosa-to-ttir --canonicalize | FileCheck %s --check-prefix=TTIR

// CHECK-LABEL: @half
// CHECK-NEXT: {max_val = 6.550400e+04 : f16, min_val = -6.550400e+04 : f16}
// TTIR-LABEL: @half
// TTIR-NEXT: "ttir.clamp"
func.func @half(%x: tensor<2xf16>) -> tensor<2xf16> {
  %0 = tosa.clamp %x {min_int = 0 : i64, max_int = 0 : i64, min_fp = -3.4e38 : f32, max_fp = 3.4e38 : f32} : (tensor<2xf16>) -> tensor<2xf16>
  return %0 : tensor<2xf16>
}

// CHECK-LABEL: @bytes_as_properties
// CHECK-NEXT: {max_val = 127 : i8, min_val = 3 : i8}
func.func @bytes_as_properties(%x: tensor<2xi8>) -> tensor<2xi8> {
  %0 = "tosa.clamp"(%x) <{max_fp = 0.0 : f32, max_int = 2147483647 : i64, min_fp = 0.0 : f32, min_int = 3 : i64}> : (tensor<2xi8>) -> tensor<2xi8>
  return %0 : tensor<2xi8>
}
