include "compiler/frontends/stablehlo/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

// The ops of CHLO that are not elementwise.

def CHLO_ConstantOp : CHLO_Op<"constant", (ins ElementsAttr:$value),
                              [AllTypesMatch<["value", "result"]>]> {
  let assemblyFormat = "attr-dict $value";
}

def CHLO_ConstantLikeOp : CHLO_Op<"constant_like",
    (ins StableHLO_Tensor:$operand, TypedAttrInterface:$value)> {
  let assemblyFormat = ?;
}

def CHLO_TopKOp : CHLO_Op<"top_k",
    (ins StableHLO_Tensor:$operand, StableHLO_Int:$k, OptionalAttr<BoolAttr>:$is_stable)> {
  let results = (outs StableHLO_Tensor:$values, StableHLO_Tensor:$indices);
  let assemblyFormat = [{
    `(` $operand `,` `k` `=` $k (`,` `is_stable` `=` $is_stable^)? `)` attr-dict
    `:` type($operand) `->` `(` type(results) `)`
  }];
}

def CHLO_RaggedDotOp : CHLO_Op<"ragged_dot",
    (ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs, StableHLO_Indices:$group_sizes,
         CHLO_RaggedDotDims:$ragged_dot_dimension_numbers,
         OptionalAttr<ArrayAttr>:$precision_config)> {
  let assemblyFormat = ?;
}

// The body takes a slice of each input and then the carries, and gives outputs and then carries.
def CHLO_ScanOp : CHLO_Op<"scan",
    (ins Variadic<StableHLO_Tensor>:$inputs, Variadic<StableHLO_Tensor>:$inits,
         StableHLO_Int:$dimension, OptionalAttr<StableHLO_Int>:$scan_dim_size,
         DefaultValuedOptionalAttr<BoolAttr, "false">:$is_reverse),
    [AttrSizedOperandSegments]> {
  let results = (outs Variadic<StableHLO_Tensor>);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `(` $inputs `)` `inits` `(` $inits `)` `dimension` `=` $dimension attr-dict-with-keyword $body
    `:` functional-type(operands, results)
  }];
}
