include "compiler/frontends/stablehlo/Base.td"

// The elementwise ops that are more than a row of format/elementwise.toml.

def StableHLO_CompareOp : StableHLO_Op<"compare",
    (ins StableHLO_Tensor:$lhs, StableHLO_Tensor:$rhs,
         StableHLO_ComparisonDirectionAttr:$comparison_direction,
         OptionalAttr<StableHLO_ComparisonTypeAttr>:$compare_type),
    "$comparison_direction `,` $lhs `,` $rhs (`,` $compare_type^)?">;

def StableHLO_SelectOp : StableHLO_PlainOp<"select",
    (ins StableHLO_Tensor:$pred, StableHLO_Tensor:$on_true, StableHLO_Tensor:$on_false)>;

def StableHLO_ClampOp : StableHLO_PlainOp<"clamp",
    (ins StableHLO_Tensor:$min, StableHLO_Tensor:$operand, StableHLO_Tensor:$max)>;

def StableHLO_BitcastConvertOp : StableHLO_PlainOp<"bitcast_convert",
    (ins StableHLO_Tensor:$operand)>;
