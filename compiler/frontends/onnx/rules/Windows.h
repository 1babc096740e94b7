// The attributes that convolutions and poolings share.
#pragma once

#include "compiler/frontends/onnx/rules/Common.h"
#include "compiler/ttir/build/Convolution.h"

namespace tenon::onnx {

/// The node's strides, dilations, padding and groups. `input` has its channels first.
ttir::ConvolutionArguments convolutionOf(const Node &node, Tensor input, Tensor kernel);

/// The window of a convolution whose padding is fixed.
ttir::SlidingWindow windowOf(const ttir::ConvolutionArguments &convolution);

/// `AveragePool` of `x`, with the node's attributes.
Tensor averageOverWindows(const Node &node, Tensor x);

} // namespace tenon::onnx
