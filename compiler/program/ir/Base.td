#ifndef TENON_Program_BASE_TD
#define TENON_Program_BASE_TD

include "compiler/support/Elementwise.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Program_Dialect : Dialect {
  let name = "program";
  let cppNamespace = "::tenon::program";
  let summary = "The commands that the runtime executes";
  let dependentDialects = ["::tenon::SizeDialect"];
  let description = [{
    Calls of native kernels, calls of the host library, and control flow. Tensors are still values:
    the memory plan gives them memory.

    The verifiers check what the writer relies on. The shapes of a library op are checked by TTIR
    before it, and by the runtime when it loads the file.
  }];
}

def Program_Tensor : Type<CPred<"::tenon::program::isTensor($_self)">,
                       "a tensor of known shape and a supported element type",
                       "::mlir::RankedTensorType">;

defvar Program_Ints = DenseI64ArrayAttr;

// Of the op's element type, so that it is exact; for a complex type, the real part.
def Program_Scalar : Attr<CPred<"::llvm::isa<::mlir::IntegerAttr, ::mlir::FloatAttr>($_self)">,
                       "an integer or a float"> {
  let storageType = "::mlir::TypedAttr";
  let returnType = "::mlir::TypedAttr";
  let convertFromStorage = "$_self";
}

// An op without effects that has one result.
class Tenon_Command<Dialect dialect, string mnemonic, dag operands, list<Trait> traits = []>
    : Op<dialect, mnemonic, traits # [Pure]> {
  let arguments = operands;
  let results = (outs Program_Tensor:$result);
}

class Program_Op<string mnemonic, dag operands, list<Trait> traits = []>
    : Tenon_Command<Program_Dialect, mnemonic, operands, traits>;

#endif
