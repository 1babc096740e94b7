include "compiler/program/ir/Base.td"

// The unary, binary and composite families. Operands broadcast against each other as in NumPy.
class TTNN_ElementwiseOp<string mnemonic, string kind, int arity>
    : TTNN_Op<mnemonic, !dag(ins, !listsplat(TTNN_Tensor, arity), ?), [Tenon_ElementwiseOp]> {
  let hasVerifier = 1;
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyElementTypes(*this); }
  }];
}

include "format/TTNNElementwise.td"
