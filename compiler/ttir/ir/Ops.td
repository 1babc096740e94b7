include "compiler/ttir/ir/Base.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

//===--- Sources ---===//

def TTIR_ConstantOp : TTIR_Op<"constant", [ConstantLike]> {
  let summary = "A dense attribute or, for weights, a dense resource";
  let arguments = (ins ElementsAttr:$value);
  let hasFolder = 1;
}

def TTIR_ArangeOp : TTIR_Op<"arange"> {
  let summary = "`start + step * i` along one dimension, cast to the element type";
  let arguments = (ins SI64Attr:$start, Tenon_Size:$end, SI64Attr:$step, I64Attr:$arange_dimension);
}

def TTIR_SizeOp : TTIR_Op<"size"> {
  let summary = "A symbolic size as a tensor of rank 0, cast to the element type";
  let arguments = (ins Tenon_Size:$value);
}

//===--- Elementwise ops with attributes; the rest are in ElementwiseOps.td ---===//

def TTIR_ClampOp : TTIR_Op<"clamp", [Tenon_ElementwiseOp]> {
  let summary = "`minimum(maximum(input, min), max)`";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Scalar:$min, TTIR_Scalar:$max);
  let extraClassDeclaration = Tenon_ElementwiseRow<"Clamp">.getKind # [{
    /// `min` and `max` in the element type; a finite bound stays finite.
    std::pair<::mlir::TypedAttr, ::mlir::TypedAttr> getBounds();
  }];
}

//===--- Data movement ---===//

def TTIR_ReshapeOp : TTIR_Op<"reshape"> {
  let arguments = (ins TTIR_Tensor:$input, TTIR_Sizes:$shape);
}

def TTIR_PermuteOp : TTIR_Op<"permute"> {
  let summary = "Dimension `i` of the result is dimension `permutation[i]` of the input";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Ints:$permutation);
}

def TTIR_BroadcastOp : TTIR_Op<"broadcast"> {
  let summary = "Repeats each dimension of size 1; `broadcast_dimensions` are the repeat counts";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Sizes:$broadcast_dimensions);
}

def TTIR_SliceStaticOp : TTIR_Op<"slice_static"> {
  let summary = "`input[begins:ends:step]`, with 0 <= begins <= ends <= size and step > 0";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Sizes:$begins, TTIR_Sizes:$ends, TTIR_Ints:$step);
}

def TTIR_ReverseOp : TTIR_Op<"reverse"> {
  let arguments = (ins TTIR_Tensor:$input, TTIR_Ints:$dimensions);
}

def TTIR_WindowsOp : TTIR_Op<"windows"> {
  let summary = "Every position of a sliding window; what convolution and pooling are made of";
  let description = [{
    The result has twice the input's rank:
    `result[p..., w...] = input[p * strides + w * dilations ...]`, for `w < sizes`.
  }];
  let arguments = (ins TTIR_Tensor:$input, TTIR_Sizes:$sizes, TTIR_Ints:$strides,
                       TTIR_Ints:$dilations);
}

def TTIR_PadOp : TTIR_Op<"pad"> {
  let summary = "`padding` holds a low and a high count for each dimension, none negative";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Sizes:$padding, TTIR_Scalar:$value);
  let extraClassDeclaration = [{
    /// `value` as an element of the result.
    ::llvm::APInt getValueBits();
  }];
}

def TTIR_ConcatOp : TTIR_Op<"concat"> {
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, SI32Attr:$dim);
  let extraClassDeclaration = [{
    /// `dim`, counted from the front.
    int64_t getAxis();
  }];
}

def TTIR_GatherSlicesOp : TTIR_Op<"gather_slices"> {
  let summary = "Slices that start where other tensors say; every gather is made of this";
  let description = [{
    `starts` are integer tensors of one shape, one for each of `dims`; along the other dimensions a
    slice starts at 0. `result[i..., j...] = input[start(i...) + j...]`, for `j < sizes`. Each start
    is clamped so that the slice lies inside the input.
  }];
  let arguments = (ins TTIR_Tensor:$input, Variadic<TTIR_Tensor>:$starts, TTIR_Ints:$dims,
                       TTIR_Sizes:$sizes);
}

//===--- Contractions and reductions, in any order and with any wider accumulator ---===//

def TTIR_DotGeneralOp : TTIR_Op<"dot_general"> {
  let summary = "The result has the batch dimensions, then the free ones of `lhs`, then of `rhs`";
  let description = [{ The operands are cast to the result's element type first. }];
  let arguments = (ins TTIR_Tensor:$lhs, TTIR_Tensor:$rhs,
                       TTIR_Ints:$batch_dims_lhs, TTIR_Ints:$contract_dims_lhs,
                       TTIR_Ints:$batch_dims_rhs, TTIR_Ints:$contract_dims_rhs);
}

def TTIR_ReductionOp : OpInterface<"ReductionOp"> {
  let cppNamespace = "::tenon::ttir";
  let description = [{ Folds dimensions with an associative elementwise op, from its identity. }];
  let methods = [
    InterfaceMethod<"", "::tenon::EltwiseOpType", "getCombiner">,
    InterfaceMethod<"The folded dimensions, ascending and counted from the front.",
                    "::llvm::SmallVector<int64_t>", "getDims", (ins), "",
                    "return reducedDims($_op.getInput(), $_op.getDimArgAttr());">,
  ];
}

class TTIR_Reduction<string mnemonic, string combiner> : TTIR_Op<mnemonic, [TTIR_ReductionOp]> {
  let arguments = (ins TTIR_Tensor:$input, BoolAttr:$keep_dim, OptionalAttr<TTIR_Ints>:$dim_arg);
  let extraClassDeclaration =
      "static EltwiseOpType getCombiner() { return EltwiseOpType::" # combiner # "; }";
  let extraClassDefinition = [{
    ::mlir::LogicalResult $cppClass::verify() { return verifyReduction(*this); }
  }];
}

def TTIR_SumOp : TTIR_Reduction<"sum", "Add">;
def TTIR_ProdOp : TTIR_Reduction<"prod", "Multiply">;
def TTIR_MaxOp : TTIR_Reduction<"max", "Maximum">;
def TTIR_MinOp : TTIR_Reduction<"min", "Minimum">;

//===--- Winograd's transforms, which only the cpu target introduces and runs ---===//

defvar TTIR_WinogradSizes = (ins ConfinedAttr<I64Attr, [IntPositive]>:$tile,
                                 ConfinedAttr<I64Attr, [IntPositive]>:$kernel);

def TTIR_WinogradInputOp : TTIR_Op<"winograd_input"> {
  let summary = "From a padded NHWC image to [points, tiles, C]";
  let arguments = !con((ins TTIR_Tensor:$input), TTIR_WinogradSizes);
}

def TTIR_WinogradOutputOp : TTIR_Op<"winograd_output"> {
  let summary = "From the products, [points, tiles, C], to an NHWC image";
  let description = [{
    A tile for which `direct` is true ignores the products, and is the plain convolution of `image`,
    which has `padding` rows above it and columns to its left. `weights` are in panels of output
    channels: [panels, kernel, kernel, input channels, width].
  }];
  let arguments = !con((ins TTIR_Tensor:$input, TTIR_Tensor:$direct, TTIR_Tensor:$image,
                            TTIR_Tensor:$weights, TTIR_Ints:$padding), TTIR_WinogradSizes);
}

//===--- Ops with a body of elementwise ops on tensors of rank 0 ---===//

def TTIR_YieldOp : Op<TTIR_Dialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<TTIR_Tensor>:$values);
}

class TTIR_ScalarBodyOp<string mnemonic, list<Trait> traits = []> : TTIR_Op<mnemonic, traits> {
  let results = (outs Variadic<TTIR_Tensor>:$results);
  let regions = (region SizedRegion<1>:$body);
}

def TTIR_ReduceOp : TTIR_ScalarBodyOp<"reduce", [SameVariadicOperandSize]> {
  let summary = "Folds `dims` (ascending) of several tensors at once, in row-major order";
  let description = [{ The body takes the accumulators, which begin as `inits`, then elements. }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, Variadic<TTIR_Tensor>:$inits,
                       TTIR_Ints:$dims);
}

def TTIR_ScatterSlicesOp : TTIR_ScalarBodyOp<"scatter_slices", [AttrSizedOperandSegments]> {
  let summary = "The inverse of `gather_slices`; every scatter and slice update is made of this";
  let description = [{
    The results begin as `inputs`. In row-major order, `updates[i..., j...]` is combined into
    `results[start(i...) + j...]`, or skipped if that lies outside. `starts` and `dims` are as in
    `gather_slices`, but not clamped. The body takes the old elements, then the updates.
  }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, Variadic<TTIR_Tensor>:$starts,
                       Variadic<TTIR_Tensor>:$updates, TTIR_Ints:$dims);
}

def TTIR_SortOp : TTIR_ScalarBodyOp<"sort_by"> {
  let summary = "Sorts several tensors together along `dim`, keeping equal elements in order";
  let description = [{
    The body takes `lhs0, rhs0, lhs1, rhs1...` and says if `lhs` goes first. The results may be shorter
    along `dim`, and are then the first elements.
  }];
  let arguments = (ins Variadic<TTIR_Tensor>:$inputs, I64Attr:$dim);
}

//===--- Control flow; the regions hold any ops and may use values from above ---===//

// Pure, unless they hold a collective or a check.
class TTIR_ControlOp<string mnemonic> : Op<TTIR_Dialect, mnemonic, [RecursiveMemoryEffects]> {
  let hasVerifier = 1;
}

def TTIR_WhileOp : TTIR_ControlOp<"while"> {
  let summary = "Replaces the loop's values by what `body` yields for as long as `cond` yields true";
  let arguments = (ins Variadic<TTIR_Tensor>:$inits);
  let results = (outs Variadic<TTIR_Tensor>:$results);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
}

def TTIR_CaseOp : TTIR_ControlOp<"case"> {
  let summary = "Runs the branch that `index`, one i32, names; the last if it names none";
  let arguments = (ins TTIR_Tensor:$index);
  let results = (outs Variadic<TTIR_Tensor>:$results);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

//===--- Composites ---===//

def TTIR_CompositeOp : OpInterface<"CompositeOp"> {
  let cppNamespace = "::tenon::ttir";
  let description = [{ An op that a target either has as it is, or gets as primitives. }];
  let methods = [
    InterfaceMethod<"Builds the result from simpler ops.", "::mlir::Value", "decompose",
                    (ins "::tenon::ttir::Builder &":$builder)>,
  ];
}

class TTIR_Composite<string mnemonic>
    : TTIR_Op<mnemonic, [DeclareOpInterfaceMethods<TTIR_CompositeOp>]>;

// tt-mlir's, for images as [1, 1, pixels, channels]. Only `ttir-import` reads it, but the parser
// would drop a property that the op does not declare.
defvar TTIR_FlatImages = OptionalAttr<AnyAttr>;

def TTIR_Conv2dOp : TTIR_Composite<"conv2d"> {
  let summary = "NHWC input and OIHW weight; `padding` is top, left, bottom, right";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Tensor:$weight, Optional<TTIR_Tensor>:$bias,
                       TTIR_Ints:$stride, TTIR_Ints:$padding, TTIR_Ints:$dilation, I32Attr:$groups,
                       OptionalAttr<I64Attr>:$batch_dim, OptionalAttr<I64Attr>:$height_dim,
                       OptionalAttr<I64Attr>:$width_dim, OptionalAttr<I64Attr>:$channel_dim,
                       TTIR_FlatImages:$flattened_compat_info);
  let extraClassDeclaration = [{
    /// Any other layout is tt-mlir's, and only `ttir-import` reads it.
    bool isChannelsLast() {
      return getBatchDim().value_or(0) == 0 && getHeightDim().value_or(1) == 1 &&
             getWidthDim().value_or(2) == 2 && getChannelDim().value_or(3) == 3;
    }
  }];
  let builders = [OpBuilder<(ins "::mlir::Type":$type, "::mlir::Value":$input, "::mlir::Value":$weight,
      "::mlir::Value":$bias, "::mlir::Attribute":$stride, "::mlir::Attribute":$padding,
      "::mlir::Attribute":$dilation, "uint32_t":$groups), [{
    build($_builder, $_state, type, input, weight, bias, stride, padding, dilation, groups, {}, {}, {}, {}, {});
  }]>];
}

def TTIR_MaxPool2dOp : TTIR_Composite<"max_pool2d"> {
  let summary = "NHWC input; `padding` is top, left, bottom, right";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Ints:$kernel, TTIR_Ints:$stride,
                       TTIR_Ints:$dilation, TTIR_Ints:$padding, BoolAttr:$ceil_mode,
                       TTIR_FlatImages:$flattened_compat_info);
}

def TTIR_ConvertOp : TTIR_Composite<"convert"> {
  let summary = "A `typecast` that says how it rounds to an integer, and what an integer too large gives";
  let description = [{
    `rounding` is `nearest_even`, or `add_half`, which adds 0.5 of the value's sign in f32 or wider
    and then truncates. A float always saturates. `overflow`, which is `wrap` or `saturate`, is for
    integers.
  }];
  let arguments = (ins TTIR_Tensor:$input, StrAttr:$rounding, StrAttr:$overflow);
}

def TTIR_EmbeddingOp : TTIR_Composite<"embedding"> {
  let summary = "The rows of `weight` that `input` names, each index clamped to the table";
  let arguments = (ins TTIR_Tensor:$input, TTIR_Tensor:$weight);
}
