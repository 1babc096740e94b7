#ifndef TENON_STABLEHLO_BASE_TD
#define TENON_STABLEHLO_BASE_TD

include "compiler/frontends/stablehlo/Attributes.td"
include "mlir/IR/OpBase.td"

def StableHLO_Tensor : Type<CPred<"::tenon::stablehlo::isTensor($_self)">,
                            "a ranked tensor of a supported element type and size",
                            "::mlir::RankedTensorType">;

def StableHLO_Indices : Type<CPred<"::tenon::stablehlo::isIndexTensor($_self)">,
                             "a tensor of integers", "::mlir::RankedTensorType">;

def StableHLO_Value : Type<CPred<"::tenon::stablehlo::isValue($_self)">,
                           "a supported tensor, a token, or a tuple of those">;

def StableHLO_SourceOp : OpInterface<"SourceOp"> {
  let cppNamespace = "::tenon::stablehlo";
  let description = [{ An op of the front end: it knows its constraints and its meaning in TTIR. }];
  let methods = [
    InterfaceMethod<[{
      Checks the specification's constraints. The tensor operands have known shapes; an op whose
      operands do not is checked during its conversion, when they do.
    }], "bool", "check", (ins "::tenon::stablehlo::Checker &":$c)>,
    InterfaceMethod<[{
      Builds the results in TTIR. The operands are TTIR values by now, and `check` holds. The
      declared result types may still have a `?`, so shapes come from the operands.
    }], "::tenon::stablehlo::Lowered", "lower", (ins "::tenon::stablehlo::Lowering &":$b)>,
  ];
  let verify = "return verifyConstraints($_op);";
  let verifyWithRegions = 1;
}

class Source_Op<Dialect dialect, string mnemonic, list<Trait> traits = []>
    : Op<dialect, mnemonic, traits # [DeclareOpInterfaceMethods<StableHLO_SourceOp>]> {
  let results = (outs StableHLO_Tensor:$result);
}

// An op that is only ever written in the generic form.
class StableHLO_GenericOp<string mnemonic, dag operands, list<Trait> traits = []>
    : Source_Op<StableHLO_Dialect, mnemonic, traits> {
  let arguments = operands;
}

// `syntax`, the remaining attributes, and a function type.
class StableHLO_Op<string mnemonic, dag operands, string syntax = "operands">
    : StableHLO_GenericOp<mnemonic, operands> {
  let assemblyFormat = syntax # " attr-dict `:` functional-type(operands, results)";
}

// The same for an op of one `$operand`, whose type is written once if the result shares it.
class StableHLO_SameTypeOp<string mnemonic, dag operands, string syntax = "$operand">
    : StableHLO_GenericOp<mnemonic, operands> {
  let assemblyFormat = syntax # " attr-dict `:` custom<SameType>(type($operand), type($result))";
}

// Operands, attributes and either a function type or, if all types are alike, the result's.
class StableHLO_PlainOp<string mnemonic, dag operands, list<Trait> traits = []>
    : StableHLO_GenericOp<mnemonic, operands, traits> {
  let hasCustomAssemblyFormat = 1;
  code plainSyntax = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parsePlainOp(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) { printPlainOp(printer, *this); }
  }];
  let extraClassDefinition = plainSyntax;
}

class CHLO_Op<string mnemonic, dag operands, list<Trait> traits = []>
    : Source_Op<CHLO_Dialect, mnemonic, traits> {
  let arguments = operands;
  let assemblyFormat = "operands attr-dict `:` type(operands) `->` type(results)";
}

#endif
