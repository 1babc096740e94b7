#include "compiler/program/FromTTIR.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "compiler/ttir/build/Builder.h"
#include "compiler/ttir/build/Collectives.h"
#include "compiler/ttir/build/Order.h"
#include "compiler/ttir/ir/CallbackOp.h"
#include "compiler/ttir/ir/CheckOp.h"
#include "compiler/ttir/ir/LinearAlgebraOp.h"
#include "compiler/ttir/ir/RunningTotalOp.h"
#include "compiler/ttir/ir/Shapes.h"
#include "compiler/ttir/ir/SlidingWindow.h"

#include "mlir/IR/PatternMatch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;

namespace tenon::program {
namespace {

using ttir::Ints;

/// The command that has the operands, results and regions of a TTIR op.
struct Counterpart {
  StringRef name;
  SmallVector<NamedAttribute> attributes = {};
};

/// One row for each op. The name is empty for an op that has no counterpart.
Counterpart counterpartOf(Operation *op) {
  Builder b(op->getContext());
  auto ints = [&](StringRef name, Ints values) {
    return b.getNamedAttr(name, b.getDenseI64ArrayAttr(values));
  };
  auto integer = [&](StringRef name, int64_t value) {
    return b.getNamedAttr(name, b.getI64IntegerAttr(value));
  };
  // The runtime takes these from the result's shape, so a `?` will do for a symbolic one.
  auto implied = [&](StringRef name, const Shape &sizes) {
    return ints(name, tensorType(sizes, b.getI1Type()).getShape());
  };
  StringRef same = op->getName().stripDialect();
  using C = Counterpart;
  return TypeSwitch<Operation *, C>(op)
      .Case([&](ttir::ConstantOp op) { return C{same, {{"value", op.getValue()}}}; })
      .Case([&](ttir::ArangeOp op) {
        return C{same,
                 {integer("start", op.getStart()),
                  integer("end", op.getEnd().isStatic() ? op.getEnd().staticValue()
                                                        : ShapedType::kDynamic),
                  integer("step", op.getStep())}};
      })
      .Case([&](ttir::ClampOp op) {
        auto [min, max] = op.getBounds();
        return C{same, {{"min", min}, {"max", max}}};
      })
      .Case([&](ElementwiseOp op) {
        return C{"elementwise", {{"function", b.getStringAttr(info(op.getKind()).ttirName)}}};
      })
      .Case([&](ttir::Conv2dOp op) {
        ttir::SlidingWindow window = ttir::windowOf(op);
        return C{same,
                 {ints("stride", window.stride), ints("padding", window.padding),
                  ints("dilation", window.dilation), integer("groups", op.getGroups())}};
      })
      .Case([&](ttir::MaxPool2dOp op) {
        ttir::SlidingWindow window = ttir::windowOf(op);
        return C{same,
                 {ints("kernel_size", window.kernel), ints("stride", window.stride),
                  ints("padding", window.padding), ints("dilation", window.dilation)}};
      })
      .Case([&](ttir::ReductionOp op) {
        return C{same, {ints("dim_arg", op.getDims()), {"keep_dim", op->getAttr("keep_dim")}}};
      })
      .Case<ttir::ReshapeOp, ttir::EmbeddingOp>([&](Operation *) { return C{same}; })
      .Case([&](ttir::PermuteOp op) { return C{same, {ints("permutation", op.getPermutation())}}; })
      .Case([&](ttir::BroadcastOp op) {
        return C{"repeat", {implied("repeat_dims", op.getBroadcastDimensions())}};
      })
      .Case([&](ttir::SliceStaticOp op) {
        return C{same,
                 {ints("begins", op.getBegins().staticValues()), implied("ends", op.getEnds()),
                  ints("step", op.getStep())}};
      })
      .Case([&](ttir::ConcatOp op) { return C{same, {integer("dim", op.getAxis())}}; })
      .Case([&](ttir::PadOp op) {
        Type real = resultElementType(EltwiseOpType::Real, elementOf(op));
        TypedAttr value = scalarOf(real, op.getValueBits().trunc(info(real).bits));
        return C{same, {ints("padding", op.getPadding().staticValues()), {"value", value}}};
      })
      .Case([&](ttir::ReverseOp op) { return C{same, {ints("dimensions", op.getDimensions())}}; })
      .Case([&](ttir::WindowsOp op) {
        return C{same, {ints("strides", op.getStrides()), ints("dilations", op.getDilations())}};
      })
      .Case([&](ttir::GatherSlicesOp op) { return C{same, {ints("dims", op.getDims())}}; })
      .Case([&](ttir::LinearAlgebraOp op) { return C{same, {{"kind", op.getKindAttr()}}}; })
      .Case<ttir::CallbackOp, ttir::CheckOp, ttir::CollectiveOp>(
          [&](Operation *op) { return C{same, llvm::to_vector(op->getAttrDictionary())}; })
      .Case<ttir::WhileOp, ttir::CaseOp, ttir::YieldOp>([&](Operation *) { return C{same}; })
      .Default(C{});
}

/// Views `input` as [batch, rows, columns], or as its transpose if that keeps the last dimension
/// last.
std::pair<Value, bool> asMatrices(ttir::Builder &b, Value input, Ints batch, Ints rows,
                                  Ints columns) {
  bool transposed = !columns.empty() && !rows.empty() && rows.back() == rankOf(input) - 1;
  if (transposed)
    std::swap(rows, columns);
  auto size = [&](Ints dims) { return ttir::pick(shapeOf(input), dims).product(); };
  Value ordered = b.permute(input, ttir::join({batch, rows, columns}));
  return {b.reshape(ordered, {size(batch), size(rows), size(columns)}), transposed};
}

Value buildMatmul(ttir::Builder &b, ttir::DotGeneralOp op) {
  Dims lhsBatch = op.getBatchDimsLhs(), lhsContract = op.getContractDimsLhs();
  Dims rhsBatch = op.getBatchDimsRhs(), rhsContract = op.getContractDimsRhs();
  Dims rows = ttir::otherDims(rankOf(op.getLhs()), ttir::join({lhsBatch, lhsContract}));
  Dims columns = ttir::otherDims(rankOf(op.getRhs()), ttir::join({rhsBatch, rhsContract}));
  Type element = elementOf(op);
  auto [lhs, flipLhs] = asMatrices(b, op.getLhs(), lhsBatch, rows, lhsContract);
  auto [rhs, flipRhs] = asMatrices(b, op.getRhs(), rhsBatch, rhsContract, columns);
  Shape shape{shapeOf(lhs)[0], shapeOf(lhs)[flipLhs ? 2 : 1], shapeOf(rhs)[flipRhs ? 1 : 2]};
  Value product = MatmulOp::create(b.builder, b.location, tensorType(shape, element),
                                   b.cast(lhs, element), b.cast(rhs, element), flipLhs, flipRhs);
  return b.reshape(product, shapeOf(op));
}

/// TT-NN's arange has one dimension.
Value buildArange(ttir::Builder &b, ttir::ArangeOp op) {
  Shape shape(rankOf(op), 1);
  Size count = shape[op.getArangeDimension()] = shapeOf(op)[op.getArangeDimension()];
  Value line = ttir::ArangeOp::create(b.builder, b.location, tensorType(count, elementOf(op)),
                                      op.getStart(), op.getEnd(), op.getStep(), 0);
  return b.broadcast(b.reshape(line, shape), shapeOf(op));
}

/// What `op` computes, from ops that are nearer to the library's; null if it is as near as can be.
Value expand(ttir::Builder &b, Operation *op) {
  // A longer run of one value is not worth its room in the file.
  constexpr int64_t maxStoredSplat = 1 << 14;
  if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
    return buildMatmul(b, dot);
  if (auto arange = dyn_cast<ttir::ArangeOp>(op); arange && rankOf(arange) > 1)
    return buildArange(b, arange);
  if (auto constant = dyn_cast<ttir::ConstantOp>(op);
      constant && isSplat(constant.getValue()) && staticSizeOf(constant) > maxStoredSplat)
    return b.broadcast(b.scalar(elementOf(constant), elementBits(constant.getValue(), 0)),
                       shapeOf(constant));
  if (auto total = dyn_cast<ttir::RunningTotalOp>(op))
    return ttir::runningTotalInSteps(*total.getKind(), {b, total.getInput()}, total.getDim());
  if (auto composite = dyn_cast<ttir::CompositeOp>(op); composite && counterpartOf(op).name.empty())
    return composite.decompose(b);
  return {};
}

bool isTTIR(Operation *op) { return isa_and_present<ttir::TTIRDialect>(op->getDialect()); }

void convert(RewriterBase &rewriter, Operation *op) {
  rewriter.setInsertionPoint(op);
  ttir::Builder b(rewriter, op->getLoc());
  if (Value expanded = expand(b, op)) {
    rewriter.replaceOp(op, expanded);
  } else if (Counterpart target = counterpartOf(op); !target.name.empty()) {
    OperationState state(op->getLoc(), ("program." + target.name).str(), op->getOperands(),
                         op->getResultTypes(), target.attributes);
    for (Region &region : op->getRegions())
      state.addRegion()->takeBody(region);
    rewriter.replaceOp(op, rewriter.create(state));
  }
}

} // namespace

StringRef commandOf(Operation *op) { return counterpartOf(op).name; }

void convertSome(ModuleOp module, function_ref<bool(Operation *)> wanted) {
  struct Worklist : RewriterBase::Listener {
    void notifyOperationInserted(Operation *op, OpBuilder::InsertPoint) override {
      ops.push_back(op);
    }
    SmallVector<Operation *> ops;
  } worklist;
  module.walk([&](Operation *op) { worklist.ops.push_back(op); });

  IRRewriter rewriter(module.getContext(), &worklist);
  while (!worklist.ops.empty()) {
    Operation *op = worklist.ops.pop_back_val();
    if (!isTTIR(op) || ttir::inScalarBody(op) || !wanted(op))
      continue;

    try {
      convert(rewriter, op);
    } catch (const NeedsStaticSize &error) {
      throw NeedsStaticSize(
          base::join(op->getName().getStringRef().str(), " of the host library ", error.what()));
    }
  }
}

LogicalResult convertAll(ModuleOp module) {
  convertSome(module, [](Operation *) { return true; });
  WalkResult walk = module.walk<WalkOrder::PreOrder>([](Operation *op) -> WalkResult {
    return isTTIR(op) ? op->emitOpError("is neither a library op nor a kernel") : success();
  });
  return failure(walk.wasInterrupted());
}

std::unique_ptr<Pass> createConvertFromTTIRPass() {
  return modulePass<ProgramDialect>("convert-ttir-to-program",
                                    "Convert all of TTIR to calls of the host library", convertAll);
}

std::unique_ptr<Pass> createHideConstantsPass() {
  return modulePass<ProgramDialect>("ttir-hide-constants", "Make constants opaque to the optimiser",
                                    [](ModuleOp module) {
                                      convertSome(module, llvm::IsaPred<ttir::ConstantOp>);
                                      return success();
                                    });
}

} // namespace tenon::program
