// RUN: tenon-opt %s --canonicalize | FileCheck %s

!floats = tensor<4xf32>
!ints = tensor<4xi32>

// CHECK-LABEL: @float_identities
// CHECK-NEXT: return %arg0
func.func @float_identities(%x: !floats) -> !floats {
  %one = "ttir.constant"() <{value = dense<1.0> : !floats}> : () -> !floats
  %zero = "ttir.constant"() <{value = dense<0.0> : !floats}> : () -> !floats
  %minus_zero = "ttir.constant"() <{value = dense<-0.0> : !floats}> : () -> !floats
  %lowest = "ttir.constant"() <{value = dense<0xFF800000> : !floats}> : () -> !floats
  %0 = "ttir.multiply"(%one, %x) : (!floats, !floats) -> !floats
  %1 = "ttir.div"(%0, %one) : (!floats, !floats) -> !floats
  %2 = "ttir.add"(%1, %minus_zero) : (!floats, !floats) -> !floats
  %3 = "ttir.subtract"(%2, %zero) : (!floats, !floats) -> !floats
  %4 = "ttir.maximum"(%lowest, %3) : (!floats, !floats) -> !floats
  %5 = "ttir.typecast"(%4) : (!floats) -> !floats
  return %5 : !floats
}

// CHECK-LABEL: @not_identities
// CHECK: ttir.add
// CHECK-NEXT: ttir.subtract
// CHECK-NEXT: ttir.subtract
// CHECK-NEXT: ttir.multiply
// CHECK-NEXT: ttir.maximum
// CHECK-NEXT: ttir.exp
// CHECK-NEXT: ttir.log
func.func @not_identities(%x: !floats) -> !floats {
  %zero = "ttir.constant"() <{value = dense<0.0> : !floats}> : () -> !floats
  %minus_zero = "ttir.constant"() <{value = dense<-0.0> : !floats}> : () -> !floats
  %finite = "ttir.constant"() <{value = dense<-3.40282347E+38> : !floats}> : () -> !floats
  %0 = "ttir.add"(%x, %zero) : (!floats, !floats) -> !floats
  %1 = "ttir.subtract"(%0, %minus_zero) : (!floats, !floats) -> !floats
  %2 = "ttir.subtract"(%zero, %1) : (!floats, !floats) -> !floats
  %3 = "ttir.multiply"(%2, %zero) : (!floats, !floats) -> !floats
  %4 = "ttir.maximum"(%3, %finite) : (!floats, !floats) -> !floats
  %5 = "ttir.exp"(%4) : (!floats) -> !floats
  %6 = "ttir.log"(%5) : (!floats) -> !floats
  return %6 : !floats
}

// CHECK-LABEL: @integer_identities
// CHECK-NEXT: return %arg0
func.func @integer_identities(%x: !ints) -> !ints {
  %zero = "ttir.constant"() <{value = dense<0> : !ints}> : () -> !ints
  %ones = "ttir.constant"() <{value = dense<-1> : !ints}> : () -> !ints
  %0 = "ttir.add"(%zero, %x) : (!ints, !ints) -> !ints
  %1 = "ttir.bitwise_and"(%0, %ones) : (!ints, !ints) -> !ints
  %2 = "ttir.arithmetic_right_shift"(%1, %zero) : (!ints, !ints) -> !ints
  return %2 : !ints
}

// CHECK-LABEL: @exact_reciprocal
// CHECK-DAG: %[[EIGHTH:.*]] = "ttir.constant"() <{value = dense<1.250000e-01>
// CHECK: "ttir.multiply"(%arg0, %[[EIGHTH]])
// CHECK-NEXT: ttir.div
func.func @exact_reciprocal(%x: !floats) -> !floats {
  %eight = "ttir.constant"() <{value = dense<8.0> : !floats}> : () -> !floats
  %three = "ttir.constant"() <{value = dense<3.0> : !floats}> : () -> !floats
  %0 = "ttir.div"(%x, %eight) : (!floats, !floats) -> !floats
  %1 = "ttir.div"(%0, %three) : (!floats, !floats) -> !floats
  return %1 : !floats
}

// CHECK-LABEL: @known_choice
// CHECK-NEXT: %[[Y:.*]] = "ttir.broadcast"(%arg1)
// CHECK-NEXT: return %[[Y]], %arg0
func.func @known_choice(%x: !floats, %y: tensor<1xf32>, %c: tensor<4xi1>) -> (!floats, !floats) {
  %false = "ttir.constant"() <{value = dense<false> : tensor<i1>}> : () -> tensor<i1>
  %0 = "ttir.where"(%false, %x, %y) : (tensor<i1>, !floats, tensor<1xf32>) -> !floats
  %1 = "ttir.where"(%c, %x, %x) : (tensor<4xi1>, !floats, !floats) -> !floats
  return %0, %1 : !floats, !floats
}

// Only a first cast that loses nothing may be skipped.
// CHECK-LABEL: @casts
// CHECK-NEXT: %[[HALF:.*]] = "ttir.typecast"(%arg0)
// CHECK-NEXT: %[[BACK:.*]] = "ttir.typecast"(%[[HALF]])
// CHECK-NEXT: return %arg0, %[[BACK]]
func.func @casts(%x: !floats) -> (!floats, !floats) {
  %0 = "ttir.typecast"(%x) : (!floats) -> tensor<4xf64>
  %1 = "ttir.typecast"(%0) : (tensor<4xf64>) -> !floats
  %2 = "ttir.typecast"(%x) : (!floats) -> tensor<4xf16>
  %3 = "ttir.typecast"(%2) : (tensor<4xf16>) -> !floats
  return %1, %3 : !floats, !floats
}

// CHECK-LABEL: @parts
// CHECK-NEXT: return %arg1
func.func @parts(%x: !floats, %y: !floats) -> !floats {
  %0 = "ttir.complex"(%x, %y) : (!floats, !floats) -> tensor<4xcomplex<f32>>
  %1 = "ttir.imag"(%0) : (tensor<4xcomplex<f32>>) -> !floats
  return %1 : !floats
}

// CHECK-LABEL: @work_at_the_small_size
// CHECK-NEXT: %[[ROOT:.*]] = "ttir.rsqrt"(%arg1) : (tensor<1x4xf32>) -> tensor<1x4xf32>
// CHECK-NEXT: "ttir.multiply"(%arg0, %[[ROOT]])
// CHECK-NEXT: return
func.func @work_at_the_small_size(%x: tensor<8x4xf32>, %y: tensor<1x4xf32>) -> tensor<8x4xf32> {
  %0 = "ttir.broadcast"(%y) <{broadcast_dimensions = [8, 1]}> : (tensor<1x4xf32>) -> tensor<8x4xf32>
  %1 = "ttir.rsqrt"(%0) : (tensor<8x4xf32>) -> tensor<8x4xf32>
  %2 = "ttir.multiply"(%x, %1) : (tensor<8x4xf32>, tensor<8x4xf32>) -> tensor<8x4xf32>
  return %2 : tensor<8x4xf32>
}

// CHECK-LABEL: @permutes_cancel
// CHECK-NEXT: %[[BIAS:.*]] = "ttir.reshape"(%arg1) {{.*}} -> tensor<1x3xf32>
// CHECK-NEXT: %[[SUM:.*]] = "ttir.add"(%arg0, %[[BIAS]])
// CHECK-NEXT: return %[[SUM]]
func.func @permutes_cancel(%x: tensor<2x3xf32>, %bias: tensor<3x1xf32>) -> tensor<2x3xf32> {
  %0 = "ttir.permute"(%x) <{permutation = [1, 0]}> : (tensor<2x3xf32>) -> tensor<3x2xf32>
  %1 = "ttir.add"(%0, %bias) : (tensor<3x2xf32>, tensor<3x1xf32>) -> tensor<3x2xf32>
  %2 = "ttir.permute"(%1) <{permutation = [1, 0]}> : (tensor<3x2xf32>) -> tensor<2x3xf32>
  return %2 : tensor<2x3xf32>
}
