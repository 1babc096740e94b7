include "compiler/frontends/stablehlo/Base.td"

// Ops that read or write where the values of other tensors say.

def StableHLO_GatherOp : StableHLO_GenericOp<"gather",
    (ins StableHLO_Tensor:$operand, StableHLO_Indices:$start_indices,
         StableHLO_GatherDims:$dimension_numbers, StableHLO_Ints:$slice_sizes)>;

def StableHLO_ScatterOp : StableHLO_GenericOp<"scatter",
    (ins Variadic<StableHLO_Tensor>:$inputs, StableHLO_Indices:$scatter_indices,
         Variadic<StableHLO_Tensor>:$updates, StableHLO_ScatterDims:$scatter_dimension_numbers),
    [SameVariadicOperandSize]> {
  let results = (outs Variadic<StableHLO_Tensor>);
  let regions = (region SizedRegion<1>:$update_computation);
}

def StableHLO_DynamicSliceOp : StableHLO_Op<"dynamic_slice",
    (ins StableHLO_Tensor:$operand, Variadic<StableHLO_Indices>:$start_indices,
         StableHLO_Ints:$slice_sizes),
    "$operand `,` custom<LeadingOperands>($start_indices) `sizes` `=` $slice_sizes">;

def StableHLO_DynamicUpdateSliceOp : StableHLO_Op<"dynamic_update_slice",
    (ins StableHLO_Tensor:$operand, StableHLO_Tensor:$update,
         Variadic<StableHLO_Indices>:$start_indices)>;
