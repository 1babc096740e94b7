include "compiler/ttir/Base.td"

// Operands broadcast against each other as in NumPy.
class TTIR_ElementwiseOp<string mnemonic, string kind, int arity>
    : TTIR_Op<mnemonic, [Tenon_ElementwiseOp]> {
  let arguments = !dag(ins, !listsplat(TTIR_Tensor, arity), ?);
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyElementwise(*this); }
  }];
}

include "format/TTIRElementwise.td"
