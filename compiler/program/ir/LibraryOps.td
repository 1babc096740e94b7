// The library ops that Tenstorrent's TT-NN has too, with tt-mlir's names. The program dialect and
// the TTNN dialect each define their own from this one list, so either converts to the other by
// its name alone.
include "compiler/program/ir/Base.td"

class Tenon_VerifiedBy<string call> {
  code verify = "::mlir::LogicalResult $cppClass::verify() { return ::tenon::program::" # call # "; }";
}

class Tenon_Reduction<Dialect dialect, string mnemonic>
    : Tenon_Command<dialect, mnemonic,
                    (ins Program_Tensor:$input, BoolAttr:$keep_dim, Program_Ints:$dim_arg)>;

multiclass Tenon_LibraryOps<Dialect dialect> {
  def ArangeOp : Tenon_Command<dialect, "arange", (ins I64Attr:$start, I64Attr:$end, I64Attr:$step)>;

  def ClampOp : Tenon_Command<dialect, "clamp",
      (ins Program_Tensor:$input, Program_Scalar:$min, Program_Scalar:$max),
      [Tenon_ElementwiseOp, AllTypesMatch<["input", "result"]>]> {
    let extraClassDeclaration = Tenon_ElementwiseRow<"Clamp">.getKind;
    let hasVerifier = 1;
    let extraClassDefinition = Tenon_VerifiedBy<"verifyClamp(*this, getMin(), getMax())">.verify;
  }

  //===--- Matmul, convolution and pooling ---===//

  def MatmulOp : Tenon_Command<dialect, "matmul",
      (ins Program_Tensor:$a, Program_Tensor:$b, BoolAttr:$transpose_a, BoolAttr:$transpose_b)> {
    let summary = "Multiplies over the last two dimensions; those before them are a batch";
    let hasVerifier = 1;
    let extraClassDefinition = Tenon_VerifiedBy<"verifyMatmul(*this, getA(), getB())">.verify;
  }

  def Conv2dOp : Tenon_Command<dialect, "conv2d",
      (ins Program_Tensor:$input, Program_Tensor:$weight, Optional<Program_Tensor>:$bias,
           Program_Ints:$stride, Program_Ints:$padding, Program_Ints:$dilation, I64Attr:$groups)> {
    let summary = "NHWC input and OIHW weight; `padding` is top, left, bottom, right";
  }

  def MaxPool2dOp : Tenon_Command<dialect, "max_pool2d",
      (ins Program_Tensor:$input, Program_Ints:$kernel_size, Program_Ints:$stride,
           Program_Ints:$padding, Program_Ints:$dilation)> {
    let summary = "NHWC input; `padding` is top, left, bottom, right";
  }

  //===--- Reductions ---===//

  def SumOp : Tenon_Reduction<dialect, "sum">;
  def ProdOp : Tenon_Reduction<dialect, "prod">;
  def MaxOp : Tenon_Reduction<dialect, "max">;
  def MinOp : Tenon_Reduction<dialect, "min">;

  //===--- Data movement ---===//

  def ReshapeOp : Tenon_Command<dialect, "reshape", (ins Program_Tensor:$input),
      [AllElementTypesMatch<["input", "result"]>]> {
    let summary = "Shares its operand's memory";
    let hasVerifier = 1;
    let extraClassDefinition = Tenon_VerifiedBy<"verifyReshape(*this)">.verify;
  }

  def PermuteOp : Tenon_Command<dialect, "permute",
      (ins Program_Tensor:$input, Program_Ints:$permutation)>;
  def RepeatOp : Tenon_Command<dialect, "repeat",
      (ins Program_Tensor:$input, Program_Ints:$repeat_dims)>;
  def SliceStaticOp : Tenon_Command<dialect, "slice_static",
      (ins Program_Tensor:$input, Program_Ints:$begins, Program_Ints:$ends, Program_Ints:$step)>;
  def ConcatOp : Tenon_Command<dialect, "concat",
      (ins Variadic<Program_Tensor>:$inputs, I64Attr:$dim)>;
  def EmbeddingOp : Tenon_Command<dialect, "embedding",
      (ins Program_Tensor:$input, Program_Tensor:$weight)>;

  def PadOp : Tenon_Command<dialect, "pad",
      (ins Program_Tensor:$input, Program_Ints:$padding, Program_Scalar:$value)> {
    let hasVerifier = 1;
    let extraClassDefinition = Tenon_VerifiedBy<[{verifyScalar(*this, "value", getValue())}]>.verify;
  }
}
