include "compiler/frontends/stablehlo/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

// Ops that make tensors, or move their elements in ways that are known before the program runs.

def StableHLO_ConstantOp : StableHLO_GenericOp<"constant", (ins ElementsAttr:$value)> {
  let hasCustomAssemblyFormat = 1;
}

def StableHLO_IotaOp : StableHLO_GenericOp<"iota", (ins StableHLO_Int:$iota_dimension)> {
  let assemblyFormat = "`dim` `=` $iota_dimension attr-dict `:` type($result)";
}

def StableHLO_GetDimensionSizeOp : StableHLO_Op<"get_dimension_size",
    (ins StableHLO_Tensor:$operand, StableHLO_Int:$dimension), "$operand `,` `dim` `=` $dimension">;

def StableHLO_ReshapeOp : StableHLO_Op<"reshape", (ins StableHLO_Tensor:$operand)>;

def StableHLO_TransposeOp : StableHLO_Op<"transpose",
    (ins StableHLO_Tensor:$operand, StableHLO_Ints:$permutation),
    "$operand `,` `dims` `=` $permutation">;

def StableHLO_ReverseOp : StableHLO_SameTypeOp<"reverse",
    (ins StableHLO_Tensor:$operand, StableHLO_Ints:$dimensions),
    "$operand `,` `dims` `=` $dimensions">;

def StableHLO_BroadcastInDimOp : StableHLO_Op<"broadcast_in_dim",
    (ins StableHLO_Tensor:$operand, StableHLO_Ints:$broadcast_dimensions),
    "$operand `,` `dims` `=` $broadcast_dimensions">;

def StableHLO_BroadcastOp : StableHLO_Op<"broadcast",
    (ins StableHLO_Tensor:$operand, StableHLO_Ints:$broadcast_sizes),
    "$operand `,` `sizes` `=` $broadcast_sizes">;

def StableHLO_SliceOp : StableHLO_Op<"slice",
    (ins StableHLO_Tensor:$operand, StableHLO_Ints:$start_indices, StableHLO_Ints:$limit_indices,
         StableHLO_Ints:$strides),
    "$operand custom<Ranges>($start_indices, $limit_indices, $strides)">;

def StableHLO_PadOp : StableHLO_Op<"pad",
    (ins StableHLO_Tensor:$operand, StableHLO_Tensor:$padding_value,
         StableHLO_Ints:$edge_padding_low, StableHLO_Ints:$edge_padding_high,
         StableHLO_Ints:$interior_padding),
    [{$operand `,` $padding_value `,` `low` `=` $edge_padding_low `,` `high` `=` $edge_padding_high
      `,` `interior` `=` $interior_padding}]>;

def StableHLO_ConcatenateOp : StableHLO_Op<"concatenate",
    (ins Variadic<StableHLO_Tensor>:$inputs, StableHLO_Int:$dimension),
    "custom<LeadingOperands>($inputs) `dim` `=` $dimension">;
