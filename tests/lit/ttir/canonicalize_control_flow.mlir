// RUN: tenon-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: @invariant_is_not_carried
// CHECK-NEXT: %[[LAST:.*]] = "ttir.while"(%arg1)
// CHECK-NEXT: ^bb0(%[[X:.*]]: tensor<i32>):
// CHECK-NEXT: "ttir.lt"(%[[X]], %arg0)
// CHECK: return %arg0, %[[LAST]]
func.func @invariant_is_not_carried(%limit: tensor<i32>, %first: tensor<i32>) -> (tensor<i32>, tensor<i32>) {
  %0:2 = "ttir.while"(%limit, %first) ({
  ^bb0(%n: tensor<i32>, %x: tensor<i32>):
    %1 = "ttir.lt"(%x, %n) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "ttir.yield"(%1) : (tensor<i1>) -> ()
  }, {
  ^bb0(%n: tensor<i32>, %x: tensor<i32>):
    %1 = "ttir.add"(%x, %x) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    "ttir.yield"(%n, %1) : (tensor<i32>, tensor<i32>) -> ()
  }) : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>)
  return %0#0, %0#1 : tensor<i32>, tensor<i32>
}

// CHECK-LABEL: @negative_index_takes_the_last_branch
// CHECK-NEXT: return %arg1
func.func @negative_index_takes_the_last_branch(%a: tensor<f32>, %b: tensor<f32>) -> tensor<f32> {
  %index = "ttir.constant"() <{value = dense<-1> : tensor<i32>}> : () -> tensor<i32>
  %0 = "ttir.case"(%index) ({
    "ttir.yield"(%a) : (tensor<f32>) -> ()
  }, {
    "ttir.yield"(%b) : (tensor<f32>) -> ()
  }) : (tensor<i32>) -> tensor<f32>
  return %0 : tensor<f32>
}
