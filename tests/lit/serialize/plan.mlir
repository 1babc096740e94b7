// RUN: tenon-opt --ttnn-show-plan %s | FileCheck %s --implicit-check-not=ttnn.copy

!t = tensor<16xf32>

// CHECK-LABEL: @reuse
// CHECK-SAME: arena_bytes = 128
// CHECK: "a"{{.*}}["Arena 0"]
// CHECK: "b"{{.*}}["Arena 64"]
// CHECK: "c"{{.*}}["Arena 0"]
// CHECK: "d"{{.*}}["Result 0"]
// CHECK: "ttnn.reshape"{{.*}}["Result 0"]
func.func @reuse(%x: !t) -> tensor<4x4xf32> {
  %0 = "ttnn.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %1 = "ttnn.kernel"(%0) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %2 = "ttnn.kernel"(%1) {symbol = "c", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %3 = "ttnn.kernel"(%2) {symbol = "d", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %4 = "ttnn.reshape"(%3) : (!t) -> tensor<4x4xf32>
  return %4 : tensor<4x4xf32>
}

// CHECK-LABEL: @warm_before_low
// CHECK: "b"{{.*}}["Arena 64"]
// CHECK: "e"{{.*}}["Arena 64"]
func.func @warm_before_low(%x: !t) -> (!t, !t, !t) {
  %0 = "ttnn.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %1 = "ttnn.kernel"(%x) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %2 = "ttnn.kernel"(%0) {symbol = "c", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %3 = "ttnn.kernel"(%1) {symbol = "d", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %4 = "ttnn.kernel"(%x) {symbol = "e", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %5 = "ttnn.kernel"(%4) {symbol = "f", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  return %2, %3, %5 : !t, !t, !t
}

// CHECK-LABEL: @each_result_has_its_own_memory
// CHECK: "a"{{.*}}["Result 1"]
// CHECK: "ttnn.copy"(%arg0){{.*}}["Result 0"]
// CHECK: "ttnn.copy"{{.*}}["Result 2"]
func.func @each_result_has_its_own_memory(%x: !t) -> (!t, !t, !t) {
  %0 = "ttnn.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  return %x, %0, %0 : !t, !t, !t
}

// CHECK-LABEL: @donation
// CHECK: "a"{{.*}}["Input 0"]
// CHECK: "ttnn.copy"(%arg1){{.*}}["Result 1"]
// CHECK: "b"{{.*}}["Result 1"]
func.func @donation(%x: !t {ttnn.donated}, %y: !t) -> (!t, !t) {
  %0 = "ttnn.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  %1 = "ttnn.kernel"(%y) {symbol = "b", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @still_needed
// CHECK: "ttnn.copy"(%arg0)
// CHECK: "later"
// CHECK: "ttnn.copy"(%arg0)
// CHECK: "also"
func.func @still_needed(%x: !t {ttnn.donated}) -> (!t, !t) {
  %view = "ttnn.reshape"(%x) : (!t) -> !t
  %0 = "ttnn.kernel"(%x) {symbol = "later", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  %1 = "ttnn.kernel"(%x, %view) {symbol = "also", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t, !t) -> !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @loop_without_copies
// CHECK: "update"{{.*}}["Input 0"]
// CHECK: "first"{{.*}}["Arena 64"]
// CHECK: "second"{{.*}}["Result 1"]
// CHECK: "ttnn.neg"{{.*}}["Result 2"]
func.func @loop_without_copies(%x: !t {ttnn.donated}, %go: tensor<i1>) -> (!t, !t, !t) {
  %outer = "ttnn.kernel"(%x) {symbol = "outer", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %y = "ttnn.kernel"(%x) {symbol = "y", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %z = "ttnn.kernel"(%x) {symbol = "z", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %r:3 = "ttnn.while"(%x, %y, %z) ({
  ^bb0(%a: !t, %b: !t, %c: !t):
    "ttnn.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t, %c: !t):
    %0 = "ttnn.kernel"(%a, %outer) {symbol = "update", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t, !t) -> !t
    %1 = "ttnn.kernel"(%b) {symbol = "first", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    %2 = "ttnn.kernel"(%1) {symbol = "second", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    %3 = "ttnn.neg"(%c) : (!t) -> !t
    "ttnn.yield"(%0, %2, %3) : (!t, !t, !t) -> ()
  }) : (!t, !t, !t) -> (!t, !t, !t)
  return %r#0, %r#1, %r#2 : !t, !t, !t
}

// CHECK-LABEL: @loop_keeps_outer_values
// CHECK: "ttnn.while"
// CHECK: "ttnn.copy"(%arg1){{.*}}["Input 0"]
// CHECK: "update"{{.*}}["Input 0"]
func.func @loop_keeps_outer_values(%x: !t {ttnn.donated}, %y: !t {ttnn.donated}, %go: tensor<i1>) -> !t {
  %r = "ttnn.while"(%x) ({
  ^bb0(%a: !t):
    "ttnn.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t):
    %0 = "ttnn.kernel"(%y) {symbol = "update", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
    "ttnn.yield"(%0) : (!t) -> ()
  }) : (!t) -> (!t)
  return %r : !t
}

// CHECK-LABEL: @only_a_pointwise_kernel_overwrites_what_it_reads
// CHECK: "pointwise"{{.*}}["Input 0"]
// CHECK: "any"{{.*}}["Arena 0"]
// CHECK: "ttnn.copy"{{.*}}["Input 1"]
func.func @only_a_pointwise_kernel_overwrites_what_it_reads(%x: !t {ttnn.donated}, %y: !t {ttnn.donated}, %go: tensor<i1>) -> (!t, !t) {
  %r:2 = "ttnn.while"(%x, %y) ({
  ^bb0(%a: !t, %b: !t):
    "ttnn.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t):
    %0 = "ttnn.kernel"(%a) {symbol = "pointwise", tasks = 1, scratch_bytes = 0, pointwise} : (!t) -> !t
    %1 = "ttnn.kernel"(%b) {symbol = "any", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    "ttnn.yield"(%0, %1) : (!t, !t) -> ()
  }) : (!t, !t) -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @swap
// CHECK: %[[T:.*]] = "ttnn.copy"{{.*}}["Arena 0"]
// CHECK: "ttnn.copy"{{.*}}["Input 1"]
// CHECK: "ttnn.copy"(%[[T]]){{.*}}["Input 0"]
func.func @swap(%x: !t {ttnn.donated}, %y: !t {ttnn.donated}, %go: tensor<i1>) -> (!t, !t) {
  %r:2 = "ttnn.while"(%x, %y) ({
  ^bb0(%a: !t, %b: !t):
    "ttnn.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t):
    "ttnn.yield"(%b, %a) : (!t, !t) -> ()
  }) : (!t, !t) -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @branches_update_in_place
// CHECK: "a"{{.*}}["Input 0"]
// CHECK: "b"{{.*}}["Input 0"]
func.func @branches_update_in_place(%x: !t {ttnn.donated}, %y: !t, %i: tensor<i32>) -> !t {
  %r = "ttnn.case"(%i) ({
    %0 = "ttnn.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
    "ttnn.yield"(%0) : (!t) -> ()
  }, {
    %0 = "ttnn.kernel"(%y) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    "ttnn.yield"(%0) : (!t) -> ()
  }, {
    "ttnn.yield"(%x) : (!t) -> ()
  }) : (tensor<i32>) -> !t
  return %r : !t
}
