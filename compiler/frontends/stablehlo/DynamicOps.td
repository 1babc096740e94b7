include "compiler/frontends/stablehlo/Base.td"

// Ops that take as tensors what their static forms have as attributes. Those tensors are evaluated
// during the conversion, and the static form does the rest, checks included.

def StableHLO_DynamicIotaOp : StableHLO_Op<"dynamic_iota",
    (ins StableHLO_Indices:$output_shape, StableHLO_Int:$iota_dimension),
    "$output_shape `,` `dim` `=` $iota_dimension">;

def StableHLO_DynamicReshapeOp : StableHLO_Op<"dynamic_reshape",
    (ins StableHLO_Tensor:$operand, StableHLO_Indices:$output_shape)>;

def StableHLO_DynamicBroadcastInDimOp : StableHLO_Op<"dynamic_broadcast_in_dim",
    (ins StableHLO_Tensor:$operand, StableHLO_Indices:$output_dimensions,
         StableHLO_Ints:$broadcast_dimensions),
    "$operand `,` $output_dimensions `,` `dims` `=` $broadcast_dimensions">;

def StableHLO_DynamicPadOp : StableHLO_Op<"dynamic_pad",
    (ins StableHLO_Tensor:$operand, StableHLO_Tensor:$padding_value,
         StableHLO_Indices:$edge_padding_low, StableHLO_Indices:$edge_padding_high,
         StableHLO_Indices:$interior_padding)>;

def StableHLO_DynamicGatherOp : StableHLO_GenericOp<"dynamic_gather",
    (ins StableHLO_Tensor:$operand, StableHLO_Indices:$start_indices,
         StableHLO_Indices:$slice_sizes, StableHLO_GatherDims:$dimension_numbers)>;

def StableHLO_DynamicConvOp : StableHLO_GenericOp<"dynamic_conv",
    !con((ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs, StableHLO_Indices:$padding),
         StableHLO_ConvAttributes)>;

// Not in the specification: it is how JAX slices a tensor of symbolic shape.
def StableHLO_RealDynamicSliceOp : StableHLO_Op<"real_dynamic_slice",
    (ins StableHLO_Tensor:$operand, StableHLO_Indices:$start_indices,
         StableHLO_Indices:$limit_indices, StableHLO_Indices:$strides)>;
