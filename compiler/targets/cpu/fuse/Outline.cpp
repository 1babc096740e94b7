// Outlining, the opposite of inlining a call: each group of Fusion.h becomes a function of TTIR,
// and a `program.kernel` takes its place.
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Limits.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/fuse/Fusion.h"

#include "mlir/Analysis/TopologicalSortUtils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/IRMapping.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

using Values = SmallVector<Value>;

/// Only a scatter has any, and it is alone in its group.
OperandRange inPlaceInputsOf(const FusionGroup &group) {
  return inPlaceOperands(group.nests.front().root);
}

/// Those that are updated in place come first, and again later if they are also read.
Values inputsOf(const FusionGroup &group) {
  SetVector<Value> reads;
  for (const LoopNest &nest : group.nests)
    reads.insert_range(nest.inputs);
  for (const LoopNest &nest : group.nests)
    reads.remove(nest.result());
  Values inputs(inPlaceInputsOf(group));
  llvm::append_range(inputs, reads);
  return inputs;
}

/// The results of a block that are needed outside the kernel that computes them. Any other stays in
/// scratch memory.
DenseSet<Value> escapingResults(Block &block, ArrayRef<FusionGroup> groups) {
  DenseSet<Value> escaping;
  DenseSet<Operation *> fused;
  for (const FusionGroup &group : groups) {
    escaping.insert_range(inputsOf(group));
    for (const LoopNest &nest : group.nests)
      fused.insert_range(nest.ops);
  }
  auto staysBehind = [&](Operation *user) { return !fused.contains(user); };
  for (Operation &op : llvm::reverse(block))
    for (Value result : op.getResults()) {
      if (llvm::any_of(result.getUsers(), staysBehind))
        escaping.insert(result);
      // A reshape that the library or a scatter needs stays behind, and needs its operand in turn.
      if (isa<ttir::ReshapeOp>(op) && escaping.contains(result))
        escaping.insert(op.getOperand(0));
    }
  return escaping;
}

Values outputsOf(const FusionGroup &group, const DenseSet<Value> &escaping) {
  Values outputs;
  for (const LoopNest &nest : group.nests)
    if (group.nests.size() == 1 || escaping.contains(nest.result()))
      llvm::append_range(outputs, nest.root->getResults());
  return outputs;
}

/// What `tenon profile` and `tenon inspect` say of a kernel.
void describe(const FusionGroup &group, program::KernelOp kernel) {
  SetVector<StringRef> names;
  Size operations = 0;
  for (const LoopNest &nest : group.nests)
    for (Operation *op : nest.ops) {
      if (fusionKindOf(op) != FusionKind::View || op == nest.root)
        names.insert(op->getName().stripDialect());
      if (auto dot = dyn_cast<ttir::DotGeneralOp>(op))
        operations += 2 * sizeOf(dot) * shapeOf(dot.getRhs())[1];
      else if (auto product = dyn_cast<ttir::QuantizedMatmulOp>(op))
        operations += 2 * sizeOf(product.getCodes()) * shapeOf(product)[2];
      else if (auto attend = dyn_cast<ttir::AttendOp>(op))
        operations +=
            2 * (sizeOf(attend.getQuery()) + sizeOf(attend)) * shapeOf(attend.getKey())[1];
      else if (isa<ElementwiseOp>(op))
        operations += sizeOf(op->getResult(0));
      else if (op == nest.anchor)
        operations += sizeOf(op->getOperand(0));
    }
  kernel.setOps(llvm::join(names, " "));
  kernel.setOperationsAttr(toAttribute(kernel.getContext(), operations));
}

/// A function without a name, which holds copies of the group's ops.
OwningOpRef<func::FuncOp> buildFunction(const FusionGroup &group, ValueRange inputs,
                                        ValueRange outputs, Location location) {
  OpBuilder builder(location.getContext());
  FunctionType type = builder.getFunctionType(inputs.getTypes(), outputs.getTypes());
  auto function = func::FuncOp::create(location, "", type);
  const auto &[sections, rows, rowsPerPart] = group.parts;
  if (group.nests.size() > 1)
    function->setAttr(partsAttr, toAttribute(builder.getContext(), sections));
  if (!group.parts.areEqual())
    function->setAttr(rowsAttr, SizeListAttr::get(builder.getContext(), {rows, rowsPerPart}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToStart(body);

  size_t inPlace = inPlaceInputsOf(group).size();
  IRMapping mapping;
  mapping.map(inputs.drop_front(inPlace), body->getArguments().drop_front(inPlace));
  for (const LoopNest &nest : group.nests) {
    // Nests may share a view.
    for (Operation *op : nest.ops)
      if (!mapping.contains(op))
        builder.clone(*op, mapping);
    Operation *root = mapping.lookup(nest.root);
    root->setAttr(rootAttr, builder.getUnitAttr());
    root->setOperands(0, inPlace, body->getArguments().take_front(inPlace));
  }
  Values results =
      llvm::map_to_vector(outputs, [&](Value output) { return mapping.lookup(output); });
  func::ReturnOp::create(builder, location, results);
  return function;
}

/// Moves the scalars that depend on sizes alone, such as the divisor of a mean, to the front. There
/// they share one kernel, and split no group.
void hoistSizeArithmetic(Block &block) {
  SetVector<Operation *> early;
  auto isEarly = [&](Value operand) { return early.contains(operand.getDefiningOp()); };
  auto isConstant = [](Value operand) { return operand.getDefiningOp<ttir::ConstantOp>(); };
  for (Operation &op : block) {
    if (!isa<ttir::SizeOp, ElementwiseOp>(op) || rankOf(op.getResult(0)) != 0)
      continue;
    auto others = llvm::filter_to_vector(op.getOperands(), std::not_fn(isEarly));
    bool readsSize = isa<ttir::SizeOp>(op) || others.size() < op.getNumOperands();
    if (!readsSize || !llvm::all_of(others, isConstant))
      continue;
    for (Value constant : others)
      if (constant.getParentBlock() == &block)
        early.insert(constant.getDefiningOp());
    early.insert(&op);
  }
  for (Operation *op : llvm::reverse(early))
    op->moveBefore(&block, block.begin());
}

/// A kernel indexes tensors that are never stored, and whose sizes the memory plan thus never sees.
void limitSizes(const FusionGroup &group) {
  for (const LoopNest &nest : group.nests)
    for (Operation *op : nest.ops) {
      Size size = sizeOf(op->getResult(0));
      if (!size.isStatic())
        Symbols::of(op->getContext()).checkOnly(size <= int64_t{1} << maxElementsLog2);
    }
}

class Outliner {
public:
  Outliner(ModuleOp kernels, const Target &target) : kernels(kernels), target(target) {}

  void outline(Block &block) {
    hoistSizeArithmetic(block);
    std::vector<FusionGroup> groups = fuse(block, target.cacheBytes);
    DenseSet<Value> escaping = escapingResults(block, groups);
    // The groups refer to the old values, so none is replaced until all have been copied.
    Values oldValues, newValues;
    for (const FusionGroup &group : groups) {
      limitSizes(group);
      Values outputs = outputsOf(group, escaping);
      program::KernelOp call = createCall(group, outputs);
      llvm::append_range(oldValues, outputs);
      llvm::append_range(newValues, call.getResults());
    }
    for (auto [oldValue, newValue] : llvm::zip_equal(oldValues, newValues))
      oldValue.replaceAllUsesWith(newValue);

    for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block)))
      if (!isa<program::KernelOp>(op) && isOpTriviallyDead(&op))
        op.erase();
    sortTopologically(&block);
  }

private:
  program::KernelOp createCall(const FusionGroup &group, ValueRange outputs) {
    const LoopNest &last = group.nests.back();
    Location location = last.anchor ? last.anchor->getLoc() : last.root->getLoc();
    Values inputs = inputsOf(group);
    StringRef symbol = intern(buildFunction(group, inputs, outputs, location));

    OpBuilder builder(last.root);
    DenseI64ArrayAttr tied;
    if (int64_t inPlace = inPlaceInputsOf(group).size())
      tied = builder.getDenseI64ArrayAttr(llvm::to_vector(llvm::seq(inPlace)));
    // The emitter sets the tasks and the scratch.
    auto call = program::KernelOp::create(builder, location, outputs.getTypes(), inputs, symbol,
                                          /*tasks=*/1, /*scratch_bytes=*/0, tied,
                                          /*pointwise=*/false, /*ops=*/nullptr);
    describe(group, call);
    return call;
  }

  /// Gives the name of a function like this one, and adds it if there is none. So layers of one
  /// shape share their code.
  StringRef intern(OwningOpRef<func::FuncOp> function) {
    std::string text;
    llvm::raw_string_ostream stream(text);
    function->print(stream, OpPrintingFlags().assumeVerified().useLocalScope());
    StringRef &name = namesByText[text];
    if (name.empty()) {
      function->setName(("kernel" + Twine(namesByText.size() - 1)).str());
      name = function->getName();
      kernels.push_back(function.release());
    }
    return name;
  }

  ModuleOp kernels;
  const Target &target;
  llvm::StringMap<StringRef> namesByText;
};

} // namespace

LogicalResult outlineKernels(ModuleOp module, const Target &target) {
  SmallVector<Block *> blocks;
  module.walk<WalkOrder::PreOrder>([&](Block *block) {
    bool isScalarRegion = fusionKindOf(block->getParentOp()) == FusionKind::Standalone;
    if (!isScalarRegion && block != module.getBody())
      blocks.push_back(block);
  });
  auto kernels = ModuleOp::create(module.getLoc(), kernelModuleName);
  module.push_back(kernels);
  Outliner outliner(kernels, target);
  // Inner blocks first: a dead loop goes with its outer block's dead ops.
  for (Block *block : llvm::reverse(blocks))
    outliner.outline(*block);
  return success();
}

} // namespace tenon::cpu
