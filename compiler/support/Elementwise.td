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

def Tenon_Size : Attr<CPred<"::tenon::isSize($_self)">, "a size"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::tenon::Size";
  let convertFromStorage = "::tenon::toSize($_self)";
  let constBuilderCall = "::tenon::toAttribute($_builder.getContext(), $0)";
}

class Tenon_ElementwiseRow<string kind> {
  code getKind = "static ::tenon::EltwiseOpType getKind() { return ::tenon::EltwiseOpType::"
                 # kind # "; }";
}

#endif
