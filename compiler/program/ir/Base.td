#ifndef TENON_TTNN_BASE_TD
#define TENON_TTNN_BASE_TD

include "compiler/support/Elementwise.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TTNN_Dialect : Dialect {
  let name = "ttnn";
  let cppNamespace = "::tenon::ttnn";
  let summary = "The program that the runtime executes";
  let description = [{
    Library ops that map one to one onto Tenstorrent's TT-NN and have tt-mlir's names, a few that
    only the host library has, calls of native kernels, and control flow. Tensors are still values:
    the serializer gives them memory.

    The verifiers check what the serializer relies on. The shapes of a library op are checked by
    TTIR before it, and by the runtime when it loads the file.
  }];
  let extraClassDeclaration = "void addElementwiseOps();";
}

def TTNN_Tensor : Type<CPred<"::tenon::ttnn::isTensor($_self)">,
                       "a tensor of static shape and a supported element type",
                       "::mlir::RankedTensorType">;

defvar TTNN_Ints = DenseI64ArrayAttr;

// Of the op's element type, so that it is exact; for a complex type, the real part.
def TTNN_Scalar : Attr<CPred<"::llvm::isa<::mlir::IntegerAttr, ::mlir::FloatAttr>($_self)">,
                       "an integer or a float"> {
  let storageType = "::mlir::TypedAttr";
  let returnType = "::mlir::TypedAttr";
  let convertFromStorage = "$_self";
}

class TTNN_Op<string mnemonic, dag operands, list<Trait> traits = []>
    : Op<TTNN_Dialect, mnemonic, traits # [Pure]> {
  let arguments = operands;
  let results = (outs TTNN_Tensor:$result);
}

#endif
