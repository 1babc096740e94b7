// RUN: tenon-opt %s --ttir-decompose --ttir-dot-to-batch-matmul | FileCheck %s

// CHECK-LABEL: @conv2d
// CHECK: "ttir.pad"(%arg0) <{padding = array<i64: 0, 0, 1, 3, 2, 4, 0, 0>
// CHECK-NEXT: "ttir.windows"{{.*}} sizes = array<i64: 1, 3, 2, 1>, strides = array<i64: 1, 2, 2, 1>
// CHECK: "ttir.dot_general"{{.*}} : (tensor<2x35x12xf32>, tensor<2x12x3xf32>) -> tensor<2x35x3xf32>
// CHECK: "ttir.add"(%{{.*}}, %arg2)
func.func @conv2d(%x: tensor<1x8x8x4xf32>, %w: tensor<6x2x3x2xf32>, %b: tensor<1x1x1x6xf32>) -> tensor<1x5x7x6xf32> {
  %0 = "ttir.conv2d"(%x, %w, %b) <{stride = 2, padding = [1, 2, 3, 4], dilation = 1, groups = 2 : i32}> : (tensor<1x8x8x4xf32>, tensor<6x2x3x2xf32>, tensor<1x1x1x6xf32>) -> tensor<1x5x7x6xf32>
  return %0 : tensor<1x5x7x6xf32>
}

// CHECK-LABEL: @depthwise
// CHECK: "ttir.multiply"{{.*}} : (tensor<1x6x6x3x3x4xf32>, tensor<3x3x4xf32>)
// CHECK-NEXT: "ttir.sum"{{.*}}dim_arg = [3 : i32, 4 : i32]
// CHECK-NEXT: "ttir.typecast"{{.*}} -> tensor<1x6x6x4xbf16>
func.func @depthwise(%x: tensor<1x8x8x4xbf16>, %w: tensor<4x1x3x3xbf16>) -> tensor<1x6x6x4xbf16> {
  %0 = "ttir.conv2d"(%x, %w) <{stride = 1, padding = 0, dilation = 1, groups = 4 : i32}> : (tensor<1x8x8x4xbf16>, tensor<4x1x3x3xbf16>) -> tensor<1x6x6x4xbf16>
  return %0 : tensor<1x6x6x4xbf16>
}

// CHECK-LABEL: @max_pool2d
// CHECK: "ttir.pad"(%arg0) <{padding = array<i64: 0, 0, 0, 1, 0, 0, 0, 0>, value = 0xFF800000 : f32}>
// CHECK: "ttir.max"{{.*}} : (tensor<1x4x4x2x2x3xf32>) -> tensor<1x4x4x3xf32>
func.func @max_pool2d(%x: tensor<1x7x8x3xf32>) -> tensor<1x4x4x3xf32> {
  %0 = "ttir.max_pool2d"(%x) <{kernel = 2, stride = 2, dilation = 1, padding = 0, ceil_mode = true}> : (tensor<1x7x8x3xf32>) -> tensor<1x4x4x3xf32>
  return %0 : tensor<1x4x4x3xf32>
}

// CHECK-LABEL: @embedding
// CHECK-NEXT: "ttir.gather_slices"(%arg1, %arg0) <{dims = array<i64: 0>, sizes = array<i64: 1, 4>}>
// CHECK-NEXT: ttir.reshape
func.func @embedding(%ids: tensor<2xi32>, %table: tensor<9x4xf32>) -> tensor<2x4xf32> {
  %0 = "ttir.embedding"(%ids, %table) : (tensor<2xi32>, tensor<9x4xf32>) -> tensor<2x4xf32>
  return %0 : tensor<2x4xf32>
}

// CHECK-LABEL: @dot_general
// CHECK-NEXT: "ttir.permute"(%arg0) <{permutation = array<i64: 1, 2, 3, 0>}>
// CHECK: "ttir.permute"(%arg1) <{permutation = array<i64: 2, 1, 0>}>
// CHECK-NEXT: "ttir.dot_general"{{.*}} : (tensor<2x12x5xi8>, tensor<2x5x7xi8>) -> tensor<2x12x7xi32>
func.func @dot_general(%a: tensor<5x2x3x4xi8>, %b: tensor<7x5x2xi8>) -> tensor<2x3x4x7xi32> {
  %0 = "ttir.dot_general"(%a, %b) <{batch_dims_lhs = [1], contract_dims_lhs = [0], batch_dims_rhs = [2], contract_dims_rhs = [1]}> : (tensor<5x2x3x4xi8>, tensor<7x5x2xi8>) -> tensor<2x3x4x7xi32>
  return %0 : tensor<2x3x4x7xi32>
}
