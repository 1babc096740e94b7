include "compiler/ttir/ir/Base.td"

def TTIR_RunningTotalOp : TTIR_Op<"running_total"> {
  let summary = "Combines each element with all before it along `dim`, as a cumulative sum does";
  let description = [{
    `combiner` is `add`, `multiply`, `maximum` or `minimum`, and the elements are not complex. As in
    a reduction, the order is free and the accumulator may be wider.
  }];
  let arguments = (ins TTIR_Tensor:$input, StrAttr:$combiner, I64Attr:$dim);
  let extraClassDeclaration = [{
    /// Empty for a name that is no combiner.
    std::optional<EltwiseOpType> getKind();
  }];
}
