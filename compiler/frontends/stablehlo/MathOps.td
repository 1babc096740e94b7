include "compiler/frontends/stablehlo/Base.td"

// The elementwise ops that are formulas in those of format/elementwise.toml.

def StableHLO_ReducePrecisionOp : StableHLO_SameTypeOp<"reduce_precision",
    (ins StableHLO_Tensor:$operand, I32Attr:$exponent_bits, I32Attr:$mantissa_bits),
    "$operand `,` `format` `=` custom<FloatFormat>($exponent_bits, $mantissa_bits)">;

// It takes and gives the types that the row `kind` does.
class CHLO_FormulaOp<string mnemonic, string kind, int arity = 1>
    : CHLO_Op<mnemonic, !dag(ins, !listsplat(StableHLO_Tensor, arity), ?)> {
  let extraClassDefinition = "bool $cppClass::check(stablehlo::Checker &c) {"
      # "return stablehlo::checkRow(c, *this, EltwiseOpType::" # kind # "); }";
}

def CHLO_TanOp : CHLO_FormulaOp<"tan", "Tan">;
def CHLO_ConjOp : CHLO_FormulaOp<"conj", "Sqrt">;
def CHLO_ErfInvOp : CHLO_FormulaOp<"erf_inv", "Erf">;
def CHLO_IsInfOp : CHLO_FormulaOp<"is_inf", "Isfinite">;
def CHLO_IsPosInfOp : CHLO_FormulaOp<"is_pos_inf", "Isfinite">;
def CHLO_IsNegInfOp : CHLO_FormulaOp<"is_neg_inf", "Isfinite">;
def CHLO_NextAfterOp : CHLO_FormulaOp<"next_after", "Zeta", 2>;
def CHLO_MulhiOp : CHLO_FormulaOp<"mulhi", "RightShift", 2>;
