// RUN: tenon-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @infinite_bounds
// CHECK-NEXT: return %arg0, %arg1, %arg2, %arg3
func.func @infinite_bounds(%a: tensor<4xf32>, %b: tensor<4xbf16>, %c: tensor<4xf64>, %d: tensor<4xf8E4M3FN>) -> (tensor<4xf32>, tensor<4xbf16>, tensor<4xf64>, tensor<4xf8E4M3FN>) {
  %0 = "ttir.clamp"(%a) <{min = 0xFF800000 : f32, max = 0x7F800000 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "ttir.clamp"(%b) <{min = 0xFF80 : bf16, max = 0x7F80 : bf16}> : (tensor<4xbf16>) -> tensor<4xbf16>
  %2 = "ttir.clamp"(%c) <{min = 0xFF800000 : f32, max = 0x7F800000 : f32}> : (tensor<4xf64>) -> tensor<4xf64>
  %3 = "ttir.clamp"(%d) <{min = 0xFF800000 : f32, max = 0x7F800000 : f32}> : (tensor<4xf8E4M3FN>) -> tensor<4xf8E4M3FN>
  return %0, %1, %2, %3 : tensor<4xf32>, tensor<4xbf16>, tensor<4xf64>, tensor<4xf8E4M3FN>
}

// These turn infinities into finite values, even if the bound is beyond the type.
// CHECK-LABEL: @finite_bounds
// CHECK-COUNT-3: ttir.clamp
func.func @finite_bounds(%a: tensor<4xf32>, %b: tensor<4xf16>) -> (tensor<4xf32>, tensor<4xf16>, tensor<4xf32>) {
  %0 = "ttir.clamp"(%a) <{min = -3.40282347E+38 : f32, max = 3.40282347E+38 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "ttir.clamp"(%b) <{min = -1.0E+30 : f32, max = 1.0E+30 : f32}> : (tensor<4xf16>) -> tensor<4xf16>
  %2 = "ttir.clamp"(%a) <{min = 0xFF800000 : f32, max = 1.0E+300 : f64}> : (tensor<4xf32>) -> tensor<4xf32>
  return %0, %1, %2 : tensor<4xf32>, tensor<4xf16>, tensor<4xf32>
}

// CHECK-LABEL: @integer_bounds
// CHECK-NEXT: %[[SHORT:.*]] = "ttir.clamp"(%arg0) <{max = 127 : i32, min = -127 : i32}>
// CHECK-NEXT: return %arg0, %arg1, %arg0, %[[SHORT]]
func.func @integer_bounds(%a: tensor<4xi8>, %b: tensor<4xui8>) -> (tensor<4xi8>, tensor<4xui8>, tensor<4xi8>, tensor<4xi8>) {
  %0 = "ttir.clamp"(%a) <{min = -128 : i8, max = 127 : i8}> : (tensor<4xi8>) -> tensor<4xi8>
  %1 = "ttir.clamp"(%b) <{min = -1 : i32, max = 256 : i32}> : (tensor<4xui8>) -> tensor<4xui8>
  %2 = "ttir.clamp"(%a) <{min = 0xFF800000 : f32, max = 1000.0 : f32}> : (tensor<4xi8>) -> tensor<4xi8>
  %3 = "ttir.clamp"(%a) <{min = -127 : i32, max = 127 : i32}> : (tensor<4xi8>) -> tensor<4xi8>
  return %0, %1, %2, %3 : tensor<4xi8>, tensor<4xui8>, tensor<4xi8>, tensor<4xi8>
}

// CHECK-LABEL: @merge
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = 5.000000e+00 : f32, min = 3.000000e+00 : f32}>
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = 7.000000e+00 : f32, min = 7.000000e+00 : f32}>
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = -1.000000e+00 : f32, min = -1.000000e+00 : f32}>
// CHECK-NEXT: return
func.func @merge(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) {
  %inner = "ttir.clamp"(%a) <{min = 2.0 : f32, max = 5.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %overlap = "ttir.clamp"(%inner) <{min = 3 : i32, max = 9 : i32}> : (tensor<4xf32>) -> tensor<4xf32>
  %above = "ttir.clamp"(%inner) <{min = 7.0 : f32, max = 9.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %below = "ttir.clamp"(%inner) <{min = -3.0 : f32, max = -1.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return %overlap, %above, %below : tensor<4xf32>, tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @merge_orders_zeros
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = 1.000000e+00 : f32, min = 0.000000e+00 : f32}>
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = -0.000000e+00 : f32, min = -0.000000e+00 : f32}>
func.func @merge_orders_zeros(%a: tensor<4xf32>) -> (tensor<4xf32>, tensor<4xf32>) {
  %0 = "ttir.clamp"(%a) <{min = -0.0 : f32, max = 1.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %1 = "ttir.clamp"(%0) <{min = 0.0 : f32, max = 2.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  %2 = "ttir.clamp"(%1) <{min = -1.0 : f32, max = -0.0 : f32}> : (tensor<4xf32>) -> tensor<4xf32>
  return %1, %2 : tensor<4xf32>, tensor<4xf32>
}

// CHECK-LABEL: @merge_keeps_every_bit
// CHECK-NEXT: "ttir.clamp"(%arg0) <{max = 9223372036854775806 : i64, min = 9007199254740993 : i64}>
// CHECK-NEXT: "ttir.clamp"(%arg1) <{max = 6.550400e+04 : f16, min = 0.000000e+00 : f16}>
func.func @merge_keeps_every_bit(%a: tensor<4xi64>, %b: tensor<4xf16>) -> (tensor<4xi64>, tensor<4xf16>) {
  %0 = "ttir.clamp"(%a) <{min = 9007199254740992, max = 9223372036854775806}> : (tensor<4xi64>) -> tensor<4xi64>
  %1 = "ttir.clamp"(%0) <{min = 9007199254740993, max = 9223372036854775807}> : (tensor<4xi64>) -> tensor<4xi64>
  %2 = "ttir.clamp"(%b) <{min = -1.0E+30 : f32, max = 1.0E+30 : f32}> : (tensor<4xf16>) -> tensor<4xf16>
  %3 = "ttir.clamp"(%2) <{min = 0.0 : f32, max = 0x7F800000 : f32}> : (tensor<4xf16>) -> tensor<4xf16>
  return %1, %3 : tensor<4xi64>, tensor<4xf16>
}
