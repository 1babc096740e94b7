include "compiler/ttir/ir/Base.td"

// Not pure: it has no result, and must neither be dropped nor pass another check.
def TTIR_CheckOp : Op<TTIR_Dialect, "check"> {
  let summary = "Ends the run with `message` unless `holds` is true everywhere";
  let description = [{
    `shown` have the shape of `holds`. In the message, `{0}` stands for the element of the first of
    them where `holds` is first false, `{1}` for that of the second, and so on. `kind` is the
    model's own name for the class of error.
  }];
  let arguments = (ins TTIR_Tensor:$holds, Variadic<TTIR_Tensor>:$shown, StrAttr:$message,
                       OptionalAttr<StrAttr>:$kind);
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}
