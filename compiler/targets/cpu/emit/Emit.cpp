// Turns each kernel from a function of TTIR into one of loops over vectors.
#include "compiler/codegen/Scalar.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/support/sizes/Symbols.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/emit/Instructions.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/fuse/Cost.h"
#include "compiler/targets/cpu/fuse/Fusion.h"
#include "compiler/ttir/ir/RunningTotalOp.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/LoopInvariantCodeMotionUtils.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// What the runtime must know to call a kernel.
struct Launch {
  Size tasks = 1;
  Size scratchBytes = 0;
};

/// `void kernel(void *const *buffers, int64_t begin, int64_t end, void *scratch)`, which runs the
/// tasks `[begin, end)`. The buffers are the inputs and then the outputs. In a program with
/// symbols, one more holds their values.
enum Parameter : uint8_t { Buffers, Begin, End, ScratchMemory };

LLVM::LLVMFuncOp declareKernel(func::FuncOp source) {
  OpBuilder builder(source);
  Type pointer = builder.getType<LLVM::LLVMPointerType>();
  Type i64 = builder.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                          {pointer, i64, i64, pointer});
  auto function = LLVM::LLVMFuncOp::create(builder, source.getLoc(), source.getName(), type);
  function.addEntryBlock(builder);
  return function;
}

void emitLoops(LoopEmitter &loops) {
  Operation *anchor = loops.nest.anchor;
  if (!anchor)
    emitMap(loops);
  else if (isa<ttir::DotGeneralOp>(anchor))
    emitContraction(loops);
  else if (isa<ttir::QuantizedMatmulOp>(anchor))
    emitQuantizedMatmul(loops);
  else if (isa<ttir::AttendOp>(anchor))
    emitAttention(loops);
  else if (isa<ttir::WinogradInputOp>(anchor))
    emitWinogradInput(loops);
  else if (isa<ttir::WinogradOutputOp>(anchor))
    emitWinogradOutput(loops);
  else if (isa<ttir::ScatterSlicesOp>(anchor))
    emitScatter(loops);
  else if (isa<ttir::SortOp>(anchor))
    emitSort(loops);
  else if (isa<ttir::RunningTotalOp>(anchor))
    emitRunningTotal(loops);
  else
    emitReduction(loops);
}

class KernelEmitter {
public:
  KernelEmitter(func::FuncOp source, LLVM::LLVMFuncOp kernel, const Target &target)
      : source(source), kernel(kernel), target(target),
        code(&kernel.getBody().front(), source.getLoc(), targetOpsOf(target)), elements(code),
        scratch{parameter(ScratchMemory)} {
    if (Attribute sections = source->getAttr(partsAttr))
      parts = Parts{.sections = toSize(sections)};
    if (auto rows = source->getAttrOfType<SizeListAttr>(rowsAttr)) {
      parts->rows = rows.getSizes()[0];
      parts->rowsPerPart = rows.getSizes()[1];
    }
    auto isInlined = [](Operation *op) { return !op->hasAttr(rootAttr); };
    for (Operation &op : source.front())
      if (!isInlined(&op))
        nests.emplace_back(&op, isInlined);
  }

  Launch emit() {
    bindBuffers();
    code.loop(parameter(Begin), parameter(End), [&](Expr task) {
      if (parts)
        emitGroup(task);
      else
        emitNest(nests.front(), Part(), task);
    });
    LLVM::ReturnOp::create(code, ValueRange());
    return launch;
  }

private:
  /// Of every result, the pieces `[first, first + count)` among `total`. No part has over `most`.
  struct Part {
    Index first = 0;
    Size count = 1, most = 1, total = 1;
  };
  Expr parameter(Parameter number) { return {code, kernel.getArgument(number)}; }

  Expr loadPointer(int64_t number) {
    Type pointer = code.getType<LLVM::LLVMPointerType>();
    Value slot = advance(parameter(Buffers), pointer, code.integer(number));
    return {code, LLVM::LoadOp::create(code, pointer, slot)};
  }

  void bindBuffers() {
    int64_t number = 0;
    for (Value input : source.getArguments())
      elements.bind(input, {.pointer = loadPointer(number++),
                            .element = elementOf(input),
                            .size = sizeOf(input),
                            .isConstant = true});
    for (Value output : source.front().getTerminator()->getOperands())
      outputs[output] = loadPointer(number++);

    Type i64 = code.getI64Type();
    const std::vector<OpenDimension> &dimensions = Symbols::of(code.getContext()).openDimensions;
    Expr values = dimensions.empty() ? Expr() : loadPointer(number);
    for (auto [position, dimension] : llvm::enumerate(dimensions)) {
      Value address = advance(values, i64, code.integer(position));
      code.sizes.bind(*dimension.symbol, {code, LLVM::LoadOp::create(code, i64, address)});
    }
  }

  /// Of each result a task sees only its own part, which is all that scratch has to hold.
  Buffer bufferOfPart(Value result, const Index &first, Size size, Size capacity) {
    Type element = elementOf(result);
    Expr pointer;
    if (outputs.contains(result)) {
      Expr offset = elements.indexer.scalar(first * info(element).bytes());
      pointer = advance(outputs[result], code.getI8Type(), offset);
    } else {
      pointer = scratch.take(element, capacity).pointer;
    }
    return {.pointer = pointer, .element = element, .size = size, .first = first};
  }

  /// The fusion has made static, equal parts worth a task each. Of others, a task takes several.
  void emitGroup(Expr task) {
    Size count = parts->count();
    Size perTask = 1;
    if (!parts->areEqual() ||
        !llvm::all_of(nests, [](auto &nest) { return nest.cycles.isStatic(); })) {
      Size cycles = 0;
      for (const LoopNest &nest : nests)
        cycles += nest.cycles;
      perTask = max(ceilDiv(count, taskCountFor(cycles)), 1);
    }
    forEachOfTask(code, task, perTask, count, [&](Expr number) {
      Part part = partOf(number);
      for (const LoopNest &nest : nests)
        emitNest(nest, part, task);
    });
    launch.tasks = ceilDiv(count, perTask);
  }

  Part partOf(Expr number) {
    const auto &[sections, rows, rowsPerPart] = *parts;
    if (parts->areEqual())
      return {.first = Index(number, sections), .total = sections};
    SmallVector<Index> at = countersOf(elements.indexer, number, {sections, parts->perSection()});
    Expr firstRow = elements.indexer.scalar(at[1] * rowsPerPart);
    Size count = code.toSize((code.size(rows) - firstRow).atMost(rowsPerPart), {rowsPerPart, rows});
    return {.first = at[0] * rows + Index(firstRow, rows - count + 1),
            .count = count,
            .most = min(rowsPerPart, rows),
            .total = sections * rows};
  }

  void emitNest(const LoopNest &nest, const Part &part, Expr task) {
    Size pieceSize = sizeOf(nest.result()) / part.total;
    Size size = part.count * pieceSize;
    Index first = part.first * pieceSize;
    SmallVector<Buffer> results;
    for (Value result : nest.root->getResults())
      results.push_back(bufferOfPart(result, first, size, /*capacity=*/part.most * pieceSize));

    // The nest takes from a copy of `scratch`, so that the next one uses the same memory again.
    LoopEmitter loops{.target = target,
                      .code = code,
                      .elements = elements,
                      .indexer = elements.indexer,
                      .nest = nest,
                      .results = results,
                      .scratch = scratch,
                      .first = first,
                      .size = size,
                      .lanes = target.lanes(nest.widestBits),
                      .task = task,
                      .wantedTasks = parts ? 1 : taskCountFor(nest.cycles)};
    // The emitters rely on having something to compute, and so may their formulas.
    Claim hasWork = sizeOf(nest.result()) > 0;
    code.when(hasWork, [&] {
      code.assumeNotEmpty(nest.result());
      emitLoops(loops);
    });
    elements.bind(nest.result(), results.front());
    launch.tasks = select(hasWork, loops.tasks, 0);
    Size scratchBytes = select(hasWork, loops.scratch.usedBytes, scratch.usedBytes);
    launch.scratchBytes = max(launch.scratchBytes, scratchBytes);
  }

  func::FuncOp source;
  LLVM::LLVMFuncOp kernel;
  const Target &target;
  Code code;
  ElementEmitter elements;
  Scratch scratch;
  /// Empty for a kernel of one nest.
  std::optional<Parts> parts;
  std::vector<LoopNest> nests;
  /// The pointer of each.
  DenseMap<Value, Expr> outputs;
  Launch launch;
};

/// LLVM leaves a division by a symbol in a loop that might not run, for fear of a trap. Such
/// divisors are never 0, so this moves it out, with the arithmetic that it needs.
void hoistDivisions(LLVM::LLVMFuncOp kernel) {
  auto isIndexArithmetic = [](Operation *op, Region *) {
    auto isScalar = [](Type type) { return type.isInteger(64) || type.isInteger(1); };
    return isa<arith::ArithDialect>(op->getDialect()) &&
           llvm::all_of(op->getResultTypes(), isScalar);
  };
  kernel.walk([&](LoopLikeOpInterface loop) {
    moveLoopInvariantCode(
        loop.getLoopRegions(),
        [&](Value value, Region *) { return loop.isDefinedOutsideOfLoop(value); },
        isIndexArithmetic, [&](Operation *op, Region *) { loop.moveOutOfLoop(op); });
  });
}

/// Fusion has taken only ops with a scalar body, but does not choose what a region holds.
LogicalResult verifyRegions(ModuleOp kernels) {
  WalkResult result = kernels.walk([](ElementwiseOp op) -> WalkResult {
    if (hasScalarBody(op))
      return success();
    return op.emitOpError("on ") << elementOf(op->getOperand(0))
                                 << " is not supported in the body of a reduce, scatter or sort";
  });
  return failure(result.wasInterrupted());
}

/// A model in TTIR may hold a quantized product that was prepared for another CPU.
LogicalResult verifyQuantizedProducts(ModuleOp kernels, const Target &target) {
  WalkResult result = kernels.walk([&](ttir::QuantizedMatmulOp op) -> WalkResult {
    if (info(elementOf(op.getCodes())).bits == target.factorBits(op.getBits()) &&
        shapeOf(op.getWords()).back() == target.quantizedPanelWidth())
      return success();
    return op.emitOpError("was not prepared for the CPU ") << target.name;
  });
  return failure(result.wasInterrupted());
}

} // namespace

LogicalResult emitKernels(ModuleOp module, const Target &target) {
  auto kernels = module.lookupSymbol<ModuleOp>(kernelModuleName);
  if (!kernels)
    return success();
  if (failed(verifyRegions(kernels)) || failed(verifyQuantizedProducts(kernels, target)))
    return failure();

  // LLVM takes about 60 microseconds for each. ResNet-50 has 37,000.
  constexpr int64_t maxInstructions = 2'000'000;
  int64_t instructions = 0;
  DenseMap<StringAttr, Launch> launches;
  for (auto source : llvm::to_vector(kernels.getOps<func::FuncOp>())) {
    if (failed(checkInterrupt(source)))
      return failure();
    LLVM::LLVMFuncOp kernel = declareKernel(source);
    launches[source.getNameAttr()] = KernelEmitter(source, kernel, target).emit();
    if (module->hasAttr(SymbolsAttr::name))
      hoistDivisions(kernel);
    kernel->walk([&](Operation *) { ++instructions; });
    if (instructions > maxInstructions)
      return emitError(source.getLoc(), "the model's distinct kernels have more than ")
             << maxInstructions
             << " instructions, which is the limit; write a repeated step as a loop";
    source.erase();
  }
  module.walk([&](program::KernelOp call) {
    Launch launch = launches.lookup(call.getSymbolAttr());
    call.setTasksAttr(toAttribute(call.getContext(), launch.tasks));
    call.setScratchBytesAttr(toAttribute(call.getContext(), launch.scratchBytes));
  });
  return success();
}

} // namespace tenon::cpu
