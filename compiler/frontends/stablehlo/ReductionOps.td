include "compiler/frontends/stablehlo/Base.td"

// Ops that apply a region to elements, across dimensions or within windows.

class StableHLO_VariadicOp<string mnemonic, dag operands, list<Trait> traits = []>
    : StableHLO_GenericOp<mnemonic, operands, traits> {
  let results = (outs Variadic<StableHLO_Tensor>);
  let regions = (region SizedRegion<1>:$body);
}

def StableHLO_ReduceOp : StableHLO_VariadicOp<"reduce",
    (ins Variadic<StableHLO_Tensor>:$inputs, Variadic<StableHLO_Tensor>:$init_values,
         StableHLO_Ints:$dimensions), [SameVariadicOperandSize]> {
  let hasCustomAssemblyFormat = 1;
}

def StableHLO_ReduceWindowOp : StableHLO_VariadicOp<"reduce_window",
    (ins Variadic<StableHLO_Tensor>:$inputs, Variadic<StableHLO_Tensor>:$init_values,
         StableHLO_Ints:$window_dimensions, StableHLO_OptionalInts:$window_strides,
         StableHLO_OptionalInts:$base_dilations, StableHLO_OptionalInts:$window_dilations,
         OptionalAttr<I64ElementsAttr>:$padding), [SameVariadicOperandSize]>;

def StableHLO_SelectAndScatterOp : StableHLO_GenericOp<"select_and_scatter",
    (ins StableHLO_Tensor:$operand, StableHLO_Tensor:$source, StableHLO_Tensor:$init_value,
         StableHLO_OptionalInts:$window_dimensions, StableHLO_OptionalInts:$window_strides,
         OptionalAttr<I64ElementsAttr>:$padding)> {
  let regions = (region SizedRegion<1>:$select, SizedRegion<1>:$scatter);
}

def StableHLO_SortOp : StableHLO_VariadicOp<"sort",
    (ins Variadic<StableHLO_Tensor>:$inputs,
         DefaultValuedOptionalAttr<StableHLO_Int, "-1">:$dimension)>;

def StableHLO_MapOp : StableHLO_GenericOp<"map",
    (ins Variadic<StableHLO_Tensor>:$inputs, StableHLO_Ints:$dimensions)> {
  let regions = (region SizedRegion<1>:$computation);
}
