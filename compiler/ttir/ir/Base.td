#ifndef TENON_TTIR_BASE_TD
#define TENON_TTIR_BASE_TD

include "compiler/support/Elementwise.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def TTIR_Dialect : Dialect {
  let name = "ttir";
  let cppNamespace = "::tenon::ttir";
  let summary = "What a model computes, whichever framework it came from";
  let description = [{
    A few primitives on tensors of known shape, and composites that each have one decomposition into them.
    Where tt-mlir's TTIR has an op, this one has its name, operands and attributes. Ops are written
    in MLIR's generic form, as there.
  }];
  let dependentDialects = ["::tenon::SizeDialect"];
  let hasConstantMaterializer = 1;
  let hasCanonicalizer = 1;
  let extraClassDeclaration = [{
    void addElementwiseOps();

    // For what only tt-mlir's TTIR has, until `ttir-import` rewrites it.
    std::optional<ParseOpHook> getParseOperationHook(::llvm::StringRef name) const override;
    ::mlir::Attribute parseAttribute(::mlir::DialectAsmParser &parser, ::mlir::Type) const override;
  }];
}

def TTIR_Tensor : Type<CPred<"::tenon::ttir::isStorableTensor($_self)">,
                       "a tensor of known shape and a supported element type",
                       "::mlir::RankedTensorType">;

// tt-mlir spells lists of integers in several ways; the getter gives them all as one type.
def TTIR_Ints : Attr<CPred<"::tenon::ttir::isInts($_self)">, "an integer or a list of integers"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::llvm::SmallVector<int64_t>";
  let convertFromStorage = "::tenon::ttir::toInts($_self)";
}

def TTIR_Sizes : Attr<CPred<"::tenon::ttir::isSizes($_self)">, "an integer or a list of integers"> {
  let storageType = "::mlir::Attribute";
  let returnType = "::tenon::Shape";
  let convertFromStorage = "::tenon::ttir::toSizes($_self)";
}

def TTIR_Scalar : Attr<CPred<"::llvm::isa<::mlir::IntegerAttr, ::mlir::FloatAttr>($_self)">,
                       "an integer or a float"> {
  let storageType = "::mlir::TypedAttr";
  let returnType = "::mlir::TypedAttr";
  let convertFromStorage = "$_self";
}

class TTIR_Op<string mnemonic, list<Trait> traits = []>
    : Op<TTIR_Dialect, mnemonic, traits # [Pure]> {
  let results = (outs TTIR_Tensor:$result);
  let hasVerifier = 1;
}

#endif
