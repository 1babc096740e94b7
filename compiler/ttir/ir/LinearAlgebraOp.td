include "compiler/ttir/ir/Base.td"

def TTIR_LinearAlgebraOp : TTIR_Op<"linear_algebra"> {
  let summary = "A Fourier transform, solver or factorisation on a batch, in double precision";
  let description = [{
    `kind` is a name from format/linear_algebra.fbs. Other types, sides and triangles are reached
    with casts and views around it, and it always runs in the host library.
  }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, StrAttr:$kind);
  let results = (outs Variadic<TTIR_Tensor>:$results);
}
