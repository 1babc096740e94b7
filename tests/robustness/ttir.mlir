// A model in tt-mlir's TTIR, for damage.py to start from.
func.func @main(%x: tensor<1x6x6x4xf32>, %w: tensor<8x4x3x3xf32>, %ids: tensor<2x3xi32>) -> (tensor<2x3x8xf32>, tensor<9x2xf32>, tensor<9x1xi32>) {
  %0 = "ttir.conv2d"(%x, %w) <{stride = array<i32: 1, 1>, padding = array<i32: 1, 1, 1, 1>, dilation = array<i32: 1, 1>, groups = 1 : i32}> : (tensor<1x6x6x4xf32>, tensor<8x4x3x3xf32>) -> tensor<1x6x6x8xf32>
  %1 = "ttir.gelu"(%0) : (tensor<1x6x6x8xf32>) -> tensor<1x6x6x8xf32>
  %2 = "ttir.avg_pool2d"(%1) <{kernel = array<i32: 2, 2>, stride = array<i32: 2, 2>, dilation = array<i32: 1, 1>, padding = array<i32: 0, 0, 0, 0>, ceil_mode = false}> : (tensor<1x6x6x8xf32>) -> tensor<1x3x3x8xf32>
  %3 = "ttir.reshape"(%2) <{shape = [9 : i32, 8 : i32]}> : (tensor<1x3x3x8xf32>) -> tensor<9x8xf32>
  %4 = "ttir.rms_norm"(%3) <{normalized_shape = array<i64: 8>, operandSegmentSizes = array<i32: 1, 0, 0>}> : (tensor<9x8xf32>) -> tensor<9x8xf32>
  %5 = "ttir.softmax"(%4) <{dimension = 1 : si32}> : (tensor<9x8xf32>) -> tensor<9x8xf32>
  %6 = "ttir.cumsum"(%5) <{dim = 0 : i64}> : (tensor<9x8xf32>) -> tensor<9x8xf32>
  %7 = "ttir.embedding"(%ids, %6) : (tensor<2x3xi32>, tensor<9x8xf32>) -> tensor<2x3x8xf32>
  %8 = "ttir.matmul"(%6, %5) <{transpose_a = false, transpose_b = true}> : (tensor<9x8xf32>, tensor<9x8xf32>) -> tensor<9x9xf32>
  %9 = "ttir.slice_static"(%8) <{begins = [0 : i32, 1 : i32], ends = [9 : i32, 2 : i32], step = [1 : i32, 1 : i32]}> : (tensor<9x9xf32>) -> tensor<9x1xf32>
  %10 = "ttir.repeat"(%9) <{repeat_dimensions = array<i64: 1, 2>}> : (tensor<9x1xf32>) -> tensor<9x2xf32>
  %11 = "ttir.argmax"(%8) <{dim_arg = [1 : i32], keep_dim = true}> : (tensor<9x9xf32>) -> tensor<9x1xi32>
  return %7, %10, %11 : tensor<2x3x8xf32>, tensor<9x2xf32>, tensor<9x1xi32>
}
