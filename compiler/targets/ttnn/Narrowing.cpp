#include "compiler/targets/ttnn/Narrowing.h"

#include "compiler/support/Constants.h"
#include "compiler/targets/cpu/prepare/Operands.h"
#include "compiler/targets/ttnn/Formula.h"

using namespace mlir;

namespace tenon::ttnn {

using ttir::Tensor;

Tensor narrowIndex(Tensor index) {
  ttir::Builder &b = index.builder();
  Operation *op = skipForm(index).getDefiningOp();
  if (index.element().isSignlessInteger(32) || !op || op->getNumOperands() != 1)
    return index;
  Tensor source = narrowIndex({b, op->getOperand(0)});
  if (!source.element().isSignlessInteger(32) || !index.element().isSignlessInteger(64))
    return index;
  if (auto clamp = dyn_cast<ttir::ClampOp>(op)) {
    auto [min, max] = clamp.getBounds();
    if (scalarBits(min).isSignedIntN(32) && scalarBits(max).isSignedIntN(32))
      return b.clamp(source, min, max);
  }
  return cpu::isOfKind(op, Kind::Typecast) ? source : index;
}

void narrowComparisons(ModuleOp module) {
  module.walk([](ElementwiseOp op) {
    if (info(op.getKind()).result != EltwiseResult::Bool || op->getNumOperands() != 2)
      return;
    Operation *cast = op->getOperand(0).getDefiningOp();
    ElementsAttr number = ttir::splatValue(op->getOperand(1));
    if (!cpu::isOfKind(cast, Kind::Typecast) || !number || rankOf(op->getOperand(1)) != 0)
      return;
    Value x = cast->getOperand(0);
    Type narrow = elementOf(x), wide = elementOf(cast->getResult(0));
    if (!(hasDeviceFloats(x) && wide.isF64()) &&
        !(narrow.isSignlessInteger(32) && wide.isSignlessInteger(64)))
      return;
    APFloat exact = exactValue(scalarOf(wide, elementBits(number, 0)));
    TypedAttr narrowed = saturateTo(narrow, exact);
    if (exactValue(narrowed) != exact)
      return;
    OpBuilder builder(op);
    op->setOperands({x, ttir::Builder(builder, op->getLoc()).scalar(narrow, scalarBits(narrowed))});
  });
}

} // namespace tenon::ttnn
