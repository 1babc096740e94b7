// MLIR's own tool knows none of Tenon's dialects. test_tosa_operators.py runs what it lowers.
// RUN: tenon-opt %s --tosa-to-linalg-pipeline | mlir-opt | FileCheck %s --implicit-check-not=tosa. --implicit-check-not=llvm.

// CHECK-LABEL: @main(%arg0: tensor<4xf32>) -> tensor<4xi8>
// CHECK: linalg.generic
// CHECK: math.sin
// CHECK: math.roundeven
// CHECK: arith.fptosi
func.func @main(%x: tensor<4xf32>) -> tensor<4xui8> {
  %0 = tosa.sin %x : (tensor<4xf32>) -> tensor<4xf32>
  %1 = tosa.cast %0 : (tensor<4xf32>) -> tensor<4xui8>
  return %1 : tensor<4xui8>
}
