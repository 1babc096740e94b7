include "compiler/frontends/stablehlo/Base.td"
include "compiler/support/Elementwise.td"

// The ops of format/elementwise.toml. They are slow to compile, so their logic is not beside them
// but in ElementwiseOps.cpp.
class Row<int arity> {
  dag tensors = !dag(ins, !listsplat(StableHLO_Tensor, arity), ?);
  code methods = [{
    bool $cppClass::check(stablehlo::Checker &c) {
      return stablehlo::checkRow(c, *this, getKind());
    }
    stablehlo::Lowered $cppClass::lower(stablehlo::Lowering &b) {
      return stablehlo::lowerRow(b, *this, getKind());
    }
  }];
}

// Any accuracy may be asked of an op that has one; Tenon always gives its best.
class StableHLO_ElementwiseOp<string mnemonic, string kind, int arity, bit hasAccuracy>
    : Row<arity>, StableHLO_PlainOp<mnemonic, (ins), [Tenon_ElementwiseOp]> {
  let arguments = !if(hasAccuracy, !con(tensors, (ins OptionalAttr<AnyAttr>:$result_accuracy)),
                      tensors);
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = plainSyntax # methods;
}

class CHLO_ElementwiseOp<string mnemonic, string kind, int arity>
    : Row<arity>, CHLO_Op<mnemonic, (ins)> {
  let arguments = tensors;
  let extraClassDeclaration = Tenon_ElementwiseRow<kind>.getKind;
  let extraClassDefinition = methods;
}

include "format/StableHLOElementwise.td"
include "format/CHLOElementwise.td"
