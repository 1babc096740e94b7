// RUN: tenon-opt %s --split-input-file --verify-diagnostics

func.func @f(%a: tensor<?xf32>) {
  // expected-error @+1 {{known shape and a supported element type}}
  %0 = "ttir.abs"(%a) : (tensor<?xf32>) -> tensor<?xf32>
  return
}

// -----

func.func @f(%a: tensor<4xi7>) {
  // expected-error @+1 {{known shape and a supported element type}}
  %0 = "ttir.abs"(%a) : (tensor<4xi7>) -> tensor<4xi7>
  return
}

// -----

func.func @f(%a: tensor<4611686018427387904x4xf32>) {
  // expected-error @+1 {{known shape and a supported element type}}
  %0 = "ttir.abs"(%a) : (tensor<4611686018427387904x4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a value of type 'tensor<3xf32>'}}
  %0 = "ttir.constant"() <{value = dense<1.0> : tensor<2xf32>}> : () -> tensor<3xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs 8 bytes, but resource `missing` has 0}}
  %0 = "ttir.constant"() <{value = dense_resource<missing> : tensor<2xf32>}> : () -> tensor<2xf32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a step that is not 0}}
  %0 = "ttir.arange"() <{start = 0 : si64, end = 4 : si64, step = 0 : si64, arange_dimension = 0}> : () -> tensor<4xi32>
  return
}

// -----

func.func @f() {
  // expected-error @+1 {{needs a result of type 'tensor<3xi32>'}}
  %0 = "ttir.arange"() <{start = 0 : si64, end = 5 : si64, step = 2 : si64, arange_dimension = 0}> : () -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{cannot broadcast its operands}}
  %0 = "ttir.add"(%a, %b) : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2x1xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<2x3xf32>'}}
  %0 = "ttir.add"(%a, %b) : (tensor<2x1xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf16>) {
  // expected-error @+1 {{needs operands of one element type}}
  %0 = "ttir.add"(%a, %b) : (tensor<2xf32>, tensor<2xf16>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>) {
  // expected-error @+1 {{is not defined for elements of 'i32'}}
  %0 = "ttir.exp"(%a) : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{gives elements of 'i1', not 'f32'}}
  %0 = "ttir.lt"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi8>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{needs a condition of i1}}
  %0 = "ttir.where"(%a, %b, %c) : (tensor<2xi8>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{needs types of one width}}
  %0 = "ttir.bitcast_convert"(%a) : (tensor<2xf32>) -> tensor<2xi16>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{cannot make 5 elements of 6}}
  %0 = "ttir.reshape"(%a) <{shape = [5]}> : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<3x2xf32>'}}
  %0 = "ttir.reshape"(%a) <{shape = [3, 2]}> : (tensor<2x3xf32>) -> tensor<6xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs distinct dimensions below 2 in `permutation`, not [1, 1]}}
  %0 = "ttir.permute"(%a) <{permutation = [1, 1]}> : (tensor<2x2xf32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x2xf32>) {
  // expected-error @+1 {{needs 2 values in `permutation`, not 1}}
  %0 = "ttir.permute"(%a) <{permutation = [0]}> : (tensor<2x2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2xf32>) {
  // expected-error @+1 {{can repeat only a dimension of size 1, not 2}}
  %0 = "ttir.broadcast"(%a) <{broadcast_dimensions = [2]}> : (tensor<2xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{cannot take 1:5 of a dimension of size 4}}
  %0 = "ttir.slice_static"(%a) <{begins = [1], ends = [5], step = [1]}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs `step` of at least 1, not [0]}}
  %0 = "ttir.slice_static"(%a) <{begins = [0], ends = [4], step = [0]}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs distinct dimensions below 1 in `dimensions`, not [1]}}
  %0 = "ttir.reverse"(%a) <{dimensions = [1]}> : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<7xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<2x3xf32>'}}
  %0 = "ttir.windows"(%a) <{sizes = [3], strides = [2], dilations = [2]}> : (tensor<7xf32>) -> tensor<3x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs `padding` of at least 0, not [-1, 0]}}
  %0 = "ttir.pad"(%a) <{padding = [-1, 0], value = 0.0}> : (tensor<4xf32>) -> tensor<3xf32>
  return
}

// -----

func.func @f(%a: tensor<1x3xf32>, %b: tensor<1x2xf32>) {
  // expected-error @+1 {{needs an input of type 'tensor<1x3xf32>', not 'tensor<1x2xf32>'}}
  %0 = "ttir.concat"(%a, %b) <{dim = 0 : si32}> : (tensor<1x3xf32>, tensor<1x2xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{cannot take 5 elements of a dimension of size 4}}
  %0 = "ttir.gather_slices"(%a, %b) <{dims = [0], sizes = [5]}> : (tensor<4xf32>, tensor<2xi32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{needs integer indices}}
  %0 = "ttir.gather_slices"(%a, %b) <{dims = [0], sizes = [1]}> : (tensor<4xf32>, tensor<2xf32>) -> tensor<2x1xf32>
  return
}

// -----

func.func @f(%a: tensor<4x4xf32>, %b: tensor<2xi32>, %c: tensor<3xi32>) {
  // expected-error @+1 {{needs starts of one shape}}
  %0 = "ttir.gather_slices"(%a, %b, %c) <{dims = [0, 1], sizes = [1, 1]}> : (tensor<4x4xf32>, tensor<2xi32>, tensor<3xi32>) -> tensor<2x1x1xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // expected-error @+1 {{needs equal contracted sizes, but has [3] and [4]}}
  %0 = "ttir.dot_general"(%a, %b) <{batch_dims_lhs = [], contract_dims_lhs = [1], batch_dims_rhs = [], contract_dims_rhs = [0]}> : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{needs equal batch sizes, but has [2] and []}}
  %0 = "ttir.dot_general"(%a, %b) <{batch_dims_lhs = [0], contract_dims_lhs = [1], batch_dims_rhs = [], contract_dims_rhs = [0]}> : (tensor<2x3xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<2x1xf32>'}}
  %0 = "ttir.sum"(%a) <{keep_dim = true, dim_arg = [-1]}> : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{needs distinct dimensions below 2 in `dim_arg`}}
  %0 = "ttir.max"(%a) <{keep_dim = false, dim_arg = [1, -1]}> : (tensor<2x3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{needs inits of ('tensor<f32>')}}
  %0 = "ttir.reduce"(%a, %b) <{dims = [0]}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    "ttir.yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<4xf32>, tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<f32>) {
  %0 = "ttir.reduce"(%a, %b) <{dims = [0]}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    // expected-error @+1 {{holds only elementwise ops of rank 0}}
    %1 = "ttir.neg"(%a) : (tensor<4xf32>) -> tensor<4xf32>
    "ttir.yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<3x1xf32>) {
  // expected-error @+1 {{needs updates of ('tensor<2x1xf32>')}}
  %0 = "ttir.scatter_slices"(%a, %b, %c) <{operandSegmentSizes = array<i32: 1, 1, 1>, dims = [0]}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    "ttir.yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<4xf32>, tensor<2xi32>, tensor<3x1xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>, %b: tensor<2xi32>, %c: tensor<2x5xf32>) {
  // expected-error @+1 {{cannot put 5 elements in a dimension of size 4}}
  %0 = "ttir.scatter_slices"(%a, %b, %c) <{operandSegmentSizes = array<i32: 1, 1, 1>, dims = [0]}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    "ttir.yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<4xf32>, tensor<2xi32>, tensor<2x5xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<4xf32>) {
  // expected-error @+1 {{needs a yield of ('tensor<i1>'), not ('tensor<f32>')}}
  %0 = "ttir.sort_by"(%a) <{dim = 0}> ({
  ^bb0(%x: tensor<f32>, %y: tensor<f32>):
    "ttir.yield"(%x) : (tensor<f32>) -> ()
  }) : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @f(%a: tensor<i1>) {
  // expected-error @+1 {{needs region arguments of ('tensor<i1>'), not ()}}
  %0 = "ttir.while"(%a) ({
  ^bb0(%x: tensor<i1>):
    "ttir.yield"(%x) : (tensor<i1>) -> ()
  }, {
    "ttir.yield"(%a) : (tensor<i1>) -> ()
  }) : (tensor<i1>) -> tensor<i1>
  return
}

// -----

func.func @f(%a: tensor<i64>) {
  // expected-error @+1 {{needs an index of type 'tensor<i32>'}}
  %0 = "ttir.case"(%a) ({
    "ttir.yield"(%a) : (tensor<i64>) -> ()
  }) : (tensor<i64>) -> tensor<i64>
  return
}

// -----

func.func @f(%a: tensor<8x8x4xf32>, %b: tensor<4x4x3x3xf32>) {
  // expected-error @+1 {{needs an NHWC input}}
  %0 = "ttir.conv2d"(%a, %b) <{stride = 1, padding = 0, dilation = 1, groups = 1 : i32}> : (tensor<8x8x4xf32>, tensor<4x4x3x3xf32>) -> tensor<6x6x4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x8x8x4xf32>, %b: tensor<6x1x3x3xf32>) {
  // expected-error @+1 {{cannot split 4 input and 6 output channels into 3 groups}}
  %0 = "ttir.conv2d"(%a, %b) <{stride = 1, padding = 0, dilation = 1, groups = 3 : i32}> : (tensor<1x8x8x4xf32>, tensor<6x1x3x3xf32>) -> tensor<1x6x6x6xf32>
  return
}

// -----

func.func @f(%a: tensor<1x8x8x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs a weight of type 'tensor<6x2x3x3xf32>'}}
  %0 = "ttir.conv2d"(%a, %b) <{stride = 1, padding = 0, dilation = 1, groups = 2 : i32}> : (tensor<1x8x8x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x6x6x6xf32>
  return
}

// -----

func.func @f(%a: tensor<1x8x8x4xf32>, %b: tensor<6x4x3x3xf32>, %c: tensor<6xf32>) {
  // expected-error @+1 {{needs a bias of type 'tensor<1x1x1x6xf32>'}}
  %0 = "ttir.conv2d"(%a, %b, %c) <{stride = 1, padding = 0, dilation = 1, groups = 1 : i32}> : (tensor<1x8x8x4xf32>, tensor<6x4x3x3xf32>, tensor<6xf32>) -> tensor<1x6x6x6xf32>
  return
}

// -----

func.func @f(%a: tensor<1x8x8x4xf32>, %b: tensor<6x4x3x3xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<1x4x3x6xf32>'}}
  %0 = "ttir.conv2d"(%a, %b) <{stride = 2, padding = [1, 0], dilation = 1, groups = 1 : i32}> : (tensor<1x8x8x4xf32>, tensor<6x4x3x3xf32>) -> tensor<1x4x4x6xf32>
  return
}

// -----

func.func @f(%a: tensor<1x8x8x4xf32>) {
  // expected-error @+1 {{needs 4 values in `padding`, not 3}}
  %0 = "ttir.max_pool2d"(%a) <{kernel = 2, stride = 2, dilation = 1, padding = [0, 0, 0], ceil_mode = false}> : (tensor<1x8x8x4xf32>) -> tensor<1x4x4x4xf32>
  return
}

// -----

func.func @f(%a: tensor<1x7x7x4xf32>) {
  // expected-error @+1 {{needs a result of type 'tensor<1x4x4x4xf32>'}}
  %0 = "ttir.max_pool2d"(%a) <{kernel = 2, stride = 2, dilation = 1, padding = 0, ceil_mode = true}> : (tensor<1x7x7x4xf32>) -> tensor<1x3x3x4xf32>
  return
}

// -----

func.func @f(%a: tensor<2xi32>, %b: tensor<0x4xf32>) {
  // expected-error @+1 {{needs a weight of rank 2 with at least one row}}
  %0 = "ttir.embedding"(%a, %b) : (tensor<2xi32>, tensor<0x4xf32>) -> tensor<2x4xf32>
  return
}
