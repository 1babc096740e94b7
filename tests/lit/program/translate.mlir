// RUN: split-file %s %t
// RUN: tenon-opt --stablehlo-to-ttir-pipeline --ttir-to-ttnn-backend-pipeline %t/clamp.mlir -o %t/ttnn.mlir
// RUN: FileCheck %s --check-prefix=TTNN < %t/ttnn.mlir
// RUN: tenon-translate --ttnn-to-flatbuffer %t/ttnn.mlir -o %t/clamp.tenon
// RUN: tenon inspect %t/clamp.tenon | FileCheck %s --check-prefix=FILE
// RUN: tenon-opt --ttnn-show-plan %t/ttnn.mlir | FileCheck %s --check-prefix=PLAN
// RUN: tenon-opt --stablehlo-to-ttir-pipeline --ttir-to-ttnn-backend-pipeline=target=cpu %t/clamp.mlir | FileCheck %s --check-prefix=CPU
// RUN: not tenon-opt --stablehlo-to-ttir-pipeline --ttir-to-ttnn-backend-pipeline=target=gpu %t/clamp.mlir 2>&1 | FileCheck %s --check-prefix=TARGET

// RUN: not tenon-translate --ttnn-to-flatbuffer %t/clamp.mlir -o %t/bad.tenon 2>&1 | FileCheck %s --check-prefix=STAGE
// RUN: not tenon-translate --ttnn-to-flatbuffer %t/shapes.mlir -o %t/bad.tenon 2>&1 | FileCheck %s --check-prefix=SHAPES
// RUN: not tenon-translate --ttnn-to-flatbuffer %t/native.mlir -o %t/bad.tenon 2>&1 | FileCheck %s --check-prefix=NATIVE
// RUN: not test -e %t/bad.tenon

//--- clamp.mlir
// TTNN: "ttnn.clamp"(%arg0) <{max = 16777217 : i32, min = -1 : i32}>
// FILE: EltwiseOp kind=Clamp params=ClampOpParams min=-1 max=16777217
// PLAN: "program.clamp"{{.*}}["Result 0"]
// CPU: program.target = "cpu"
// CPU-NOT: "ttir.
// TARGET: unknown target `gpu`
// STAGE: 'stablehlo.constant' op is not supported
func.func @main(%x: tensor<4xi32>) -> tensor<4xi32> {
  %min = stablehlo.constant dense<-1> : tensor<i32>
  %max = stablehlo.constant dense<16777217> : tensor<i32>
  %0 = stablehlo.clamp %min, %x, %max : (tensor<i32>, tensor<4xi32>, tensor<i32>) -> tensor<4xi32>
  return %0 : tensor<4xi32>
}

//--- shapes.mlir
// SHAPES: error: {{.*}}shapes.mlir:3:8
func.func @main(%x: tensor<2x3xf32>) -> tensor<9x9xf32> {
  %0 = "ttnn.permute"(%x) {permutation = array<i64: 1, 0>} : (tensor<2x3xf32>) -> tensor<9x9xf32>
  return %0 : tensor<9x9xf32>
}

//--- native.mlir
// NATIVE: program.native needs the bytes of a `library`
module attributes {program.native = {cpu = "x86-64"}} {
  func.func @main() {
    return
  }
}
