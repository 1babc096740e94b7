#include "compiler/frontends/ttmlir/Open.h"

using namespace mlir;
using namespace tenon::ttir;

namespace tenon::ttmlir {
namespace {

constexpr StringLiteral asidePrefix = "ttir.open.";

Operation *copyAs(Operation *op, const Twine &name) {
  OpBuilder builder(op);
  return builder.create(OperationState(op->getLoc(), name.str(), op->getOperands(),
                                       op->getResultTypes(), attributesOf(op)));
}

Shape ofElementwise(const Source &op) {
  ValueRange operands = op.operation->getOperands();
  need(demandBroadcast(operands), "operands that broadcast");
  return *broadcastShape(operands);
}

Shape ofReshape(const Source &op) {
  Tensor x = op.operand(0);
  return x.reshape(fillInSize(op.ints("shape"), sizeOf(x))).shape();
}

Shape ofBroadcast(const Source &op) {
  Dims repeats = op.ints("broadcast_dimensions");
  Shape shape = op.operand(0).expectRank(repeats.size()).shape();
  for (auto [size, repeat] : llvm::zip(shape, repeats)) {
    need(repeat == 1 || demandEqual(size, 1), "a size of 1 to repeat, not ", size);
    size *= repeat;
  }
  return shape;
}

Shape ofPad(const Source &op) {
  Tensor x = op.operand(0);
  Dims padding = op.ints("padding");
  need(std::ssize(padding) == 2 * x.rank(), 2 * x.rank(), " values in `padding`");
  return padShape(x.shape(), padding);
}

Shape ofConcat(const Source &op) {
  ValueRange inputs = op.operation->getOperands();
  int64_t axis = op.operand(0).axis(op.integer("dim"));
  need(demandConcatenable(inputs, axis), "inputs that differ only along `dim`");
  return concatShape(inputs, axis);
}

Shape ofDot(const Source &op) {
  auto [lhs, rhs] = op.operands<2>();
  auto dimsOf = [&](Tensor x, StringRef name) {
    return Dims(llvm::map_to_vector(op.ints(name), [&](int64_t dim) { return x.axis(dim); }));
  };
  Dims lhsBatch = dimsOf(lhs, "batch_dims_lhs"), lhsContract = dimsOf(lhs, "contract_dims_lhs");
  Dims rhsBatch = dimsOf(rhs, "batch_dims_rhs"), rhsContract = dimsOf(rhs, "contract_dims_rhs");
  need(demandEqual(pick(lhs.shape(), join({lhsBatch, lhsContract})),
                   pick(rhs.shape(), join({rhsBatch, rhsContract}))),
       "equal batch and contracted sizes, but has ", lhs.shape(), " and ", rhs.shape());
  return dotShape(lhs.shape(), rhs.shape(), lhsBatch, lhsContract, rhsBatch, rhsContract);
}

Shape ofReduction(const Source &op) {
  Tensor x = op.operand(0);
  Dims dims = op.ints("dim_arg", otherDims(x.rank(), {}));
  Shape shape = x.shape();
  for (int64_t &dim : dims) {
    dim = x.axis(dim);
    shape[dim] = 1;
  }
  return op.integer("keep_dim") ? shape : pick(shape, otherDims(x.rank(), dims));
}

} // namespace

bool isOpen(Operation *op) {
  auto hasQuestionMark = [](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    return tensor && !hasKnownShape(tensor);
  };
  return llvm::any_of(op->getOperandTypes(), hasQuestionMark) ||
         llvm::any_of(op->getResultTypes(), hasQuestionMark);
}

void setAside(Operation *op) {
  op->replaceAllUsesWith(copyAs(op, asidePrefix + op->getName().stripDialect()));
  op->erase();
}

Operation *restore(Operation *aside) {
  StringRef name = aside->getName().getStringRef();
  return name.consume_front(asidePrefix) ? copyAs(aside, "ttir." + name) : nullptr;
}

std::optional<Shape> inferShape(const Source &op) {
  return TypeSwitch<Operation *, std::optional<Shape>>(op.operation)
      .Case<ElementwiseOp, ConvertOp, ReverseOp>([&](auto) { return ofElementwise(op); })
      .Case([&](ReshapeOp) { return ofReshape(op); })
      .Case([&](PermuteOp) { return op.operand(0).permute(op.ints("permutation")).shape(); })
      .Case([&](BroadcastOp) { return ofBroadcast(op); })
      .Case([&](PadOp) { return ofPad(op); })
      .Case([&](ConcatOp) { return ofConcat(op); })
      .Case([&](DotGeneralOp) { return ofDot(op); })
      .Case([&](ReductionOp) { return ofReduction(op); })
      .Case([&](MaxPool2dOp) { return maxPool(poolOf(op)).shape(); })
      .Default(std::optional<Shape>());
}

} // namespace tenon::ttmlir
