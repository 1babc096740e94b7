#include "compiler/frontends/stablehlo/QuantizationOps.h"

#include "compiler/frontends/stablehlo/Quantization.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Quant/IR/QuantTypes.h"

using namespace mlir;
using quant::UniformQuantizedPerAxisType;
using quant::UniformQuantizedType;

namespace tenon::stablehlo {
namespace {

/// These take no notice of quantization: they pass integers on, or hand them to a region.
constexpr StringLiteral passing[] = {"bitcast_convert",
                                     "case",
                                     "composite",
                                     "constant",
                                     "custom_call",
                                     "get_dimension_size",
                                     "get_tuple_element",
                                     "if",
                                     "map",
                                     "optimization_barrier",
                                     "return",
                                     "sort",
                                     "tuple",
                                     "while"};

/// These do the same, and need the parameters of the result on the operands that it comes from.
constexpr StringLiteral moving[] = {"broadcast",
                                    "broadcast_in_dim",
                                    "concatenate",
                                    "dynamic_broadcast_in_dim",
                                    "dynamic_gather",
                                    "dynamic_pad",
                                    "dynamic_reshape",
                                    "dynamic_slice",
                                    "dynamic_update_slice",
                                    "gather",
                                    "pad",
                                    "real_dynamic_slice",
                                    "reduce",
                                    "reduce_window",
                                    "reshape",
                                    "reverse",
                                    "scatter",
                                    "select_and_scatter",
                                    "slice",
                                    "transpose"};

bool isQuantizedTensor(Value value) {
  return isa<RankedTensorType>(value.getType()) && isQuantized(elementOf(value));
}

/// The constraints on a quantized tensor type, which no op's own constraints repeat.
bool checkParameters(Checker &c, const Shape &shape, Type element) {
  if (auto perAxis = dyn_cast<UniformQuantizedPerAxisType>(element)) {
    int64_t dim = perAxis.getQuantizedDimension();
    return c.inRange("C12", "the quantization dimension", dim, shape.size()) &&
           (shape[dim].isUnknown() || c.equal("C13", "the number of scales",
                                              Size(std::ssize(perAxis.getScales())), shape[dim]));
  }
  return c.require("", isa<UniformQuantizedType, FloatType>(element), element,
                   " is neither a float nor quantized per tensor or per axis");
}

Value requantize(OpBuilder &builder, Location location, Value input, Type to) {
  if (elementOf(input) == to)
    return input;
  return RequantizeOp::create(builder, location, typeOf(input).clone(to), input, elementOf(input),
                              to);
}

void matchOperandsToResults(Operation *op, bool isScatter) {
  OpBuilder builder(op);
  unsigned count = op->getNumResults();
  for (OpOperand &operand : op->getOpOperands()) {
    unsigned index = operand.getOperandNumber();
    // A scatter's indices lie between its inputs and its updates.
    if (isScatter && index > count)
      --index;
    Type wanted = elementOf(op->getResult(index % count));
    if (isa<UniformQuantizedType>(elementOf(operand.get())) && isa<UniformQuantizedType>(wanted))
      operand.set(requantize(builder, op->getLoc(), operand.get(), wanted));
  }
}

void computeOnFloats(Operation *op) {
  OpBuilder builder(op);
  for (OpOperand &operand : op->getOpOperands())
    if (isQuantizedTensor(operand.get()))
      operand.set(requantize(builder, op->getLoc(), operand.get(),
                             expressedType(elementOf(operand.get()))));
  builder.setInsertionPointAfter(op);
  for (Value result : llvm::make_filter_range(op->getResults(), isQuantizedTensor)) {
    Type quantized = elementOf(result);
    result.setType(typeOf(result).clone(expressedType(quantized)));
    Value stored = requantize(builder, op->getLoc(), result, quantized);
    result.replaceAllUsesExcept(stored, stored.getDefiningOp());
  }
}

} // namespace

QuantizationParameters parametersOf(ttir::Builder &b, Type element, int64_t rank) {
  Type real = expressedType(element);
  Type integer = b.builder.getIntegerType(std::min(2 * info(storageType(element)).bits, 64));
  auto perAxis = dyn_cast<UniformQuantizedPerAxisType>(element);
  if (!perAxis) {
    auto whole = cast<UniformQuantizedType>(element);
    return {b.scalar(real, whole.getScale()),
            b.size(whole.getZeroPoint(), b.builder.getI64Type()).to(integer)};
  }
  Dims shape(rank - perAxis.getQuantizedDimension(), 1);
  shape[0] = perAxis.getScales().size();
  auto list = [&](Type stored, auto values) {
    return b.constant(DenseElementsAttr::get(tensorType(shape, stored), values));
  };
  return {list(b.builder.getF64Type(), perAxis.getScales()).to(real),
          list(b.builder.getI64Type(), perAxis.getZeroPoints()).to(integer)};
}

Tensor dequantize(Tensor x, const QuantizationParameters &parameters) {
  auto [scale, zeroPoint] = parameters;
  return (x.to(elementOf(zeroPoint)) - zeroPoint).to(elementOf(scale)) * scale;
}

Tensor quantize(Tensor x, const QuantizationParameters &parameters, quant::QuantizedType to) {
  auto [scale, zeroPoint] = parameters;
  ttir::Builder &b = x.builder();
  Tensor nearest = roundEven(x / scale + zeroPoint.to(x.element()));
  // The cast saturates. Clamping after it keeps bounds exact that the float type cannot hold.
  return b.clamp(nearest.to(storageType(to)), b.builder.getI64IntegerAttr(to.getStorageTypeMin()),
                 b.builder.getI64IntegerAttr(to.getStorageTypeMax()));
}

void useStorageTypes(ModuleOp module) {
  AttrTypeReplacer replacer;
  replacer.addReplacement([](quant::QuantizedType type) { return storageType(type); });
  module.walk([&](Operation *op) {
    replacer.replaceElementsIn(op, /*replaceAttrs=*/isa<func::FuncOp>(op), /*replaceLocs=*/false,
                               /*replaceTypes=*/true);
  });
}

LogicalResult expandQuantizedTypes(ModuleOp module) {
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa<SourceOp, UniformQuantizeOp, UniformDequantizeOp>(op) &&
        (llvm::any_of(op->getOperands(), isQuantizedTensor) ||
         llvm::any_of(op->getResults(), isQuantizedTensor)))
      ops.push_back(op);
  });
  for (Operation *op : ops) {
    Checker c(op);
    for (Value result : llvm::make_filter_range(op->getResults(), isQuantizedTensor))
      if (!checkParameters(c, shapeOf(result), elementOf(result)))
        return failure();
    StringRef name = op->getName().stripDialect();
    if (isa<UniformQuantizeOp, UniformDequantizeOp>(op)) {
      OpBuilder builder(op);
      Value result = op->getResult(0);
      result.replaceAllUsesWith(
          requantize(builder, op->getLoc(), op->getOperand(0), elementOf(result)));
      op->erase();
    } else if (llvm::is_contained(moving, name))
      matchOperandsToResults(op, name == "scatter");
    else if (op->getName().getDialectNamespace() == "stablehlo" &&
             !llvm::is_contained(passing, name))
      computeOnFloats(op);
  }

  useStorageTypes(module);
  return success();
}

LogicalResult UniformQuantizeOp::verify() {
  Checker c(*this);
  Type real = expressedType(elementOf(getOperand()));
  return success(
      c.require("I1", isa<FloatType>(real), "the operand must be of floats or quantized") &&
      c.shape("C1", "the result", getResult(), shapeOf(getOperand())) &&
      c.require("C2",
                isQuantized(elementOf(getResult())) &&
                    expressedType(elementOf(getResult())) == real,
                "the result must be quantized and express ", real));
}

LogicalResult UniformDequantizeOp::verify() {
  Checker c(*this);
  return success(
      c.require("I1", isQuantized(elementOf(getOperand())), "the operand must be quantized") &&
      c.shape("C1", "the result", getResult(), shapeOf(getOperand())) &&
      c.element("C2", "the result", getResult(), expressedType(elementOf(getOperand()))));
}

bool RequantizeOp::check(Checker &c) {
  Shape shape = shapeOf(getOperand());
  return checkParameters(c, shape, getFrom()) && checkParameters(c, shape, getTo()) &&
         c.require("",
                   expressedType(getFrom()) == expressedType(getTo()) &&
                       isTensor(tensorType({}, getFrom())) && isTensor(tensorType({}, getTo())),
                   getFrom(), " and ", getTo(), " must express one supported type") &&
         c.element("", "the operand", getOperand(), storageType(getFrom()));
}

Lowered RequantizeOp::lower(Lowering &b) {
  Tensor x(b, getOperand());
  if (isQuantized(getFrom()))
    x = dequantize(x, parametersOf(b, getFrom(), x.rank()));
  if (auto to = dyn_cast<quant::QuantizedType>(getTo()))
    x = quantize(x, parametersOf(b, to, x.rank()), to);
  return x;
}

} // namespace tenon::stablehlo

#include "compiler/frontends/stablehlo/QuantizationOps.inc"
