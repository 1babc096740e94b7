// Gives each matmul the operands that its kernel reads best. What is done to weights is written as
// TTIR, which the constant folder then evaluates.
#include "compiler/codegen/Convert.h"
#include "compiler/codegen/View.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/emit/RegisterTile.h"
#include "compiler/targets/cpu/fuse/FusionKind.h"
#include "compiler/targets/cpu/prepare/NarrowProducts.h"
#include "compiler/targets/cpu/prepare/NarrowWeights.h"
#include "compiler/targets/cpu/prepare/Operands.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/ir/Shapes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// Whether the elements of a row lie apart, as in the keys of attention.
bool isTransposed(Value tensor) {
  auto permute = skipReshapes(tensor).getDefiningOp<ttir::PermuteOp>();
  if (!permute)
    return false;
  codegen::View view = *codegen::viewOf(permute->getOpOperand(0));
  return !view.dims.empty() && view.dims.back().stride != 1;
}

/// Stores weights as [B, panel, K / group, width, group], and gives the dot a view of that with the
/// old shape.
void pack(ttir::Builder &b, ttir::DotGeneralOp op, int64_t width, int64_t group) {
  ArrayRef<int64_t> shape = staticShapeOf(op.getRhs());
  int64_t batches = shape[0], k = shape[1], n = shape[2];
  width = std::min(width, n);
  int64_t panels = llvm::divideCeil(n, width);
  Value padded = b.pad(op.getRhs(), {0, 0, 0}, {0, 0, panels * width - n});
  Value split = b.reshape(padded, {batches, k / group, group, panels, width});
  Value packed = b.permute(split, {0, 3, 1, 4, 2});

  // The folder stops here, so the way back stays a view.
  Value unpacked = b.permute(packed, {0, 2, 4, 1, 3});
  unpacked.getDefiningOp()->setAttr(ttir::keepAttr, b.builder.getUnitAttr());
  Value joined = b.reshape(unpacked, shapeOf(padded));
  op.getRhsMutable().assign(b.slice(joined, {0, 0, 0}, shape, {1, 1, 1}));
  op->setAttr(packedAttr, b.builder.getUnitAttr());
}

/// Whether the lanes would be idle or gathered along N: there is one column, or one row and a
/// transposed right side that cannot be packed.
bool suitsLanesAlongK(ttir::DotGeneralOp op) {
  Size m = shapeOf(op)[1], n = shapeOf(op)[2];
  return n == 1 || (m == 1 && !isWeight(op.getRhs()) && isTransposed(op.getRhs()));
}

/// Makes each result a sum of products, which puts the lanes along K.
void reduceAlongRows(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type element = elementOf(op);
  auto factor = [&](Value operand, int64_t newDim) {
    Shape shape(shapeOf(operand));
    shape.insert(shape.begin() + newDim, 1);
    return b.reshape(operand, shape).to(element).to(codegen::accumulatorType(element));
  };
  // They broadcast to [B, M, N, K].
  ttir::Tensor rows = factor(op.getLhs(), 2);
  ttir::Tensor columns = factor(b.permute(op.getRhs(), {0, 2, 1}), 1);
  Value sums = b.reduce(EltwiseOpType::Add, rows * columns, {3});
  op.replaceAllUsesWith(b.cast(sums, element));
  op.erase();
}

/// Pads whole rows of an image with few channels, so that the copy has full vectors.
void mergeChannels(ttir::PadOp op, const Target &target) {
  Shape shape(shapeOf(op.getInput()));
  if (shape.size() < 2 || fusionKindOf(op) != FusionKind::Pointwise)
    return;
  Size channels = shape.back();
  bool padsChannels = shapeOf(op).back() != channels;
  if (padsChannels || possibly(channels >= target.lanes(32) / 2))
    return;

  // The last two dimensions become one, whose size and padding count channels.
  Shape padding = op.getPadding();
  shape.pop_back();
  padding.pop_back_n(2);
  shape.back() *= channels;
  for (Size &count : MutableArrayRef<Size>(padding).take_back(2))
    count *= channels;
  OpBuilder builder(op);
  ttir::Builder b(builder, op.getLoc());
  Value merged = b.reshape(op.getInput(), shape);
  Type type = tensorType(ttir::padShape(shape, padding), elementOf(op));
  Value rows =
      ttir::PadOp::create(builder, op.getLoc(), type, merged, b.sizesAttr(padding), op.getValue());
  op.replaceAllUsesWith(b.reshape(rows, shapeOf(op)));
  op.erase();
}

/// Each element of the left side is used many times, and should be converted once.
void convertLhs(ttir::Builder &b, ttir::DotGeneralOp op) {
  Type element = elementOf(op);
  Type accumulator = codegen::accumulatorType(element);
  if (elementOf(op.getLhs()) == accumulator)
    return;
  auto convert = [&](ttir::Tensor x) { return x.to(element).to(accumulator); };
  op.getLhsMutable().assign(underViews(b, op.getLhs(), convert));
}

/// For a right side that is no weight, whose rows the kernel must then interleave as it runs.
bool isWorthGrouping(ttir::DotGeneralOp op) {
  constexpr int64_t manyRows = 16;
  return shapeOf(op.getRhs()).isStatic() && !isTransposed(op.getRhs()) &&
         shapeOf(op)[1].typical() >= manyRows;
}

/// For a constant that a product takes transposed, what the product now reads, as [1, K, N].
using StoredTables = DenseMap<Value, Value>;

void layOut(ttir::DotGeneralOp op, const Target &target, NarrowWeights &narrow,
            StoredTables &products) {
  OpBuilder builder(op);
  ttir::Builder b(builder, op.getLoc());
  if (auto pad = skipViews(op.getLhs()).getDefiningOp<ttir::PadOp>())
    mergeChannels(pad, target);
  if (isCommonFloat(elementOf(op)))
    op.getRhsMutable().assign(withoutWidening(b, op.getRhs()));
  Value original = op.getRhs();
  auto remember = [&] {
    Matrices matrices = Matrices::under(original);
    if (matrices.isTransposed)
      products[matrices.source] = op.getRhs();
  };
  bool hasOneColumn = shapeOf(op)[2] == 1;
  if (Value unpacked = hasOneColumn ? Value() : narrow.asIntegers(b, original, /*isTable=*/false)) {
    op.getRhsMutable().assign(unpacked);
    remember();
    if (!narrow.multiplyAsIntegers(b, op))
      convertLhs(b, op);
    return;
  }
  if (suitsLanesAlongK(op))
    return reduceAlongRows(b, op);
  if (!isWeight(op.getRhs())) {
    int64_t group = isWorthGrouping(op) ? chooseGroupSize(op, target) : 1;
    return group == 1 ? convertLhs(b, op) : arrangeGroups(b, op, group);
  }

  op.getRhsMutable().assign(narrow.asBf16(b, op.getRhs()));
  int64_t group = chooseGroupSize(op, target);
  if (group == 1)
    convertLhs(b, op);
  else
    arrangeGroups(b, op, group);
  pack(b, op, panelWidthOf(op, target), group);
  remember();
}

/// Repeats here the ops that make `tensor` from constants.
Value repeatOps(OpBuilder &builder, Value tensor) {
  Operation *op = tensor.getDefiningOp();
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value operand) { return repeatOps(builder, operand); });
  Operation *copy = builder.clone(*op);
  copy->setOperands(operands);
  return copy->getResult(0);
}

/// A table is stored as the weights of a product with a column for each of its rows. If the model
/// has that product, the two share them.
void layOutTable(ttir::GatherSlicesOp op, NarrowWeights &narrow, const StoredTables &products) {
  OpBuilder builder(op);
  ttir::Builder b(builder, op.getLoc());
  ttir::Tensor table(b, op.getInput());
  ttir::Tensor columns = table.transpose(0, 1).unsqueeze(0);
  Value stored = products.lookup(skipReshapes(table));
  if (stored && shapeOf(stored) == columns.shape())
    stored = repeatOps(builder, stored);
  else
    stored = narrow.asIntegers(b, columns, /*isTable=*/true);

  if (stored) {
    table = ttir::Tensor(b, stored).squeeze(0).transpose(0, 1);
  } else if (isWeight(table)) {
    table = {b, narrow.asBf16(b, table)};
  }
  Value rows = b.gatherSlices(table, op.getStarts(), op.getDims(), op.getSizes()).to(elementOf(op));
  op.replaceAllUsesWith(rows);
  op.erase();
}

} // namespace

LogicalResult layOutOperands(ModuleOp module, const Target &target) {
  module.walk([&](ElementwiseOp op) {
    if (target.hasNarrowProducts() && multipliesWords(op))
      op->setAttr(wordsAttr, UnitAttr::get(op.getContext()));
  });
  NarrowWeights narrow(module, target);
  StoredTables products;
  module.walk([&](ttir::DotGeneralOp op) {
    if (fusionKindOf(op) == FusionKind::Anchor)
      layOut(op, target, narrow, products);
  });
  module.walk([&](ttir::GatherSlicesOp op) {
    if (looksUpRows(op))
      layOutTable(op, narrow, products);
  });
  // The folder would copy the wide weights for the views of them that are left.
  ttir::eraseDeadOps(*module.getBody());
  return narrow.finish();
}

} // namespace tenon::cpu
