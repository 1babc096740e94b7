include "compiler/ttir/ir/Base.td"

def TTIR_CollectiveOp
    : Op<TTIR_Dialect, "collective", [DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Moves tensors between ranks; every collective is made of this and ordinary ops";
  let description = [{
    `kind`, the operands and the groups are those of `CollectiveOp` in format/program.fbs. The
    module's `tenon.ranks` says how many ranks there are.
  }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, StrAttr:$kind, DenseI32ArrayAttr:$groups,
                       I32Attr:$group_size);
  let results = (outs TTIR_Tensor:$result);
  let hasVerifier = 1;
}
