// RUN: tenon-opt %s --convert-tosa-to-ttir | FileCheck %s
// RUN: tenon-opt %s --convert-tosa-to-ttir=cast=legacy | FileCheck %s --check-prefix=LEGACY

// CHECK: "ttir.convert"(%arg0) <{overflow = "wrap", rounding = "nearest_even"}>
// LEGACY: "ttir.convert"(%arg0) <{overflow = "saturate", rounding = "add_half"}>
func.func @main(%x: tensor<2xf32>) -> tensor<2xi8> {
  %0 = tosa.cast %x : (tensor<2xf32>) -> tensor<2xi8>
  return %0 : tensor<2xi8>
}
