include "compiler/frontends/stablehlo/Base.td"

// Control flow, and the ops that only group or order values.

def StableHLO_ReturnOp : Op<StableHLO_Dialect, "return", [Terminator]> {
  let arguments = (ins Variadic<StableHLO_Value>:$values);
  let assemblyFormat = "$values attr-dict (`:` type($values)^)?";
}

let results = (outs Variadic<StableHLO_Value>:$outputs) in {
  def StableHLO_WhileOp : StableHLO_GenericOp<"while", (ins Variadic<StableHLO_Value>:$inits)> {
    let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
    let hasCustomAssemblyFormat = 1;
  }

  def StableHLO_IfOp : StableHLO_GenericOp<"if", (ins StableHLO_Tensor:$pred)> {
    let regions = (region SizedRegion<1>:$true_branch, SizedRegion<1>:$false_branch);
  }

  def StableHLO_CaseOp : StableHLO_GenericOp<"case", (ins StableHLO_Tensor:$index)> {
    let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
  }

  def StableHLO_CompositeOp : StableHLO_Op<"composite",
      (ins Variadic<StableHLO_Value>:$inputs, StrAttr:$name, FlatSymbolRefAttr:$decomposition),
      "$name $inputs (`(` $bodies^ `)`)?"> {
    let regions = (region VariadicRegion<AnyRegion>:$bodies);
  }

  def StableHLO_OptimizationBarrierOp : StableHLO_GenericOp<"optimization_barrier",
      (ins Variadic<StableHLO_Value>:$inputs)> {
    let assemblyFormat =
        "attr-dict ($inputs^ `:` custom<SharedTypes>(type($inputs), type($outputs))) : (`(` `)`)?";
  }
}

let results = (outs StableHLO_Value:$result) in {
  def StableHLO_TupleOp : StableHLO_GenericOp<"tuple", (ins Variadic<StableHLO_Value>:$val)> {
    let assemblyFormat = "$val attr-dict `:` custom<TupleType>(type($val), type($result))";
  }

  def StableHLO_GetTupleElementOp : StableHLO_Op<"get_tuple_element",
      (ins AnyTuple:$operand, I32Attr:$index), "$operand `[` $index `]`">;

  def StableHLO_AfterAllOp : StableHLO_PlainOp<"after_all", (ins Variadic<StableHLO_Value>:$inputs)>;
  def StableHLO_CreateTokenOp : StableHLO_PlainOp<"create_token", (ins)>;
}
