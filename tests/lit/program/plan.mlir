// RUN: tenon-opt --program-show-plan %s | FileCheck %s --implicit-check-not=program.copy

!t = tensor<16xf32>

// CHECK-LABEL: @reuse
// CHECK-SAME: arena_bytes = 128
// CHECK: "a"{{.*}}["Arena 0"]
// CHECK: "b"{{.*}}["Arena 64"]
// CHECK: "c"{{.*}}["Arena 0"]
// CHECK: "d"{{.*}}["Result 0"]
// CHECK: "program.reshape"{{.*}}["Result 0"]
func.func @reuse(%x: !t) -> tensor<4x4xf32> {
  %0 = "program.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %1 = "program.kernel"(%0) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %2 = "program.kernel"(%1) {symbol = "c", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %3 = "program.kernel"(%2) {symbol = "d", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %4 = "program.reshape"(%3) : (!t) -> tensor<4x4xf32>
  return %4 : tensor<4x4xf32>
}

// CHECK-LABEL: @warm_before_low
// CHECK: "b"{{.*}}["Arena 64"]
// CHECK: "e"{{.*}}["Arena 64"]
func.func @warm_before_low(%x: !t) -> (!t, !t, !t) {
  %0 = "program.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %1 = "program.kernel"(%x) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %2 = "program.kernel"(%0) {symbol = "c", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %3 = "program.kernel"(%1) {symbol = "d", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %4 = "program.kernel"(%x) {symbol = "e", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %5 = "program.kernel"(%4) {symbol = "f", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  return %2, %3, %5 : !t, !t, !t
}

// CHECK-LABEL: @each_result_has_its_own_memory
// CHECK: "a"{{.*}}["Result 1"]
// CHECK: "program.copy"(%arg0){{.*}}["Result 0"]
// CHECK: "program.copy"{{.*}}["Result 2"]
func.func @each_result_has_its_own_memory(%x: !t) -> (!t, !t, !t) {
  %0 = "program.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  return %x, %0, %0 : !t, !t, !t
}

// CHECK-LABEL: @donation
// CHECK: "a"{{.*}}["Input 0"]
// CHECK: "program.copy"(%arg1){{.*}}["Result 1"]
// CHECK: "b"{{.*}}["Result 1"]
func.func @donation(%x: !t {program.donated}, %y: !t) -> (!t, !t) {
  %0 = "program.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  %1 = "program.kernel"(%y) {symbol = "b", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @still_needed
// CHECK: "program.copy"(%arg0)
// CHECK: "later"
// CHECK: "program.copy"(%arg0)
// CHECK: "also"
func.func @still_needed(%x: !t {program.donated}) -> (!t, !t) {
  %view = "program.reshape"(%x) : (!t) -> !t
  %0 = "program.kernel"(%x) {symbol = "later", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
  %1 = "program.kernel"(%x, %view) {symbol = "also", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t, !t) -> !t
  return %0, %1 : !t, !t
}

// CHECK-LABEL: @loop_without_copies
// CHECK: "update"{{.*}}["Input 0"]
// CHECK: "first"{{.*}}["Arena 64"]
// CHECK: "second"{{.*}}["Result 1"]
// CHECK: "program.elementwise"{{.*}}["Result 2"]
func.func @loop_without_copies(%x: !t {program.donated}, %go: tensor<i1>) -> (!t, !t, !t) {
  %outer = "program.kernel"(%x) {symbol = "outer", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %y = "program.kernel"(%x) {symbol = "y", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %z = "program.kernel"(%x) {symbol = "z", tasks = 1, scratch_bytes = 0} : (!t) -> !t
  %r:3 = "program.while"(%x, %y, %z) ({
  ^bb0(%a: !t, %b: !t, %c: !t):
    "program.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t, %c: !t):
    %0 = "program.kernel"(%a, %outer) {symbol = "update", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t, !t) -> !t
    %1 = "program.kernel"(%b) {symbol = "first", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    %2 = "program.kernel"(%1) {symbol = "second", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    %3 = "program.elementwise"(%c) {function = "neg"} : (!t) -> !t
    "program.yield"(%0, %2, %3) : (!t, !t, !t) -> ()
  }) : (!t, !t, !t) -> (!t, !t, !t)
  return %r#0, %r#1, %r#2 : !t, !t, !t
}

// CHECK-LABEL: @loop_keeps_outer_values
// CHECK: "program.while"
// CHECK: "program.copy"(%arg1){{.*}}["Input 0"]
// CHECK: "update"{{.*}}["Input 0"]
func.func @loop_keeps_outer_values(%x: !t {program.donated}, %y: !t {program.donated}, %go: tensor<i1>) -> !t {
  %r = "program.while"(%x) ({
  ^bb0(%a: !t):
    "program.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t):
    %0 = "program.kernel"(%y) {symbol = "update", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
    "program.yield"(%0) : (!t) -> ()
  }) : (!t) -> (!t)
  return %r : !t
}

// CHECK-LABEL: @only_a_pointwise_kernel_overwrites_what_it_reads
// CHECK: "pointwise"{{.*}}["Input 0"]
// CHECK: "any"{{.*}}["Arena 0"]
// CHECK: "program.copy"{{.*}}["Input 1"]
func.func @only_a_pointwise_kernel_overwrites_what_it_reads(%x: !t {program.donated}, %y: !t {program.donated}, %go: tensor<i1>) -> (!t, !t) {
  %r:2 = "program.while"(%x, %y) ({
  ^bb0(%a: !t, %b: !t):
    "program.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t):
    %0 = "program.kernel"(%a) {symbol = "pointwise", tasks = 1, scratch_bytes = 0, pointwise} : (!t) -> !t
    %1 = "program.kernel"(%b) {symbol = "any", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    "program.yield"(%0, %1) : (!t, !t) -> ()
  }) : (!t, !t) -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @swap
// CHECK: %[[T:.*]] = "program.copy"{{.*}}["Arena 0"]
// CHECK: "program.copy"{{.*}}["Input 1"]
// CHECK: "program.copy"(%[[T]]){{.*}}["Input 0"]
func.func @swap(%x: !t {program.donated}, %y: !t {program.donated}, %go: tensor<i1>) -> (!t, !t) {
  %r:2 = "program.while"(%x, %y) ({
  ^bb0(%a: !t, %b: !t):
    "program.yield"(%go) : (tensor<i1>) -> ()
  }, {
  ^bb0(%a: !t, %b: !t):
    "program.yield"(%b, %a) : (!t, !t) -> ()
  }) : (!t, !t) -> (!t, !t)
  return %r#0, %r#1 : !t, !t
}

// CHECK-LABEL: @branches_update_in_place
// CHECK: "a"{{.*}}["Input 0"]
// CHECK: "b"{{.*}}["Input 0"]
func.func @branches_update_in_place(%x: !t {program.donated}, %y: !t, %i: tensor<i32>) -> !t {
  %r = "program.case"(%i) ({
    %0 = "program.kernel"(%x) {symbol = "a", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (!t) -> !t
    "program.yield"(%0) : (!t) -> ()
  }, {
    %0 = "program.kernel"(%y) {symbol = "b", tasks = 1, scratch_bytes = 0} : (!t) -> !t
    "program.yield"(%0) : (!t) -> ()
  }, {
    "program.yield"(%x) : (!t) -> ()
  }) : (tensor<i32>) -> !t
  return %r : !t
}
