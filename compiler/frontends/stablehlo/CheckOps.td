include "compiler/frontends/stablehlo/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

// The assertions of self-checking programs. `tenon check` takes them out before the conversion,
// and gives them their meaning. `Options` are attributes written as `, tolerance = 0.1`.
class Check_Op<string mnemonic, dag operands, string types, list<Trait> traits = []>
    : Source_Op<Check_Dialect, mnemonic, traits> {
  let arguments = operands;
  let results = (outs);
  let assemblyFormat = "$actual `,` $value `` custom<Options>(attr-dict)" # types;
  let extraClassDefinition = [{
    bool $cppClass::check(stablehlo::Checker &) { return true; }
    stablehlo::Lowered $cppClass::lower(stablehlo::Lowering &) {
      return emitOpError("runs only under `tenon check`");
    }
  }];
}

defvar Check_Pair = (ins StableHLO_Tensor:$actual, StableHLO_Tensor:$value);

class Check_PairOp<string mnemonic>
    : Check_Op<mnemonic, Check_Pair, " `:` type($actual)", [AllTypesMatch<["actual", "value"]>]>;

class Check_ConstOp<string mnemonic>
    : Check_Op<mnemonic, (ins StableHLO_Tensor:$actual, ElementsAttr:$value), "",
               [AllTypesMatch<["value", "actual"]>]>;

def Check_ExpectEqOp : Check_PairOp<"expect_eq">;
def Check_ExpectEqConstOp : Check_ConstOp<"expect_eq_const">;
def Check_ExpectAlmostEqOp : Check_PairOp<"expect_almost_eq">;
def Check_ExpectAlmostEqConstOp : Check_ConstOp<"expect_almost_eq_const">;
def Check_ExpectCloseOp : Check_Op<"expect_close", Check_Pair,
                                   " `:` type($actual) `,` type($value)">;
