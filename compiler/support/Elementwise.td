#ifndef TENON_SUPPORT_ELEMENTWISE_TD
#define TENON_SUPPORT_ELEMENTWISE_TD

include "mlir/IR/OpBase.td"

def Tenon_ElementwiseOp : OpInterface<"ElementwiseOp"> {
  let cppNamespace = "::tenon";
  let description = [{
    An op with a row in format/elementwise.toml, in any dialect. Passes know such ops only through
    this interface, so they neither list them nor include their generated classes.
  }];
  let methods = [InterfaceMethod<"The op's row.", "::tenon::fb::EltwiseOpType", "getKind">];
}

class Tenon_ElementwiseRow<string kind> {
  code getKind = "static ::tenon::EltwiseOpType getKind() { return ::tenon::EltwiseOpType::"
                 # kind # "; }";
}

#endif
