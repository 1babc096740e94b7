// RUN: tenon-opt %s --split-input-file --verify-diagnostics
// Each error names the constraint of the specification that the op breaks.

func.func @add(%a: tensor<2xf32>, %b: tensor<2xi32>) {
  // expected-error @+1 {{violates (C1): rhs must have elements of 'f32', but has 'i32'}}
  %0 = "stablehlo.add"(%a, %b) : (tensor<2xf32>, tensor<2xi32>) -> tensor<2xf32>
  return
}

// -----

func.func @add(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{violates (C1): rhs must have shape [2], but has [3]}}
  %0 = "stablehlo.add"(%a, %b) : (tensor<2xf32>, tensor<3xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @abs(%a: tensor<2xcomplex<f32>>) {
  // expected-error @+1 {{violates (C2): the result must have elements of 'f32', but has 'f64'}}
  %0 = "stablehlo.abs"(%a) : (tensor<2xcomplex<f32>>) -> tensor<2xf64>
  return
}

// -----

func.func @sine(%a: tensor<2xi32>) {
  // expected-error @+1 {{violates (I1): it is not defined for elements of 'i32'}}
  %0 = "stablehlo.sine"(%a) : (tensor<2xi32>) -> tensor<2xi32>
  return
}

// -----

func.func @and(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{violates (I1): it is not defined for elements of 'f32'}}
  %0 = "stablehlo.and"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @is_finite(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C2): the result must have elements of 'i1', but has 'f32'}}
  %0 = "stablehlo.is_finite"(%a) : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @convert(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C1): the result must have shape [2], but has [3]}}
  %0 = "stablehlo.convert"(%a) : (tensor<2xf32>) -> tensor<3xi32>
  return
}

// -----

func.func @complex(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{violates (C3): the result must have elements of 'complex<f32>', but has 'complex<f64>'}}
  %0 = "stablehlo.complex"(%a, %b) : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xcomplex<f64>>
  return
}

// -----

func.func @compare(%a: tensor<2xf32>, %b: tensor<2xf32>) {
  // expected-error @+1 {{violates (C3): compare_type SIGNED does not suit elements of 'f32'}}
  %0 = "stablehlo.compare"(%a, %b) {comparison_direction = #stablehlo<comparison_direction LT>, compare_type = #stablehlo<comparison_type SIGNED>} : (tensor<2xf32>, tensor<2xf32>) -> tensor<2xi1>
  return
}

// -----

func.func @select(%a: tensor<3xi1>, %b: tensor<2xf32>, %c: tensor<2xf32>) {
  // expected-error @+1 {{violates (C1): pred, unless of rank 0, must have shape [2], but has [3]}}
  %0 = "stablehlo.select"(%a, %b, %c) : (tensor<3xi1>, tensor<2xf32>, tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @clamp(%a: tensor<3xf32>, %b: tensor<2xf32>, %c: tensor<f32>) {
  // expected-error @+1 {{violates (C1): min, unless of rank 0, must have shape [2], but has [3]}}
  %0 = "stablehlo.clamp"(%a, %b, %c) : (tensor<3xf32>, tensor<2xf32>, tensor<f32>) -> tensor<2xf32>
  return
}

// -----

func.func @clamp(%a: tensor<f32>, %b: tensor<2xf32>, %c: tensor<f64>) {
  // expected-error @+1 {{violates (C3): each bound must have elements of 'f32', but has 'f64'}}
  %0 = "stablehlo.clamp"(%a, %b, %c) : (tensor<f32>, tensor<2xf32>, tensor<f64>) -> tensor<2xf32>
  return
}

// -----

func.func @clamp(%a: tensor<f32>, %b: tensor<2xf32>, %c: tensor<f32>) {
  // expected-error @+1 {{violates (C4): the result must have elements of 'f32', but has 'f64'}}
  %0 = "stablehlo.clamp"(%a, %b, %c) : (tensor<f32>, tensor<2xf32>, tensor<f32>) -> tensor<2xf64>
  return
}

// -----

func.func @bitcast_convert(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C1): the result must have shape [2, 4], but has [2, 3]}}
  %0 = "stablehlo.bitcast_convert"(%a) : (tensor<2xf32>) -> tensor<2x3xi8>
  return
}

// -----

func.func @reduce_precision(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C2): exponent_bits must be at least 1, but is [0]}}
  %0 = "stablehlo.reduce_precision"(%a) {exponent_bits = 0 : i32, mantissa_bits = 2 : i32} : (tensor<2xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @iota() {
  // expected-error @+1 {{violates (C1): iota_dimension must lie in [0, 1), but is [1]}}
  %0 = "stablehlo.iota"() {iota_dimension = 1 : i64} : () -> tensor<2xf32>
  return
}

// -----

func.func @reshape(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{violates (C2): the number of elements in the result's shape must be 6, but is 5}}
  %0 = "stablehlo.reshape"(%a) : (tensor<2x3xf32>) -> tensor<5xf32>
  return
}

// -----

func.func @transpose(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{violates (C2): permutation must not repeat a value, but is [1, 1]}}
  %0 = "stablehlo.transpose"(%a) {permutation = array<i64: 1, 1>} : (tensor<2x3xf32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @broadcast_in_dim(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C5): shape [2] does not broadcast to [3]}}
  %0 = "stablehlo.broadcast_in_dim"(%a) {broadcast_dimensions = array<i64: 0>} : (tensor<2xf32>) -> tensor<3x4xf32>
  return
}

// -----

func.func @broadcast_in_dim(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C3): broadcast_dimensions must lie in [0, 2), but is [2]}}
  %0 = "stablehlo.broadcast_in_dim"(%a) {broadcast_dimensions = array<i64: 2>} : (tensor<2xf32>) -> tensor<2x4xf32>
  return
}

// -----

func.func @slice(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C3): limit_indices must lie between 0 and [4], but is [5]}}
  %0 = "stablehlo.slice"(%a) {start_indices = array<i64: 3>, limit_indices = array<i64: 5>, strides = array<i64: 1>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @slice(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C4): strides must be at least 1, but is [0]}}
  %0 = "stablehlo.slice"(%a) {start_indices = array<i64: 0>, limit_indices = array<i64: 2>, strides = array<i64: 0>} : (tensor<4xf32>) -> tensor<2xf32>
  return
}

// -----

func.func @reverse(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C2): dimensions must not repeat a value, but is [0, 0]}}
  %0 = "stablehlo.reverse"(%a) {dimensions = array<i64: 0, 0>} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @concatenate(%a: tensor<2x3xf32>, %b: tensor<2x4xf32>) {
  // expected-error @+1 {{violates (C2): each input must have shape [?, 3], but has [2, 4]}}
  %0 = "stablehlo.concatenate"(%a, %b) {dimension = 0 : i64} : (tensor<2x3xf32>, tensor<2x4xf32>) -> tensor<4x3xf32>
  return
}

// -----

func.func @pad(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{violates (C3): interior_padding must be at least 0, but is [-1]}}
  %0 = "stablehlo.pad"(%a, %b) {edge_padding_low = array<i64: 0>, edge_padding_high = array<i64: 0>, interior_padding = array<i64: -1>} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @get_dimension_size(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C1): dimension must lie in [0, 1), but is [1]}}
  %0 = "stablehlo.get_dimension_size"(%a) {dimension = 1 : i64} : (tensor<4xf32>) -> tensor<i32>
  return
}

// -----

func.func @dynamic_slice(%a: tensor<4xf32>, %b: tensor<i32>) {
  // expected-error @+1 {{violates (C4): slice_sizes must lie between 0 and [4], but is [5]}}
  %0 = "stablehlo.dynamic_slice"(%a, %b) {slice_sizes = array<i64: 5>} : (tensor<4xf32>, tensor<i32>) -> tensor<5xf32>
  return
}

// -----

func.func @dynamic_update_slice(%a: tensor<4xf32>, %b: tensor<5xf32>, %c: tensor<i32>) {
  // expected-error @+1 {{violates (C6): the update's shape must lie between 0 and [4], but is [5]}}
  %0 = "stablehlo.dynamic_update_slice"(%a, %b, %c) : (tensor<4xf32>, tensor<5xf32>, tensor<i32>) -> tensor<4xf32>
  return
}

// -----

func.func @dynamic_iota(%a: tensor<2xi32>) {
  // expected-error @+1 {{violates (C2): output_shape must have shape [1], but has [2]}}
  %0 = "stablehlo.dynamic_iota"(%a) {iota_dimension = 0 : i64} : (tensor<2xi32>) -> tensor<4xf32>
  return
}

// -----

func.func @dynamic_reshape(%a: tensor<4xf32>, %b: tensor<1xi32>) {
  // expected-error @+1 {{violates (C4): output_shape must have shape [2], but has [1]}}
  %0 = "stablehlo.dynamic_reshape"(%a, %b) : (tensor<4xf32>, tensor<1xi32>) -> tensor<2x2xf32>
  return
}

// -----

func.func @gather(%a: tensor<4x3xf32>, %b: tensor<2x1xi32>) {
  // expected-error @+1 {{violates (C9): the collapsed part of slice_sizes must lie between 0 and [1], but is [2]}}
  %0 = "stablehlo.gather"(%a, %b) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 2, 3>} : (tensor<4x3xf32>, tensor<2x1xi32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @scatter(%a: tensor<4xf32>, %b: tensor<2x1xi32>, %c: tensor<3xf32>) {
  // expected-error @+1 {{violates (C4): the updates' shape outside the window must be [2], but is [3]}}
  %0 = "stablehlo.scatter"(%a, %b, %c) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : (tensor<4xf32>, tensor<2x1xi32>, tensor<3xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @dot_general(%a: tensor<2x3xf32>, %b: tensor<4x5xf32>) {
  // expected-error @+1 {{violates (C10): the contracted shape of rhs must be [3], but is [4]}}
  %0 = "stablehlo.dot_general"(%a, %b) {dot_dimension_numbers = #stablehlo.dot<lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0]>} : (tensor<2x3xf32>, tensor<4x5xf32>) -> tensor<2x5xf32>
  return
}

// -----

func.func @convolution(%a: tensor<1x5x4xf32>, %b: tensor<2x3x6xf32>) {
  // expected-error @+1 {{violates (C14): the size of the kernel's input feature dimension must be 4, but is 3}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x4xf32>, tensor<2x3x6xf32>) -> tensor<1x4x6xf32>
  return
}

// -----

func.func @convolution(%a: tensor<1x5x4xf32>, %b: tensor<2x4x6xf32>) {
  // expected-error @+1 {{violates (C21): feature_group_count must be at least 1, but is [0]}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, batch_group_count = 1 : i64, feature_group_count = 0 : i64} : (tensor<1x5x4xf32>, tensor<2x4x6xf32>) -> tensor<1x4x6xf32>
  return
}

// -----

func.func @convolution(%a: tensor<1x5x4xf32>, %b: tensor<2x4x6xf32>) {
  // expected-error @+1 {{violates (C25): the result must have shape [1, 4, 6], but has [1, 5, 6]}}
  %0 = "stablehlo.convolution"(%a, %b) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>, batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x5x4xf32>, tensor<2x4x6xf32>) -> tensor<1x5x6xf32>
  return
}

// -----

func.func @reduce(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{violates (C4): dimensions must lie in [0, 1), but is [1]}}
  %0 = "stablehlo.reduce"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {dimensions = array<i64: 1>} : (tensor<4xf32>, tensor<f32>) -> tensor<f32>
  return
}

// -----

func.func @reduce(%a: tensor<4xf64>, %b: tensor<f64>) {
  // expected-error @+1 {{violates (C6): the body must have type '(tensor<f64>, tensor<f64>) -> tensor<f64>', but has '(tensor<f32>, tensor<f32>) -> tensor<f32>'}}
  %0 = "stablehlo.reduce"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {dimensions = array<i64: 0>} : (tensor<4xf64>, tensor<f64>) -> tensor<f32>
  return
}

// -----

func.func @reduce_window(%a: tensor<4xf32>, %b: tensor<f32>) {
  // expected-error @+1 {{violates (C5): window_dimensions must be at least 1, but is [0]}}
  %0 = "stablehlo.reduce_window"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {window_dimensions = array<i64: 0>} : (tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @select_and_scatter(%a: tensor<4xf32>, %b: tensor<4xf32>, %c: tensor<f32>) {
  // expected-error @+1 {{violates (C2): source must have shape [2], but has [4]}}
  %0 = "stablehlo.select_and_scatter"(%a, %b, %c) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %s : tensor<i1> }, { ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>} : (tensor<4xf32>, tensor<4xf32>, tensor<f32>) -> tensor<4xf32>
  return
}

// -----

func.func @sort(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C4): dimension 1 is out of range for rank 1}}
  %0 = "stablehlo.sort"(%a) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %s : tensor<i1> }) {dimension = 1 : i64} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @sort(%a: tensor<4xf32>) {
  // expected-error @+1 {{violates (C5): the comparator must have type '(tensor<f32>, tensor<f32>) -> tensor<i1>', but has '(tensor<f32>, tensor<f32>) -> tensor<f32>'}}
  %0 = "stablehlo.sort"(%a) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {dimension = 0 : i64} : (tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @map(%a: tensor<4xf32>, %b: tensor<4xf32>) {
  // expected-error @+1 {{violates (C3): dimensions must be [0], but is [1]}}
  %0 = "stablehlo.map"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) {dimensions = array<i64: 1>} : (tensor<4xf32>, tensor<4xf32>) -> tensor<4xf32>
  return
}

// -----

func.func @while(%a: tensor<f32>, %b: tensor<f32>) {
  // expected-error @+1 {{violates (C2): the body must have type '(tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)', but has '(tensor<f32>, tensor<f32>) -> tensor<f32>'}}
  %0:2 = "stablehlo.while"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.compare LT, %x, %y : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %s : tensor<i1> }, { ^bb0(%x: tensor<f32>, %y: tensor<f32>): %s = stablehlo.add %x, %y : tensor<f32>
    stablehlo.return %s : tensor<f32> }) : (tensor<f32>, tensor<f32>) -> (tensor<f32>, tensor<f32>)
  return
}

// -----

func.func @if(%a: tensor<i1>) {
  // expected-error @+1 {{violates (C3): each branch must have type '() -> tensor<f32>', but has '() -> ()'}}
  %0 = "stablehlo.if"(%a) ({ stablehlo.return }, { stablehlo.return }) : (tensor<i1>) -> tensor<f32>
  return
}

// -----

func.func @case(%a: tensor<i32>) {
  // expected-error @+1 {{violates (C4): each branch must have type '() -> tensor<f32>', but has '() -> ()'}}
  %0 = "stablehlo.case"(%a) ({ stablehlo.return }) : (tensor<i32>) -> tensor<f32>
  return
}

// -----

func.func @optimization_barrier(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C1): the list of results must have types ('tensor<2xf32>'), but has ('tensor<2xf64>')}}
  %0 = "stablehlo.optimization_barrier"(%a) : (tensor<2xf32>) -> tensor<2xf64>
  return
}

// -----

func.func @batch_norm_inference(%a: tensor<2x3xf32>, %b: tensor<2xf32>, %c: tensor<3xf32>, %d: tensor<3xf32>, %e: tensor<3xf32>) {
  // expected-error @+1 {{violates (C3): scale must have shape [3], but has [2]}}
  %0 = "stablehlo.batch_norm_inference"(%a, %b, %c, %d, %e) {epsilon = 0.0 : f32, feature_index = 1 : i64} : (tensor<2x3xf32>, tensor<2xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @batch_norm_training(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>) {
  // expected-error @+1 {{violates (C1): feature_index must lie in [0, 2), but is [2]}}
  %0:3 = "stablehlo.batch_norm_training"(%a, %b, %c) {epsilon = 0.0 : f32, feature_index = 2 : i64} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @batch_norm_grad(%a: tensor<2x3xf32>, %b: tensor<3xf32>, %c: tensor<3xf32>, %d: tensor<3xf32>, %e: tensor<3x3xf32>) {
  // expected-error @+1 {{violates (C3): each gradient must have shape [2, 3], but has [3, 3]}}
  %0:3 = "stablehlo.batch_norm_grad"(%a, %b, %c, %d, %e) {epsilon = 0.0 : f32, feature_index = 1 : i64} : (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3x3xf32>) -> (tensor<2x3xf32>, tensor<3xf32>, tensor<3xf32>)
  return
}

// -----

func.func @cholesky(%a: tensor<2x3xf32>) {
  // expected-error @+1 {{violates (C3): the number of columns must be 2, but is 3}}
  %0 = "stablehlo.cholesky"(%a) : (tensor<2x3xf32>) -> tensor<2x3xf32>
  return
}

// -----

func.func @triangular_solve(%a: tensor<2x2xf32>, %b: tensor<3x2xf32>) {
  // expected-error @+1 {{violates (C3): a must have shape [3, 3], but has [2, 2]}}
  %0 = "stablehlo.triangular_solve"(%a, %b) {left_side = true, lower = true, unit_diagonal = false, transpose_a = #stablehlo<transpose NO_TRANSPOSE>} : (tensor<2x2xf32>, tensor<3x2xf32>) -> tensor<3x2xf32>
  return
}

// -----

func.func @fft(%a: tensor<8xf32>) {
  // expected-error @+1 {{violates (C5): the result must have shape [5], but has [4]}}
  %0 = "stablehlo.fft"(%a) {fft_type = #stablehlo<fft_type RFFT>, fft_length = array<i64: 8>} : (tensor<8xf32>) -> tensor<4xcomplex<f32>>
  return
}

// -----

func.func @rng_bit_generator(%a: tensor<5xui64>) {
  // expected-error @+1 {{violates (C2): initial_state must have shape [2], but has [5]}}
  %0:2 = "stablehlo.rng_bit_generator"(%a) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<5xui64>) -> (tensor<5xui64>, tensor<4xui32>)
  return
}

// -----

func.func @uniform_quantize(%a: tensor<2xf32>) {
  // expected-error @+1 {{violates (C2): the result must be quantized and express 'f32'}}
  %0 = "stablehlo.uniform_quantize"(%a) : (tensor<2xf32>) -> tensor<2xi8>
  return
}

// -----

func.func @uniform_dequantize(%a: tensor<2xi8>) {
  // expected-error @+1 {{violates (I1): the operand must be quantized}}
  %0 = "stablehlo.uniform_dequantize"(%a) : (tensor<2xi8>) -> tensor<2xf32>
  return
}

// -----

func.func @top_k(%a: tensor<4xf32>) {
  // expected-error @+1 {{is malformed: k must lie between 0 and [4], but is [5]}}
  %0:2 = "chlo.top_k"(%a) {k = 5 : i64} : (tensor<4xf32>) -> (tensor<5xf32>, tensor<5xi32>)
  return
}

// -----

func.func @broadcast_add(%a: tensor<2xf32>, %b: tensor<3xf32>) {
  // expected-error @+1 {{is malformed: a size that is not 1 must be 2, but is 3}}
  %0 = "chlo.broadcast_add"(%a, %b) : (tensor<2xf32>, tensor<3xf32>) -> tensor<3xf32>
  return
}
