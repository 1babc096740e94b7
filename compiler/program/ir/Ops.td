include "compiler/program/ir/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

//===--- Sources ---===//

// Not ConstantLike: nothing after TTIR is to fold it, which is also how a constant is hidden.
def TTNN_ConstantOp : TTNN_Op<"constant", (ins ElementsAttr:$value)> {
  let hasVerifier = 1;
}

def TTNN_ArangeOp : TTNN_Op<"arange", (ins I64Attr:$start, I64Attr:$end, I64Attr:$step)>;

//===--- Elementwise ops with attributes; the rest are in ElementwiseOps.td ---===//

def TTNN_ClampOp : TTNN_Op<"clamp", (ins TTNN_Tensor:$input, TTNN_Scalar:$min, TTNN_Scalar:$max),
                           [Tenon_ElementwiseOp, AllTypesMatch<["input", "result"]>]> {
  let extraClassDeclaration = Tenon_ElementwiseRow<"Clamp">.getKind;
  let hasVerifier = 1;
}

//===--- Matmul, convolution and pooling ---===//

def TTNN_MatmulOp : TTNN_Op<"matmul", (ins TTNN_Tensor:$a, TTNN_Tensor:$b, BoolAttr:$transpose_a,
                                           BoolAttr:$transpose_b)> {
  let summary = "Multiplies over the last two dimensions; those before them are a batch";
  let hasVerifier = 1;
}

def TTNN_Conv2dOp : TTNN_Op<"conv2d",
    (ins TTNN_Tensor:$input, TTNN_Tensor:$weight, Optional<TTNN_Tensor>:$bias, TTNN_Ints:$stride,
         TTNN_Ints:$padding, TTNN_Ints:$dilation, I64Attr:$groups)> {
  let summary = "NHWC input and OIHW weight; `padding` is top, left, bottom, right";
}

def TTNN_MaxPool2dOp : TTNN_Op<"max_pool2d",
    (ins TTNN_Tensor:$input, TTNN_Ints:$kernel_size, TTNN_Ints:$stride, TTNN_Ints:$padding,
         TTNN_Ints:$dilation)> {
  let summary = "NHWC input; `padding` is top, left, bottom, right";
}

//===--- Reductions ---===//

class TTNN_Reduction<string mnemonic>
    : TTNN_Op<mnemonic, (ins TTNN_Tensor:$input, BoolAttr:$keep_dim, TTNN_Ints:$dim_arg)>;

def TTNN_SumOp : TTNN_Reduction<"sum">;
def TTNN_ProdOp : TTNN_Reduction<"prod">;
def TTNN_MaxOp : TTNN_Reduction<"max">;
def TTNN_MinOp : TTNN_Reduction<"min">;

//===--- Data movement ---===//

def TTNN_ReshapeOp : TTNN_Op<"reshape", (ins TTNN_Tensor:$input),
    [AllElementTypesMatch<["input", "result"]>, AllElementCountsMatch<["input", "result"]>]> {
  let summary = "Shares its operand's memory";
}

def TTNN_CopyOp : TTNN_Op<"copy", (ins TTNN_Tensor:$input), [AllTypesMatch<["input", "result"]>]> {
  let summary = "The same value in other memory; the memory plan adds these where it must";
}

def TTNN_PermuteOp : TTNN_Op<"permute", (ins TTNN_Tensor:$input, TTNN_Ints:$permutation)>;
def TTNN_RepeatOp : TTNN_Op<"repeat", (ins TTNN_Tensor:$input, TTNN_Ints:$repeat_dims)>;
def TTNN_SliceStaticOp : TTNN_Op<"slice_static",
    (ins TTNN_Tensor:$input, TTNN_Ints:$begins, TTNN_Ints:$ends, TTNN_Ints:$step)>;
def TTNN_ConcatOp : TTNN_Op<"concat", (ins Variadic<TTNN_Tensor>:$inputs, I64Attr:$dim)>;
def TTNN_EmbeddingOp : TTNN_Op<"embedding", (ins TTNN_Tensor:$input, TTNN_Tensor:$weight)>;
def TTNN_PadOp : TTNN_Op<"pad", (ins TTNN_Tensor:$input, TTNN_Ints:$padding, TTNN_Scalar:$value)> {
  let hasVerifier = 1;
}

//===--- Only in the host library; each means what its namesake in TTIR does ---===//

def TTNN_ReverseOp : TTNN_Op<"reverse", (ins TTNN_Tensor:$input, TTNN_Ints:$dimensions)>;
def TTNN_WindowsOp : TTNN_Op<"windows",
    (ins TTNN_Tensor:$input, TTNN_Ints:$strides, TTNN_Ints:$dilations)>;
def TTNN_GatherSlicesOp : TTNN_Op<"gather_slices",
    (ins TTNN_Tensor:$input, Variadic<TTNN_Tensor>:$starts, TTNN_Ints:$dims)>;
def TTNN_LinearAlgebraOp : TTNN_Op<"linear_algebra",
    (ins Variadic<TTNN_Tensor>:$inputs, StrAttr:$kind)> {
  let results = (outs Variadic<TTNN_Tensor>:$results);
  let hasVerifier = 1;
}

// Not pure: another rank may need it, even if this one does not.
def TTNN_CollectiveOp : Op<TTNN_Dialect, "collective"> {
  let arguments = (ins Variadic<TTNN_Tensor>:$inputs, StrAttr:$kind, DenseI32ArrayAttr:$groups,
                       I32Attr:$group_size);
  let results = (outs TTNN_Tensor:$result);
  let hasVerifier = 1;
}

def TTNN_CheckOp : Op<TTNN_Dialect, "check"> {
  let arguments = (ins TTNN_Tensor:$holds, Variadic<TTNN_Tensor>:$shown, StrAttr:$message,
                       OptionalAttr<StrAttr>:$kind);
}

//===--- Native code ---===//

def TTNN_KernelOp : TTNN_Op<"kernel",
    (ins Variadic<TTNN_Tensor>:$inputs, StrAttr:$symbol, ConfinedAttr<I64Attr, [IntPositive]>:$tasks,
         ConfinedAttr<I64Attr, [IntNonNegative]>:$scratch_bytes, OptionalAttr<TTNN_Ints>:$tied,
         UnitAttr:$pointwise, OptionalAttr<StrAttr>:$ops, DefaultValuedOptionalAttr<I64Attr, "0">:$operations)> {
  let summary = "Calls a function of the shared object in the module's `ttnn.native`";
  let description = [{
    `tied` gives for each result the operand that it updates in place, or -1. The memory plan copies
    that operand first if it is still needed or may not be written.

    A `pointwise` kernel has one result, and reads an operand of that result's shape only at the
    element that it is about to write. So the two may share memory, which spares a loop a copy.

    `ops` names what was fused into the kernel, and `operations` counts its arithmetic.
  }];
  let results = (outs Variadic<TTNN_Tensor>:$results);
  let hasVerifier = 1;
}

def TTNN_ObserveOp : Op<TTNN_Dialect, "observe"> {
  let summary = "Shows `tenon diff` the first `count` tensors, which are an op's results, and any operands";
  let arguments = (ins Variadic<TTNN_Tensor>:$tensors, I64Attr:$number, I64Attr:$count,
                       StrAttr:$op_name, StrArrayAttr:$places);
}

//===--- Control flow; regions may use the values around them ---===//

def TTNN_YieldOp : Op<TTNN_Dialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<TTNN_Tensor>:$values);
}

class TTNN_ControlOp<string mnemonic> : Op<TTNN_Dialect, mnemonic, [RecursiveMemoryEffects]> {
  let results = (outs Variadic<TTNN_Tensor>:$results);
  let hasRegionVerifier = 1;
}

def TTNN_WhileOp : TTNN_ControlOp<"while"> {
  let summary = "Both regions take the carried values; `cond` yields a bool and `body` the next ones";
  let arguments = (ins Variadic<TTNN_Tensor>:$inits);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
}

def TTNN_CaseOp : TTNN_ControlOp<"case"> {
  let summary = "Runs the branch that `index` names, or the last if it names none";
  let arguments = (ins TTNN_Tensor:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}
