// RUN: tenon-opt --convert-ttir-device-ops %s | FileCheck %s --check-prefix=DEVICE
// RUN: tenon-opt --ttir-hide-constants --ttir-fold-constants %s | FileCheck %s --check-prefix=HIDDEN

// DEVICE: "ttir.constant"
// DEVICE: "ttnn.neg"
// DEVICE: "ttir.popcount"
// DEVICE: "ttir.sort_by"
// DEVICE:   "ttir.constant"
// DEVICE:   "ttir.add"

// HIDDEN: "program.constant"
// HIDDEN: "ttir.neg"
// HIDDEN: "ttir.popcount"
// HIDDEN: "ttir.sort_by"
// HIDDEN:   "ttir.constant"
func.func @main() -> tensor<2xi32> {
  %c = "ttir.constant"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "ttir.neg"(%c) : (tensor<2xi32>) -> tensor<2xi32>
  %1 = "ttir.popcount"(%0) : (tensor<2xi32>) -> tensor<2xi32>
  %2 = "ttir.sort_by"(%1) ({
  ^bb0(%x: tensor<i32>, %y: tensor<i32>):
    %one = "ttir.constant"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %3 = "ttir.add"(%x, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %4 = "ttir.le"(%3, %y) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "ttir.yield"(%4) : (tensor<i1>) -> ()
  }) {dim = 0} : (tensor<2xi32>) -> tensor<2xi32>
  return %2 : tensor<2xi32>
}
