include "compiler/targets/ttnn/Base.td"

// The unary, binary and composite families. Operands broadcast against each other as in NumPy.
class TTNN_ElementwiseOp<string mnemonic, string kind, int arity>
    : Tenon_Command<TTNN_Dialect, mnemonic, !dag(ins, !listsplat(Program_Tensor, arity), ?),
                    [Tenon_ElementwiseOp]> {
  let hasVerifier = 1;
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyElementTypes(*this); }
  }];
}

include "format/TTNNElementwise.td"
