#include "compiler/frontends/stablehlo/portable/Portable.h"

#include "compiler/frontends/stablehlo/Attributes.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Bytecode/BytecodeImplementation.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/VersionTuple.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

constexpr llvm::VersionTuple oldestVersion(0, 9, 0), newestVersion(1, 27, 0);

/// The bytecode holds an op's attributes without their names, in the order of those names. An op
/// without attributes needs no row.
struct Row {
  StringRef ops;
  /// Those that StableHLO has too.
  StringRef kept;
  /// Those that change no value here.
  StringRef dropped = "";
  /// Those that StableHLO gathers into one attribute called `group`, a `#stablehlo.<record>`.
  StringRef fields = "", group = "", record = "";
};

constexpr Row dot(StringRef ops, StringRef dropped, StringRef kept = "precision_config") {
  return {ops,
          kept,
          dropped,
          "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions "
          "rhs_contracting_dimensions",
          "dot_dimension_numbers",
          "dot"};
}
constexpr Row convolution(StringRef ops, StringRef kept, StringRef dropped = "") {
  return {
      ops,
      kept,
      dropped,
      "input_batch_dimension input_spatial_dimensions input_feature_dimension "
      "kernel_output_feature_dimension kernel_spatial_dimensions kernel_input_feature_dimension "
      "output_batch_dimension output_spatial_dimensions output_feature_dimension",
      "dimension_numbers",
      "conv"};
}
constexpr Row gather(StringRef ops, StringRef kept, StringRef fields) {
  return {ops, kept, "", fields, "dimension_numbers", "gather"};
}
constexpr Row scatter(StringRef ops, StringRef fields) {
  return {ops,    "indices_are_sorted unique_indices", "",
          fields, "scatter_dimension_numbers",         "scatter"};
}

constexpr StringLiteral gatherV1 =
    "offset_dims collapsed_slice_dims start_index_map index_vector_dim";
constexpr StringLiteral gatherV2 = "offset_dims collapsed_slice_dims operand_batching_dims "
                                   "start_indices_batching_dims start_index_map index_vector_dim";
constexpr StringLiteral dynamicConv = "window_strides lhs_dilation rhs_dilation window_reversal "
                                      "feature_group_count batch_group_count precision_config";
constexpr StringLiteral dotAlgorithm =
    "lhs_precision_type rhs_precision_type accumulation_type lhs_component_count "
    "rhs_component_count num_primitive_operations allow_imprecise_accumulation";
constexpr StringLiteral customCall = "call_target_name has_side_effect backend_config api_version "
                                     "called_computations operand_layouts result_layouts";

constexpr Row rows[] = {
// The elementwise ops that have a `result_accuracy`.
#include "format/VHLOElementwise.inc"
    {"all_gather_v1 all_gather_v2",
     "all_gather_dim replica_groups channel_id use_global_device_ids"},
    {"all_reduce_v1 all_reduce_v2", "replica_groups channel_id use_global_device_ids"},
    {"all_to_all_v1 all_to_all_v2",
     "split_dimension concat_dimension split_count replica_groups channel_id"},
    {"batch_norm_grad_v1 batch_norm_inference_v1 batch_norm_training_v1", "epsilon feature_index"},
    {"broadcast_in_dim_v1", "broadcast_dimensions"},
    {"broadcast_v1", "broadcast_sizes"},
    {"call_v1", "callee"},
    {"cholesky_v1", "lower"},
    {"collective_broadcast_v1", "replica_groups channel_id"},
    {"collective_broadcast_v2", "replica_groups channel_id has_dynamic_root"},
    {"collective_permute_v1", "source_target_pairs channel_id"},
    {"collective_reduce_v1", "replica_groups channel_id use_global_device_ids has_dynamic_root"},
    {"compare_v1", "comparison_direction compare_type"},
    {"composite_v1 composite_v2", "name composite_attributes decomposition version"},
    {"concatenate_v1 get_dimension_size_v1 set_dimension_size_v1", "dimension"},
    {"constant_v1", "value"},
    convolution("convolution_v1",
                "window_strides padding lhs_dilation rhs_dilation window_reversal "
                "feature_group_count batch_group_count precision_config"),
    {"custom_call_v1", customCall, "output_operand_aliases"},
    {"custom_call_v2", customCall, "output_operand_aliases result_tilings"},
    dot("dot_general_v1", ""),
    dot("dot_general_v2", dotAlgorithm),
    dot("dot_general_v3", dotAlgorithm, "precision_config block_scaling_config sparsity_config"),
    {"dot_v1", "precision_config"},
    {"dynamic_broadcast_in_dim_v1", "broadcast_dimensions",
     "known_expanding_dimensions known_nonexpanding_dimensions"},
    convolution("dynamic_conv_v1", dynamicConv, "padding"),
    convolution("dynamic_conv_v2", dynamicConv),
    gather("dynamic_gather_v1", "indices_are_sorted", gatherV1),
    gather("dynamic_gather_v2", "indices_are_sorted", gatherV2),
    {"dynamic_iota_v1 iota_v1", "iota_dimension"},
    {"dynamic_slice_v1", "slice_sizes"},
    {"einsum_v1 unary_einsum_v1", "einsum_config"},
    {"fft_v1", "fft_type fft_length"},
    {"func_v1", "sym_name function_type sym_visibility arg_attrs res_attrs"},
    gather("gather_v1", "slice_sizes indices_are_sorted", gatherV1),
    gather("gather_v2", "slice_sizes indices_are_sorted", gatherV2),
    {"get_tuple_element_v1", "index"},
    {"map_v1 reduce_v1 reverse_v1", "dimensions"},
    {"pad_v1", "edge_padding_low edge_padding_high interior_padding"},
    {"reduce_precision_v1", "exponent_bits mantissa_bits"},
    {"reduce_scatter_v1", "scatter_dimension replica_groups channel_id use_global_device_ids"},
    {"reduce_window_v1",
     "window_dimensions window_strides base_dilations window_dilations padding"},
    {"rng_bit_generator_v1", "rng_algorithm"},
    {"rng_v1", "rng_distribution"},
    scatter("scatter_v1", "update_window_dims inserted_window_dims scatter_dims_to_operand_dims "
                          "index_vector_dim"),
    scatter("scatter_v2", "update_window_dims inserted_window_dims input_batching_dims "
                          "scatter_indices_batching_dims scatter_dims_to_operand_dims "
                          "index_vector_dim"),
    {"select_and_scatter_v1", "window_dimensions window_strides padding"},
    {"slice_v1", "start_indices limit_indices strides"},
    {"sort_v1", "dimension is_stable"},
    {"torch_index_select_v1", "dim batch_dims"},
    {"transpose_v1", "permutation"},
    {"triangular_solve_v1", "left_side lower unit_diagonal transpose_a"},
};

SmallVector<StringRef> words(StringRef text) {
  SmallVector<StringRef> parts;
  llvm::SplitString(text, parts);
  return parts;
}

const Row *rowOf(OperationName op) {
  static const auto byName = [] {
    llvm::StringMap<const Row *> index;
    for (const Row &row : rows)
      for (StringRef name : words(row.ops))
        index[name] = &row;
    return index;
  }();
  return byName.lookup(op.stripDialect());
}

struct AttributeReader : BytecodeOpInterface::FallbackModel<AttributeReader> {
  static LogicalResult readProperties(DialectBytecodeReader &reader, OperationState &state) {
    const Row &row = *rowOf(state.name);
    SmallVector<StringRef> names;
    for (StringRef list : {row.kept, row.dropped, row.fields})
      names.append(words(list));
    llvm::sort(names);
    for (StringRef name : names) {
      Attribute value;
      if (failed(reader.readAttribute(value)))
        return failure();
      state.attributes.set(name, value);
    }
    return success();
  }
  void writeProperties(Operation *, DialectBytecodeWriter &) const {}
};

/// Its ops stay unregistered: they exist only between reading and `toStableHLO`.
struct VHLODialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(VHLODialect)
  static constexpr StringLiteral getDialectNamespace() { return "vhlo"; }

  explicit VHLODialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<VHLODialect>()) {
    allowUnknownOperations();
  }
};

/// VHLO has no symbol references or arrays of numbers, and spells out what is absent as empty.
Attribute convertAttribute(StringRef name, Attribute value) {
  MLIRContext *context = value.getContext();
  auto string = dyn_cast<StringAttr>(value);
  auto array = dyn_cast<ArrayAttr>(value);
  if ((array && array.empty()) || (string && string.empty() && name == "sym_visibility"))
    return {};
  if (value == TypeAttr::get(NoneType::get(context)))
    return {};
  if (auto flag = dyn_cast<BoolAttr>(value);
      flag && (name == "use_global_device_ids" || name == "has_dynamic_root"))
    return flag.getValue() ? UnitAttr::get(context) : nullptr;
  if (string && (name == "callee" || name == "decomposition" || name == "called_computations"))
    return FlatSymbolRefAttr::get(string);
  if (array && name == "called_computations")
    return ArrayAttr::get(context, llvm::map_to_vector(array, [&](Attribute function) {
                            return isa<StringAttr>(function) ? convertAttribute(name, function)
                                                             : function;
                          }));
  // A list has an entry for each dimension; a longer one is a splat that a damaged file claims.
  constexpr int64_t maxRank = 1 << 10;
  auto list = dyn_cast<DenseIntElementsAttr>(value);
  if (!list || list.getType().getRank() != 1 || list.size() > maxRank || name == "value")
    return value;
  if (list.getElementType().isInteger(1))
    return DenseBoolArrayAttr::get(context, llvm::to_vector(list.getValues<bool>()));
  return DenseI64ArrayAttr::get(
      context, llvm::map_to_vector(list, [](const APInt &bits) { return bits.getSExtValue(); }));
}

Attribute gatherFields(const Row &row, NamedAttrList &attributes, MLIRContext *context) {
  SmallVector<std::string> fields;
  SmallVector<int64_t> layouts[3]; // Of a convolution, whose fields come three to a tensor.
  for (auto [index, name] : llvm::enumerate(words(row.fields))) {
    Attribute value = attributes.erase(name);
    SmallVector<int64_t> dims;
    if (auto number = dyn_cast_if_present<IntegerAttr>(value))
      dims.push_back(number.getValue().getSExtValue());
    else if (auto list = dyn_cast_if_present<DenseI64ArrayAttr>(value))
      dims.assign(list.asArrayRef());
    std::string text = llvm::join(llvm::map_range(dims, llvm::itostr), ", ");
    fields.push_back(name.str() + " = " +
                     (isa_and_present<IntegerAttr>(value) ? text : "[" + text + "]"));
    layouts[index / 3].append(dims);
  }
  if (row.record == "conv")
    return ConvDimsAttr::get(context, layouts[0], layouts[1], layouts[2]);
  return parseAttribute(("#stablehlo." + row.record + "<" + llvm::join(fields, ", ") + ">").str(),
                        context);
}

LogicalResult convertAttributes(const Row &row, NamedAttrList &attributes, MLIRContext *context) {
  for (StringRef list : {row.kept, row.fields})
    for (StringRef name : words(list)) {
      Attribute value = attributes.erase(name);
      if (Attribute converted = value ? convertAttribute(name, value) : nullptr)
        attributes.set(name, converted);
    }
  for (StringRef name : words(row.dropped))
    attributes.erase(name);
  Attribute channelId = attributes.erase("channel_id");
  if (auto channel = dyn_cast_if_present<IntegerAttr>(channelId))
    attributes.set("channel_handle",
                   ChannelAttr::get(context, channel.getValue().getSExtValue(), 0));
  if (row.fields.empty())
    return success();
  Attribute group = gatherFields(row, attributes, context);
  if (!group)
    return failure();
  attributes.set(row.group, group);
  return success();
}

LogicalResult toStableHLO(Operation *op, RewriterBase &rewriter) {
  StringRef stem = op->getName().stripDialect().rsplit("_v").first;
  Operation *parent = op->getParentOp();
  bool isFunc = stem == "func" || stem == "call" ||
                (stem == "return" && parent && parent->getName().stripDialect() == "func_v1");
  OperationState state(op->getLoc(), ((isFunc ? "func." : "stablehlo.") + stem).str(),
                       op->getOperands(), op->getResultTypes());
  const Row *row = rowOf(op->getName());
  if (!row && op->getPropertiesAsAttribute())
    return emitError(op->getLoc(), "'") << state.name << "' op is not supported";

  state.attributes = op->getAttrDictionary();
  if (row && failed(convertAttributes(*row, state.attributes, op->getContext())))
    return failure();
  for (Region &region : op->getRegions())
    state.addRegion()->takeBody(region);
  rewriter.setInsertionPoint(op);
  rewriter.replaceOp(op, rewriter.create(state));
  return success();
}

LogicalResult verifyVersion(StringRef bytecode, Location file) {
  // After the magic number and the bytecode's own version.
  StringRef producer = bytecode.substr(5, 64).split('\0').first;
  StringRef text = producer;
  llvm::VersionTuple version;
  if (!text.consume_front("StableHLO_v") || version.tryParse(text))
    return emitError(file, "this is bytecode from `")
           << producer << "`, which is not portable; give MLIR text or a StableHLO artifact";
  // A patch release adds nothing to the format.
  llvm::VersionTuple release(version.getMajor(), version.getMinor().value_or(0), 0);
  if (release < oldestVersion || release > newestVersion)
    return emitError(file, "the file has VHLO version ")
           << text << ", but Tenon reads " << oldestVersion.getAsString() << " to "
           << newestVersion.getAsString();
  return success();
}

} // namespace

LogicalResult readPortable(StringRef bytecode, Location file, Block &block) {
  if (failed(verifyVersion(bytecode, file)))
    return failure();
  MLIRContext *context = file.getContext();
  context->loadDialect<VHLODialect>();
  for (StringRef dialect : {"func", "sdy", "stablehlo"})
    context->getOrLoadDialect(dialect);
  for (const Row &row : rows)
    for (StringRef name : words(row.ops))
      OperationName(("vhlo." + name).str(), context).attachInterface<AttributeReader>();

  if (failed(tenon::bytecode::read(bytecode, file, portableEncodings, block)))
    return failure();

  IRRewriter rewriter(context);
  WalkResult walk = block.walk([&](Operation *op) -> WalkResult {
    if (isa_and_present<VHLODialect>(op->getDialect()))
      return toStableHLO(op, rewriter);
    // These stood between VHLO's types and those of other dialects, which are now the same.
    if (isa<UnrealizedConversionCastOp>(op) && op->getOperandTypes() == op->getResultTypes())
      rewriter.replaceOp(op, op->getOperands());
    return success();
  });
  return failure(walk.wasInterrupted());
}

} // namespace tenon::stablehlo
