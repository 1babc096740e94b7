// What jax.export writes for symbolic shapes where StableHLO has no dynamic op: custom calls that
// take as operands what the static op has as attributes.
#include "compiler/frontends/stablehlo/CustomCalls.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

#include "compiler/frontends/stablehlo/Window.h"

using namespace mlir;

namespace tenon::stablehlo {
namespace {

/// The values of the last `count` operands, for a call of tensors that has others before them.
std::optional<SmallVector<Shape>> lastOperands(Lowering &b, CustomCallOp op, size_t count) {
  if (!Checker(op).require(
          "",
          op.getNumOperands() > count && op.getNumResults() > 0 &&
              llvm::all_of(op.getOperandTypes(), isTensor) &&
              llvm::all_of(op.getResultTypes(), isTensor) &&
              llvm::all_of(op.getInputs().take_back(count).getTypes(), isIndexTensor),
          "it needs tensors, then ", count, " of integers that give sizes"))
    return std::nullopt;
  SmallVector<Shape> lists;
  for (Value operand : op.getInputs().take_back(count)) {
    std::optional<Shape> values = b.constantInts("its sizes", operand);
    if (!values)
      return std::nullopt;
    lists.push_back(*values);
  }
  return lists;
}

/// The result types of `op` with the last of them given `shapes`.
std::optional<SmallVector<Type>> withShapes(CustomCallOp op, ArrayRef<Shape> shapes) {
  SmallVector<Type> types(op.getResultTypes());
  Checker c(op);
  for (auto [type, shape] : llvm::zip(llvm::reverse(types), llvm::reverse(shapes))) {
    if (!c.atLeast("", "the result's shape", shape, 0))
      return std::nullopt;
    type = tensorType(shape, getElementTypeOrSelf(type));
    if (!c.require("", isTensor(type), "the result is too large"))
      return std::nullopt;
  }
  return types;
}

} // namespace

Lowered lowerWithResultShapes(Lowering &b, CustomCallOp op) {
  auto shapes = lastOperands(b, op, op.getNumResults());
  auto types = shapes ? withShapes(op, *shapes) : std::nullopt;
  if (!types)
    return std::nullopt;
  ValueRange inputs = op.getInputs().drop_back(shapes->size());
  NamedAttrList attributes(op->getAttrDictionary());
  attributes.erase(resultShapesAttr);
  if (auto layouts = op->getAttrOfType<ArrayAttr>("operand_layouts"))
    attributes.set("operand_layouts",
                   b.builder.getArrayAttr(layouts.getValue().take_front(inputs.size())));
  return b.lowerAs(op.getOperationName(), inputs, *types, attributes);
}

Lowered lowerDynamicTopK(Lowering &b, CustomCallOp op) {
  auto k = lastOperands(b, op, 1);
  Checker c(op);
  if (!k || !c.count("", "k", k->front(), 1))
    return std::nullopt;
  bool isApproximate = op.getCallTargetName().contains("approx");
  Shape shape(shapeOf(op.getOperand(0)));
  auto named = dyn_cast_if_present<IntegerAttr>(op.getOption("reduction_dim"));
  int64_t dim = named ? named.getValue().getLimitedValue(INT64_MAX) : shape.size() - 1;
  if (!c.inRange("", "the dimension to reduce", dim, shape.size()) ||
      !c.require("", isApproximate || (op.getNumOperands() == 2 && op.getNumResults() == 2),
                 "it needs an operand and k, and gives values and indices"))
    return std::nullopt;
  shape[dim] = k->front().front();
  auto types = withShapes(op, SmallVector<Shape>(op.getNumResults(), shape));
  if (!types)
    return std::nullopt;
  if (!isApproximate)
    return b.lowerAs("chlo.top_k", op.getOperand(0), *types,
                     NamedAttribute("k", b.builder.getI64IntegerAttr(shape[dim].staticValue())));
  NamedAttrList attributes(op->getAttrDictionary());
  attributes.set(op.getCallTargetNameAttrName(), b.builder.getStringAttr("ApproxTopK"));
  return b.lowerAs(op.getOperationName(), op.getInputs().drop_back(), *types, attributes);
}

Lowered lowerDynamicRngBits(Lowering &b, CustomCallOp op) {
  auto shape = lastOperands(b, op, 1);
  auto types = shape ? withShapes(op, *shape) : std::nullopt;
  auto algorithm = op->getAttrOfType<RngAlgorithmAttr>("rng_algorithm");
  if (!types ||
      !Checker(op).require("", algorithm && op.getNumOperands() == 2 && types->size() == 2,
                           "it needs a state, a shape, an rng_algorithm and two results"))
    return std::nullopt;
  return b.lowerAs("stablehlo.rng_bit_generator", op.getOperand(0), *types,
                   NamedAttribute("rng_algorithm", algorithm));
}

Lowered lowerDynamicReduceWindow(Lowering &b, CustomCallOp op) {
  constexpr StringLiteral names[] = {"window_dimensions", "window_strides", "base_dilations",
                                     "window_dilations"};
  auto lists = lastOperands(b, op, std::size(names) + 1);
  if (!lists)
    return std::nullopt;
  ValueRange inputs = op.getInputs().drop_back(lists->size());
  ArrayAttr called = op.getCalledComputationsAttr();
  auto reducer = called && called.size() == 1 ? SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                                                    op, cast<FlatSymbolRefAttr>(called[0]))
                                              : nullptr;
  if (!Checker(op).require(
          "", reducer && reducer.getBody().hasOneBlock() && inputs.size() == 2 * op.getNumResults(),
          "it needs an input and an init value for each result, and a reducer"))
    return std::nullopt;

  NamedAttrList attributes;
  for (auto [name, values] : llvm::zip(names, *lists))
    setSizes(attributes, op.getContext(), name,
             name == names[0] ? values : Shape(values.staticValues()));
  setPadding(attributes, typeOf(op.getInputs().back()), lists->back());
  return b.lowerAs("stablehlo.reduce_window", inputs, op.getResultTypes(), attributes,
                   &reducer.getBody());
}

} // namespace tenon::stablehlo
