include "compiler/frontends/stablehlo/Base.td"

def StableHLO_FftOp : StableHLO_Op<"fft",
    (ins StableHLO_Tensor:$input, StableHLO_FftTypeAttr:$fft_type, StableHLO_Ints:$fft_length),
    "$input `,` `type` `=` $fft_type `,` `length` `=` $fft_length">;

def StableHLO_CholeskyOp : StableHLO_SameTypeOp<"cholesky",
    (ins StableHLO_Tensor:$operand, DefaultValuedOptionalAttr<BoolAttr, "false">:$lower),
    "$operand (`,` `lower` `=` $lower^)?">;

def StableHLO_TriangularSolveOp : StableHLO_GenericOp<"triangular_solve",
    (ins StableHLO_Tensor:$a, StableHLO_Tensor:$b, BoolAttr:$left_side, BoolAttr:$lower,
         BoolAttr:$unit_diagonal, StableHLO_TransposeAttr:$transpose_a)>;
