#ifndef TENON_STABLEHLO_ATTRIBUTES_TD
#define TENON_STABLEHLO_ATTRIBUTES_TD

include "mlir/IR/EnumAttr.td"

// The dialects' classes are in Dialects.cpp. An attribute that is not defined here changes no
// value (an accuracy, an alias), and is kept as opaque text.
class Source_Dialect<string dialectName> : Dialect {
  let name = dialectName;
  let cppNamespace = "::tenon::" # dialectName;
}

def StableHLO_Dialect : Source_Dialect<"stablehlo">;
def CHLO_Dialect : Source_Dialect<"chlo">;
def Check_Dialect : Source_Dialect<"check">;
def Interpreter_Dialect : Source_Dialect<"interpreter">;
def Sdy_Dialect : Source_Dialect<"sdy">;

// I64Attr's getter is unsigned, which would hide a negative value from the verifiers.
def StableHLO_Int : TypedSignlessIntegerAttrBase<I64, "int64_t", "a 64-bit integer"> {
  let convertFromStorage = "$_self.getInt()";
}
defvar StableHLO_Ints = DenseI64ArrayAttr;
defvar StableHLO_OptionalInts = OptionalAttr<DenseI64ArrayAttr>;

//===--- Enums, written `#stablehlo<mnemonic CASE>` ---===//

class Cases<string cppName, list<string> cases>
    : I32Enum<cppName, "", !foreach(i, !range(cases), I32EnumCase<cases[i], i>)> {
  let cppNamespace = "::tenon::stablehlo";
}

class StableHLO_Enum<string cppName, string keyword, list<string> cases>
    : EnumAttr<StableHLO_Dialect, Cases<cppName, cases>, keyword>;

def StableHLO_ComparisonDirectionAttr : StableHLO_Enum<
    "ComparisonDirection", "comparison_direction", ["EQ", "NE", "GE", "GT", "LE", "LT"]>;
def StableHLO_ComparisonTypeAttr : StableHLO_Enum<
    "ComparisonType", "comparison_type", ["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"]>;
def StableHLO_PrecisionAttr : StableHLO_Enum<
    "Precision", "precision", ["DEFAULT", "HIGH", "HIGHEST"]>;
def StableHLO_FftTypeAttr : StableHLO_Enum<"FftType", "fft_type", ["FFT", "IFFT", "RFFT", "IRFFT"]>;
def StableHLO_TransposeAttr : StableHLO_Enum<
    "Transpose", "transpose", ["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"]>;
def StableHLO_RngAlgorithmAttr : StableHLO_Enum<
    "RngAlgorithm", "rng_algorithm", ["DEFAULT", "THREE_FRY", "PHILOX"]>;
def StableHLO_RngDistributionAttr : StableHLO_Enum<
    "RngDistribution", "rng_distribution", ["UNIFORM", "NORMAL"]>;

def StableHLO_Precisions : TypedArrayAttrBase<StableHLO_PrecisionAttr, "a list of precisions">;

//===--- Records, written `#stablehlo.mnemonic<field = value, ...>` ---===//

class Source_Record<Dialect dialect, string cppName, string keyword, dag fields>
    : AttrDef<dialect, cppName> {
  let mnemonic = keyword;
  let parameters = fields;
  let assemblyFormat = "`<` struct(params) `>`";
}

def Dim : DefaultValuedParameter<"int64_t", "0">;
def Dims : ArrayRefParameter<"int64_t"> {
  let parser = "::tenon::stablehlo::parseInts($_parser)";
  let printer = "::tenon::stablehlo::printInts($_printer, $_self)";
  let defaultValue = "::llvm::SmallVector<int64_t>()";
  let comparator = "::llvm::equal($_lhs, $_rhs)";
}

def StableHLO_GatherDims : Source_Record<StableHLO_Dialect, "GatherDims", "gather",
    (ins Dims:$offset_dims, Dims:$collapsed_slice_dims, Dims:$operand_batching_dims,
         Dims:$start_indices_batching_dims, Dims:$start_index_map, Dim:$index_vector_dim)>;

def StableHLO_ScatterDims : Source_Record<StableHLO_Dialect, "ScatterDims", "scatter",
    (ins Dims:$update_window_dims, Dims:$inserted_window_dims, Dims:$input_batching_dims,
         Dims:$scatter_indices_batching_dims, Dims:$scatter_dims_to_operand_dims,
         Dim:$index_vector_dim)>;

def StableHLO_DotDims : Source_Record<StableHLO_Dialect, "DotDims", "dot",
    (ins Dims:$lhs_batching_dimensions, Dims:$rhs_batching_dimensions,
         Dims:$lhs_contracting_dimensions, Dims:$rhs_contracting_dimensions)>;

def StableHLO_DotAlgorithm : Source_Record<StableHLO_Dialect, "DotAlgorithm", "dot_algorithm",
    (ins "::mlir::Type":$lhs_precision_type, "::mlir::Type":$rhs_precision_type,
         "::mlir::Type":$accumulation_type, "int64_t":$lhs_component_count,
         "int64_t":$rhs_component_count, "int64_t":$num_primitive_operations,
         "bool":$allow_imprecise_accumulation)>;

def StableHLO_Channel : Source_Record<StableHLO_Dialect, "Channel", "channel_handle",
                                      (ins Dim:$handle, Dim:$type)>;

def StableHLO_AxisRef : Source_Record<StableHLO_Dialect, "AxisRef", "axis_ref",
    (ins "::mlir::StringAttr":$name, OptionalParameter<"::mlir::Attribute">:$sub_axis_info)>;

def StableHLO_MeshAxes : Source_Record<StableHLO_Dialect, "MeshAxes", "replica_group_mesh_axes",
    (ins "::mlir::Attribute":$mesh, "::mlir::ArrayAttr":$axes)> {
  let summary = "Replica groups: the devices of a mesh that differ only along `axes`";
}

def StableHLO_ConvDims : Source_Record<StableHLO_Dialect, "ConvDims", "conv",
                                       (ins Dims:$input, Dims:$kernel, Dims:$output)> {
  let summary = "Where each tensor has its batch (kernel: `o`), spatial and feature (`i`) dims";
  let assemblyFormat = ?;
  let hasCustomAssemblyFormat = 1;
}

defvar StableHLO_ConvAttributes =
    (ins StableHLO_ConvDims:$dimension_numbers, StableHLO_OptionalInts:$window_strides,
         StableHLO_OptionalInts:$lhs_dilation, StableHLO_OptionalInts:$rhs_dilation,
         OptionalAttr<DenseBoolArrayAttr>:$window_reversal, StableHLO_Int:$feature_group_count,
         StableHLO_Int:$batch_group_count, OptionalAttr<StableHLO_Precisions>:$precision_config);

def CHLO_RaggedDotDims : Source_Record<CHLO_Dialect, "RaggedDotDims", "ragged_dot",
    (ins Dims:$lhs_batching_dimensions, Dims:$rhs_batching_dimensions,
         Dims:$lhs_contracting_dimensions, Dims:$rhs_contracting_dimensions,
         Dims:$lhs_ragged_dimensions, Dims:$rhs_group_dimensions)>;

//===--- Shardy's; ShardingSyntax.cpp has their text ---===//

def Sdy_Mesh : AttrDef<Sdy_Dialect, "Mesh"> {
  let mnemonic = "mesh";
  let parameters = (ins ArrayRefParameter<"::mlir::StringAttr">:$axes,
                        ArrayRefParameter<"int64_t">:$sizes, ArrayRefParameter<"int64_t">:$devices);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = "std::optional<int64_t> find(::mlir::Attribute axis) const;";
}

def Sdy_Sharding : AttrDef<Sdy_Dialect, "Sharding"> {
  let summary = "A mesh or its name, and for each dimension the names of the axes that split it";
  let mnemonic = "sharding";
  let parameters = (ins "::mlir::Attribute":$mesh, ArrayRefParameter<"::mlir::ArrayAttr">:$dims,
                        "::mlir::ArrayAttr":$unreduced);
  let hasCustomAssemblyFormat = 1;
}

#endif
