#include "compiler/program/ir/Ops.h"
#include "compiler/ttir/build/Collectives.h"
#include "compiler/ttir/ir/LinearAlgebraOp.h"

#include "mlir/IR/DialectResourceBlobManager.h"

using namespace mlir;

namespace tenon::program {
namespace {

/// Clamp has parameters, and so an op of its own.
const EltwiseInfo *findFunction(std::string_view name) {
  const auto *row = std::ranges::find(eltwiseOps, name, &EltwiseInfo::ttirName);
  return row == eltwiseOps.end() || row->kind == EltwiseOpType::Clamp ? nullptr : row;
}

LogicalResult verifyRegion(Region &region, TypeRange arguments, TypeRange yielded) {
  Operation *op = region.getParentOp();
  if (region.getArgumentTypes() != arguments)
    return op->emitOpError("needs region ")
           << region.getRegionNumber() << " to take (" << arguments << ")";
  auto yield = dyn_cast<YieldOp>(region.front().back());
  if (!yield || yield.getValues().getTypes() != yielded)
    return op->emitOpError("needs region ")
           << region.getRegionNumber() << " to yield (" << yielded << ")";
  return success();
}

} // namespace

bool isTensor(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor && hasKnownShape(tensor) && toElementType(tensor.getElementType());
}

LogicalResult ConstantOp::verify() {
  if (!isa<DenseIntOrFPElementsAttr, DenseResourceElementsAttr>(getValue()) ||
      getValue().getType() != getType())
    return emitOpError("needs a dense value of ") << getType();
  auto resource = dyn_cast<DenseResourceElementsAttr>(getValue());
  if (resource && std::ssize(resource.getData()) != staticBytesOf(getResult()))
    return emitOpError("needs ") << bytesOf(getResult()) << " bytes, but its resource has "
                                 << resource.getData().size();
  return success();
}

LogicalResult verifyScalar(Operation *op, StringRef name, TypedAttr scalar) {
  Type expected = elementOf(op->getResult(0));
  if (auto complex = dyn_cast<ComplexType>(expected))
    expected = complex.getElementType();
  if (scalar.getType() != expected)
    return op->emitOpError("needs `")
           << name << "` of " << expected << ", not " << scalar.getType();
  return success();
}

LogicalResult verifyClamp(ElementwiseOp op, TypedAttr min, TypedAttr max) {
  return success(succeeded(verifyElementTypes(op)) && succeeded(verifyScalar(op, "min", min)) &&
                 succeeded(verifyScalar(op, "max", max)));
}

LogicalResult verifyReshape(Operation *op) {
  if (sizeOf(op->getOperand(0)) != sizeOf(op->getResult(0)))
    return op->emitOpError("needs a result with as many elements as its input");
  return success();
}

LogicalResult verifyMatmul(Operation *op, Value lhs, Value rhs) {
  if (rankOf(lhs) < 2 || rankOf(lhs) != rankOf(rhs))
    return op->emitOpError("needs operands of one rank, at least 2");
  return success();
}

EltwiseOpType EltwiseOp::getKind() { return findFunction(getFunction())->kind; }

LogicalResult EltwiseOp::verify() {
  const EltwiseInfo *row = findFunction(getFunction());
  if (!row)
    return emitOpError("has no function `") << getFunction() << "`";
  if (getInputs().size() != row->arity)
    return emitOpError("needs ") << row->arity << " operands for `" << getFunction() << "`";
  return verifyElementTypes(*this);
}

LogicalResult CollectiveOp::verify() { return ttir::verifyCollective(*this, getKind()); }
LogicalResult LinearAlgebraOp::verify() { return ttir::verifyLinearAlgebra(*this, getKind()); }

LogicalResult KernelOp::verify() {
  if (surely(getTasks() < 1) || surely(getScratchBytes() < 0))
    return emitOpError("needs at least one task, and scratch that is not negative");
  if (getPointwise() && getNumResults() != 1)
    return emitOpError("needs one result to be pointwise");
  if (!getTied())
    return success();
  ArrayRef<int64_t> tied = *getTied();
  if (tied.size() != getNumResults())
    return emitOpError("needs one entry of `tied` for each result");
  for (auto [result, operand] : llvm::zip(getResults(), tied)) {
    if (operand == -1)
      continue;
    if (operand < 0 || operand >= getNumOperands() || llvm::count(tied, operand) > 1)
      return emitOpError("cannot tie a result to operand ") << operand;
    if (bytesOf(result) != bytesOf(getOperand(operand)))
      return emitOpError("cannot update ")
             << getOperand(operand).getType() << " in place as " << result.getType();
  }
  return success();
}

LogicalResult WhileOp::verifyRegions() {
  TypeRange carried = getInits().getTypes();
  if (getResultTypes() != carried)
    return emitOpError("needs results of its operands' types");
  Type predicate = RankedTensorType::get({}, IntegerType::get(getContext(), 1));
  return success(succeeded(verifyRegion(getCond(), carried, predicate)) &&
                 succeeded(verifyRegion(getBody(), carried, carried)));
}

LogicalResult CaseOp::verifyRegions() {
  if (rankOf(getIndex()) != 0 || !isa<IntegerType>(elementOf(getIndex())))
    return emitOpError("needs an integer index of rank 0");
  if (getBranches().empty())
    return emitOpError("needs a branch");
  for (Region &branch : getBranches())
    if (failed(verifyRegion(branch, {}, getResultTypes())))
      return failure();
  return success();
}

std::optional<fb::CompositeOpType> CompositeOp::findKind() {
  for (fb::CompositeOpType kind : fb::EnumValuesCompositeOpType())
    if (getKind() == fb::EnumNameCompositeOpType(kind))
      return kind;
  return std::nullopt;
}

LogicalResult CompositeOp::verifyRegions() {
  if (!findKind())
    return emitOpError("has the unknown kind ") << getKindAttr();
  return verifyRegion(getBody(), {}, (*this)->getResultTypes());
}

} // namespace tenon::program
