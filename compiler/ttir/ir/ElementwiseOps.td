include "compiler/ttir/ir/Base.td"

// Operands broadcast against each other as in NumPy.
class TTIR_ElementwiseOp<string mnemonic, string kind, int arity>
    : TTIR_Op<mnemonic, [Tenon_ElementwiseOp]> {
  let arguments = !con(!dag(ins, !listsplat(TTIR_Tensor, arity), ?),
      // A hint to tt-mlir's folder. Tenon's keeps every bit anyway.
      !if(!eq(kind, "Typecast"), (ins OptionalAttr<BoolAttr>:$conservative_folding), (ins)));
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyElementwise(*this); }
  }];
}

include "format/TTIRElementwise.td"
