// RUN: tenon-opt --split-input-file --verify-diagnostics %s

func.func @f() {
  // expected-error @+1 {{needs a dense value of 'tensor<2xf32>'}}
  %0 = "program.constant"() {value = dense<1> : tensor<2xi32>} : () -> tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs 8 bytes, but its resource has 0}}
  %0 = "program.constant"() {value = dense_resource<missing> : tensor<2xf32>} : () -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{must be a tensor of known shape}}
  %0 = "ttnn.neg"(%a) : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @+1 {{is not defined for elements of 'i32'}}
  %0 = "ttnn.exp"(%a) : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @+1 {{needs `max` of 'i32', not 'f32'}}
  %0 = "ttnn.clamp"(%a) {min = 0 : i32, max = 6.0 : f32} : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs `value` of 'f32', not 'f64'}}
  %0 = "ttnn.pad"(%a) {padding = array<i64: 1, 0>, value = 0.0} : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{as many elements as its input}}
  %0 = "ttnn.reshape"(%a) : (tensor<2xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs operands of one rank, at least 2}}
  %0 = "ttnn.matmul"(%a, %a) {transpose_a = false, transpose_b = false} : (tensor<2xf32>, tensor<2xf32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs one entry of `tied` for each result}}
  %0 = "program.kernel"(%a) {symbol = "k", tasks = 1, scratch_bytes = 0, tied = array<i64: 0, -1>} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot tie a result to operand 1}}
  %0 = "program.kernel"(%a) {symbol = "k", tasks = 1, scratch_bytes = 0, tied = array<i64: 1>} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot tie a result to operand 0}}
  %0:2 = "program.kernel"(%a) {symbol = "k", tasks = 1, scratch_bytes = 0, tied = array<i64: 0, 0>} : (tensor<2xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{cannot update 'tensor<2xf32>' in place as 'tensor<2xf64>'}}
  %0 = "program.kernel"(%a) {symbol = "k", tasks = 1, scratch_bytes = 0, tied = array<i64: 0>} : (tensor<2xf32>) -> tensor<2xf64>
  return
}

// -----

func.func @f(%a: tensor<i32>) {
  // expected-error @+1 {{needs region 0 to yield ('tensor<i1>')}}
  %0 = "program.while"(%a) ({
  ^bb0(%i: tensor<i32>):
    "program.yield"(%i) : (tensor<i32>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    "program.yield"(%i) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  return
}

// -----

func.func @f(%a: tensor<i32>) {
  // expected-error @+1 {{needs region 0 to take ()}}
  "program.case"(%a) ({
  ^bb0(%i: tensor<i32>):
    "program.yield"() : () -> ()
  }) : (tensor<i32>) -> ()
  return
}

// -----

func.func @f(%a: tensor<f32>) {
  // expected-error @+1 {{needs an integer index of rank 0}}
  "program.case"(%a) ({
    "program.yield"() : () -> ()
  }) : (tensor<f32>) -> ()
  return
}

// -----

func.func @f(%a: tensor<i32>) {
  // expected-error @+1 {{needs a branch}}
  "program.case"(%a) : (tensor<i32>) -> ()
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs one result to be pointwise}}
  "program.kernel"() {symbol = "k", tasks = 1, scratch_bytes = 0, pointwise} : () -> ()
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{has no function `clamp`}}
  %0 = "program.elementwise"(%a) {function = "clamp"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs 2 operands for `add`}}
  %0 = "program.elementwise"(%a) {function = "add"} : (tensor<2xf32>) -> tensor<2xf32>
  return
}
