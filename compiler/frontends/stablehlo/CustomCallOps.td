include "compiler/frontends/stablehlo/Base.td"

def StableHLO_CustomCallOp : StableHLO_Op<"custom_call",
    (ins Variadic<StableHLO_Value>:$inputs, SymbolNameAttr:$call_target_name,
         OptionalAttr<AnyAttr>:$backend_config,
         OptionalAttr<FlatSymbolRefArrayAttr>:$called_computations),
    "$call_target_name `` `(` $inputs `)`"> {
  let results = (outs Variadic<StableHLO_Value>);
  let extraClassDeclaration = [{
    /// An entry of the call's dictionary of options, in either of its spellings; null if absent.
    ::mlir::Attribute getOption(::llvm::StringRef name);
  }];
}
