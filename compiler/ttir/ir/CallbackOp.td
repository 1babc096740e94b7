include "compiler/ttir/ir/Base.td"

// Not pure: it is never dropped, merged or folded, and it passes no other op with effects.
def TTIR_CallbackOp : Op<TTIR_Dialect, "callback"> {
  let summary = "Calls a function of the process that runs the program";
  let description = [{
    The attributes are those of `CallbackOp` in format/program.fbs.
  }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, I64Attr:$number, StrAttr:$label,
                       UnitAttr:$on_each_rank);
  let results = (outs Variadic<TTIR_Tensor>:$results);
}
