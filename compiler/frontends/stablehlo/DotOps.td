include "compiler/frontends/stablehlo/Base.td"

def StableHLO_DotGeneralOp : StableHLO_Op<"dot_general",
    (ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs, StableHLO_DotDims:$dot_dimension_numbers,
         OptionalAttr<StableHLO_Precisions>:$precision_config,
         OptionalAttr<StableHLO_DotAlgorithm>:$algorithm),
    [{$lhs `,` $rhs `,` custom<DotDims>($dot_dimension_numbers) ``
      custom<DotOptions>($precision_config, $algorithm)}]>;

// These predate the specification, and PyTorch's exporters still write them.

def StableHLO_DotOp : StableHLO_Op<"dot",
    (ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs,
         OptionalAttr<StableHLO_Precisions>:$precision_config,
         OptionalAttr<StableHLO_DotAlgorithm>:$algorithm),
    "$lhs `,` $rhs `` custom<DotOptions>($precision_config, $algorithm)">;

def StableHLO_EinsumOp : StableHLO_Op<"einsum",
    (ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs, StrAttr:$einsum_config),
    "$lhs `,` $rhs `,` `config` `=` $einsum_config">;
