#include "compiler/driver/Fold.h"

#include "compiler/program/FromTTIR.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/program/write/Serialize.h"
#include "compiler/program/write/Weights.h"
#include "compiler/support/Constants.h"
#include "compiler/support/Pass.h"
#include "compiler/ttir/build/Collectives.h"
#include "compiler/ttir/ir/CallbackOp.h"
#include "runtime/Program.h"

#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>

using namespace mlir;

namespace tenon {
namespace {

/// A folded value may have this many times the elements of the constants that it comes from.
constexpr int64_t maxGrowth = 4;
/// On the way to it, a value may have this many elements, or this many times those constants'.
constexpr int64_t maxScratch = 1 << 22, maxScratchGrowth = 64;
/// A shape must be computed, and so past this many elements on the way to it is refused.
constexpr int64_t maxEvaluated = 1 << 24;
/// A larger product is left to the kernels, which are far faster than the library.
constexpr double maxMultiplies = 1 << 28;
/// One program folds values until they fill this. Many small folds then share its fixed cost, and
/// the inputs of large ones are freed early.
constexpr int64_t batchBytes = 16 << 20;

bool runsInLibrary(Operation *op) {
  auto isStatic = [](Value operand) { return typeOf(operand).hasStaticShape(); };
  return isa_and_present<ttir::TTIRDialect>(op->getDialect()) && op->getNumRegions() == 0 &&
         op->getNumResults() > 0 && !isa<ttir::CallbackOp, ttir::CollectiveOp>(op) &&
         !ttir::dependsOnSymbols(op) && llvm::all_of(op->getOperands(), isStatic);
}

/// The ops that `values` come from, operands first; none if they come from more than constants.
SetVector<Operation *> sourcesOf(ValueRange values) {
  SetVector<Operation *> ops;
  for (auto pending = llvm::to_vector(values); !pending.empty();) {
    Operation *op = pending.back().getDefiningOp();
    if (!op || !runsInLibrary(op))
      return {};
    size_t depth = pending.size();
    llvm::copy_if(op->getOperands(), std::back_inserter(pending),
                  [&](Value operand) { return !ops.contains(operand.getDefiningOp()); });
    if (pending.size() == depth) {
      ops.insert(op);
      pending.pop_back();
    }
  }
  return ops;
}

/// Runs `ops` as a program of library ops. Constants are its inputs, so they are not copied.
FailureOr<SmallVector<base::Buffer>> compute(ValueRange values, ArrayRef<Operation *> ops) {
  Location location = values.front().getLoc();
  OwningOpRef<ModuleOp> module = ModuleOp::create(location);
  auto builder = OpBuilder::atBlockEnd(module->getBody());
  auto function = func::FuncOp::create(builder, location, "fold", builder.getFunctionType({}, {}));
  Block *body = function.addEntryBlock();
  builder.setInsertionPointToEnd(body);

  IRMapping mapping;
  SmallVector<ElementsAttr> constants;
  for (Operation *op : ops) {
    auto constant = dyn_cast<ttir::ConstantOp>(op);
    if (constant && !isSplat(constant.getValue())) {
      mapping.map(constant.getResult(), body->addArgument(constant.getType(), op->getLoc()));
      constants.push_back(constant.getValue());
    } else {
      builder.clone(*op, mapping);
    }
  }
  auto results = llvm::map_to_vector(values, [&](Value value) { return mapping.lookup(value); });
  func::ReturnOp::create(builder, location, results);
  function.setType(builder.getFunctionType(body->getArgumentTypes(), values.getTypes()));
  if (failed(program::convertAll(*module)))
    return failure();

  try {
    FailureOr<base::Buffer> image = serialize(function);
    if (failed(image))
      return failure();
    auto inputs = llvm::map_to_vector(constants, toBuffer);
    auto outputs = llvm::map_to_vector(
        values, [](Value value) { return base::Buffer::allocate(staticBytesOf(value)); });
    auto addresses = [](ArrayRef<base::Buffer> buffers) {
      return llvm::to_vector_of<void *>(llvm::map_range(buffers, std::mem_fn(&base::Buffer::data)));
    };
    runtime::Program(*image).run(addresses(inputs).data(), addresses(outputs).data());
    return outputs;
  } catch (const base::Error &error) { // It must not unwind through MLIR.
    return emitError(location, "cannot fold constants: ") << error.what();
  }
}

int64_t resultElements(Operation *op) {
  return llvm::sum_of(llvm::map_range(op->getResults(), staticSizeOf), int64_t{0});
}

bool isLongProduct(Operation *op) {
  if (!isa<ttir::DotGeneralOp, ttir::Conv2dOp>(op))
    return false;
  // Each index of a product runs over two of its three tensors.
  auto size = [](Value value) { return static_cast<double>(staticSizeOf(value)); };
  return std::sqrt(size(op->getOperand(0)) * size(op->getOperand(1)) * size(op->getResult(0))) >
         maxMultiplies;
}

/// The values to replace by constants, in the order of the program.
SmallVector<Value> chooseFolds(ModuleOp module, const DenseSet<Operation *> &leftOps) {
  // For each op that can be computed, how many stored elements its results come from.
  llvm::MapVector<Operation *, int64_t> stored;
  // A constant may be a source many times over, as in `concat(x, x)`, but is stored once.
  int64_t allStored = 0;
  module.walk([&](Operation *op) {
    // The cpu target marks the views that unpack a packed weight, so that folding stops there.
    if (!runsInLibrary(op) || isLongProduct(op) || ttir::inScalarBody(op) ||
        op->hasAttr(ttir::keepAttr))
      return;
    int64_t size = resultElements(op), sources = 0;
    if (auto constant = dyn_cast<ttir::ConstantOp>(op)) {
      stored[op] = isSplat(constant.getValue()) ? 1 : size;
      allStored += stored[op];
      return;
    }
    for (Value operand : op->getOperands()) {
      if (!stored.contains(operand.getDefiningOp()))
        return;
      sources += stored[operand.getDefiningOp()];
    }
    if (size > maxScratch && size / maxScratchGrowth > std::min(sources, allStored))
      return;
    // Packing pads a weight to whole panels, however narrow it is.
    bool padsStored = isa<ttir::PadOp>(op) && sources == staticSizeOf(op->getOperand(0));
    stored[op] = padsStored ? size : std::min(size, sources);
  });

  SmallVector<Value> folds;
  DenseSet<Operation *> gone;
  auto isNeeded = [&](auto &&made) {
    return llvm::any_of(made.getUsers(), [&](Operation *user) { return !gone.contains(user); });
  };
  for (auto [op, sources] : llvm::reverse(stored)) {
    bool isWorthStoring = resultElements(op) <= maxGrowth * sources && !leftOps.contains(op);
    if (isa<ttir::ConstantOp>(op) || (!isWorthStoring && isNeeded(*op)))
      continue;
    llvm::copy_if(op->getResults(), std::back_inserter(folds), isNeeded);
    gone.insert(op);
  }
  std::ranges::reverse(folds);
  return folds;
}

/// Counts the constants that refer to each resource, to free it with the last of them.
class ResourceCounts {
public:
  void change(Operation *op, int by) {
    auto resource = op->getAttrOfType<DenseResourceElementsAttr>("value");
    if (!resource)
      return;
    int &count = counts[resource.getRawHandle().getResource()];
    count += by;
    if (count == 0)
      release(resource);
  }

private:
  DenseMap<const void *, int> counts;
};

LogicalResult foldConstants(ModuleOp module, FindLeftOps findLeftOps) {
  DenseSet<Operation *> leftOps;
  if (findLeftOps)
    leftOps = findLeftOps(module);
  SmallVector<Value> folds = chooseFolds(module, leftOps);
  ResourceCounts resources;
  module.walk([&](Operation *op) { resources.change(op, 1); });

  int64_t serial = 0;
  for (ArrayRef<Value> rest = folds; !rest.empty();) {
    if (failed(checkInterrupt(module)))
      return failure();
    size_t count = 0;
    for (int64_t bytes = 0; count < rest.size() && bytes < batchBytes; ++count)
      bytes += staticBytesOf(rest[count]);
    ArrayRef<Value> batch = rest.take_front(count);
    rest = rest.drop_front(count);

    SetVector<Operation *> ops = sourcesOf(batch);
    FailureOr<SmallVector<base::Buffer>> buffers = compute(batch, ops.getArrayRef());
    if (failed(buffers))
      return failure();
    for (auto [fold, bytes] : llvm::zip(batch, *buffers)) {
      Value value = fold;
      OpBuilder builder(value.getDefiningOp());
      ElementsAttr tensor = toAttribute(typeOf(value), "folded" + std::to_string(serial++), bytes);
      auto constant = ttir::ConstantOp::create(builder, value.getLoc(), value.getType(), tensor);
      resources.change(constant, 1);
      value.replaceAllUsesWith(constant);
    }
    for (Operation *op : llvm::reverse(ops)) {
      if (op->use_empty()) {
        resources.change(op, -1);
        op->erase();
      }
    }
  }
  return success();
}

} // namespace

std::unique_ptr<Pass> createFoldConstantsPass(FindLeftOps findLeftOps) {
  return modulePass<ttir::TTIRDialect, program::ProgramDialect, func::FuncDialect>(
      "ttir-fold-constants", "Compute what depends on constants alone",
      [findLeftOps](ModuleOp module) { return foldConstants(module, findLeftOps); });
}

ElementsAttr evaluate(Value tensor) {
  if (auto constant = tensor.getDefiningOp<ttir::ConstantOp>())
    return constant.getValue();
  SetVector<Operation *> ops = sourcesOf(tensor);
  if (ops.empty())
    return {};
  for (Operation *op : ops)
    if (!isa<ttir::ConstantOp>(op) && (resultElements(op) > maxEvaluated || isLongProduct(op))) {
      emitError(op->getLoc(), "a shape depends on a folded constant of more than ")
          << maxEvaluated << " elements or " << int64_t(maxMultiplies)
          << " products, which is the limit";
      return {};
    }
  FailureOr<SmallVector<base::Buffer>> buffers = compute(tensor, ops.getArrayRef());
  return succeeded(buffers) ? toAttribute(typeOf(tensor), "folded", buffers->front())
                            : ElementsAttr();
}

} // namespace tenon
