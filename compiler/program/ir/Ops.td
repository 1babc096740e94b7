include "compiler/program/ir/LibraryOps.td"
include "mlir/IR/BuiltinAttributeInterfaces.td"

// Not ConstantLike: nothing after TTIR is to fold it, which is also how a constant is hidden.
def Program_ConstantOp : Program_Op<"constant", (ins ElementsAttr:$value)> {
  let hasVerifier = 1;
}

//===--- The host library ---===//

defm Program_ : Tenon_LibraryOps<Program_Dialect>;

def Program_EltwiseOp : Program_Op<"elementwise",
    (ins Variadic<Program_Tensor>:$inputs, StrAttr:$function), [Tenon_ElementwiseOp]> {
  let summary = "`function` is the name of an elementwise op of TTIR";
  let extraClassDeclaration = "::tenon::EltwiseOpType getKind();";
  let hasVerifier = 1;
}

def Program_CopyOp : Program_Op<"copy", (ins Program_Tensor:$input),
                                [AllTypesMatch<["input", "result"]>]> {
  let summary = "The same value in other memory; the memory plan adds these where it must";
}

// Each of these means what its namesake in TTIR does.
def Program_ReverseOp : Program_Op<"reverse", (ins Program_Tensor:$input, Program_Ints:$dimensions)>;
def Program_WindowsOp : Program_Op<"windows",
    (ins Program_Tensor:$input, Program_Ints:$strides, Program_Ints:$dilations)>;
def Program_GatherSlicesOp : Program_Op<"gather_slices",
    (ins Program_Tensor:$input, Variadic<Program_Tensor>:$starts, Program_Ints:$dims)>;
def Program_LinearAlgebraOp : Program_Op<"linear_algebra",
    (ins Variadic<Program_Tensor>:$inputs, StrAttr:$kind)> {
  let results = (outs Variadic<Program_Tensor>:$results);
  let hasVerifier = 1;
}

// Not pure: another rank may need it, even if this one does not.
def Program_CollectiveOp : Op<Program_Dialect, "collective"> {
  let arguments = (ins Variadic<Program_Tensor>:$inputs, StrAttr:$kind, DenseI32ArrayAttr:$groups,
                       I32Attr:$group_size);
  let results = (outs Program_Tensor:$result);
  let hasVerifier = 1;
}

def Program_CheckOp : Op<Program_Dialect, "check"> {
  let arguments = (ins Program_Tensor:$holds, Variadic<Program_Tensor>:$shown, StrAttr:$message,
                       OptionalAttr<StrAttr>:$kind);
}

def Program_CallbackOp : Op<Program_Dialect, "callback"> {
  let arguments = (ins Variadic<Program_Tensor>:$inputs, I64Attr:$number, StrAttr:$label,
                       UnitAttr:$on_each_rank);
  let results = (outs Variadic<Program_Tensor>:$results);
}

//===--- Native code ---===//

def Program_KernelOp : Program_Op<"kernel",
    (ins Variadic<Program_Tensor>:$inputs, StrAttr:$symbol, Tenon_Size:$tasks,
         Tenon_Size:$scratch_bytes, OptionalAttr<Program_Ints>:$tied,
         UnitAttr:$pointwise, OptionalAttr<StrAttr>:$ops, DefaultValuedOptionalAttr<Tenon_Size, "0">:$operations)> {
  let summary = "Calls a function of the shared object in the module's `program.native`";
  let description = [{
    `tied` gives for each result the operand that it updates in place, or -1. The memory plan copies
    that operand first if it is still needed or may not be written.

    A `pointwise` kernel has one result, and reads an operand of that result's shape only at the
    element that it is about to write. So the two may share memory, which spares a loop a copy.

    `ops` names what was fused into the kernel, and `operations` counts its arithmetic.
  }];
  let results = (outs Variadic<Program_Tensor>:$results);
  let hasVerifier = 1;
}

def Program_ObserveOp : Op<Program_Dialect, "observe"> {
  let summary = "Shows `tenon diff` the first `count` tensors, which are an op's results, and any operands";
  let arguments = (ins Variadic<Program_Tensor>:$tensors, I64Attr:$number, I64Attr:$count,
                       StrAttr:$op_name, StrArrayAttr:$places);
}

//===--- Control flow; regions may use the values around them ---===//

def Program_YieldOp : Op<Program_Dialect, "yield", [Pure, Terminator]> {
  let arguments = (ins Variadic<Program_Tensor>:$values);
}

class Program_ControlOp<string mnemonic> : Op<Program_Dialect, mnemonic, [RecursiveMemoryEffects]> {
  let results = (outs Variadic<Program_Tensor>:$results);
  let hasRegionVerifier = 1;
}

def Program_WhileOp : Program_ControlOp<"while"> {
  let summary = "Both regions take the carried values; `cond` yields a bool and `body` the next ones";
  let arguments = (ins Variadic<Program_Tensor>:$inits);
  let regions = (region SizedRegion<1>:$cond, SizedRegion<1>:$body);
}

def Program_CaseOp : Program_ControlOp<"case"> {
  let summary = "Runs the branch that `index` names, or the last if it names none";
  let arguments = (ins Program_Tensor:$index);
  let regions = (region VariadicRegion<SizedRegion<1>>:$branches);
}

def Program_CompositeOp : Op<Program_Dialect, "composite", [RecursiveMemoryEffects]> {
  let summary = "Gives what `body` yields, which a device may compute from `inputs` in one call";
  let description = [{
    `kind` is a `CompositeOpType` of format/program.fbs, which also explains the other attributes.
  }];
  let arguments = (ins Variadic<Program_Tensor>:$inputs, StrAttr:$kind, F64Attr:$number,
                       Program_Ints:$transposed);
  let results = (outs Program_Tensor:$result);
  let regions = (region SizedRegion<1>:$body);
  let extraClassDeclaration = "std::optional<::tenon::fb::CompositeOpType> findKind();";
  let hasRegionVerifier = 1;
}
