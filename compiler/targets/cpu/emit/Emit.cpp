// Turns each kernel from a function of TTIR into one of loops over vectors.
#include "compiler/codegen/Scalar.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Attributes.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/targets/cpu/emit/Instructions.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"
#include "compiler/targets/cpu/fuse/Cost.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// What the runtime must know to call a kernel.
struct Launch {
  int64_t tasks = 1;
  int64_t scratchBytes = 0;
};

/// `void kernel(void *const *buffers, int64_t begin, int64_t end, void *scratch)`, which runs the
/// tasks `[begin, end)`. The buffers are the inputs and then the outputs.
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
  else if (isa<ttir::WinogradInputOp>(anchor))
    emitWinogradInput(loops);
  else if (isa<ttir::WinogradOutputOp>(anchor))
    emitWinogradOutput(loops);
  else if (isa<ttir::ScatterSlicesOp>(anchor))
    emitScatter(loops);
  else if (isa<ttir::SortOp>(anchor))
    emitSort(loops);
  else
    emitReduction(loops);
}

class KernelEmitter {
public:
  KernelEmitter(func::FuncOp source, LLVM::LLVMFuncOp kernel, const Target &target)
      : source(source), kernel(kernel), target(target),
        code(&kernel.getBody().front(), source.getLoc(), targetOpsOf(target)), elements(code),
        scratch{parameter(ScratchMemory)} {
    if (auto count = source->getAttrOfType<IntegerAttr>(partsAttr))
      groupParts = count.getInt();
  }

  Launch emit() {
    bindBuffers();
    auto isInlined = [](Operation *op) { return !op->hasAttr(rootAttr); };
    code.loop(parameter(Begin), parameter(End), [&](Expr task) {
      for (Operation &op : source.front())
        if (!isInlined(&op))
          emitNest(LoopNest(&op, isInlined), task);
    });
    LLVM::ReturnOp::create(code, ValueRange());
    return launch;
  }

private:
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
  }

  /// Of each result a task sees only its own part, which is all that scratch has to hold.
  Buffer bufferOfPart(Value result, const Index &first, int64_t size) {
    Type element = elementOf(result);
    Expr pointer;
    if (outputs.contains(result)) {
      Expr offset = elements.indexer.scalar(first * info(element).bytes());
      pointer = advance(outputs[result], code.getI8Type(), offset);
    } else {
      pointer = scratch.take(element, size).pointer;
    }
    return {.pointer = pointer, .element = element, .size = size, .first = first};
  }

  void emitNest(const LoopNest &nest, Expr task) {
    int64_t parts = groupParts.value_or(1);
    int64_t size = sizeOf(nest.result()) / parts;
    Index first = Index(task, parts) * size;
    SmallVector<Buffer> results;
    for (Value result : nest.root->getResults())
      results.push_back(bufferOfPart(result, first, size));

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
                      .wantedTasks = groupParts ? 1 : taskCountFor(nest.cycles)};
    emitLoops(loops);
    elements.bind(nest.result(), results.front());
    launch.tasks = parts * loops.tasks;
    launch.scratchBytes = std::max(launch.scratchBytes, loops.scratch.usedBytes);
  }

  func::FuncOp source;
  LLVM::LLVMFuncOp kernel;
  const Target &target;
  Code code;
  ElementEmitter elements;
  Scratch scratch;
  /// Empty for a kernel of one nest.
  std::optional<int64_t> groupParts;
  /// The pointer of each.
  DenseMap<Value, Expr> outputs;
  Launch launch;
};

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

} // namespace

LogicalResult emitKernels(ModuleOp module, const Target &target) {
  auto kernels = module.lookupSymbol<ModuleOp>(kernelModuleName);
  if (!kernels)
    return success();
  if (failed(verifyRegions(kernels)))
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
    kernel->walk([&](Operation *) { ++instructions; });
    if (instructions > maxInstructions)
      return emitError(source.getLoc(), "the model's distinct kernels have more than ")
             << maxInstructions
             << " instructions, which is the limit; write a repeated step as a loop";
    source.erase();
  }
  module.walk([&](program::KernelOp call) {
    Launch launch = launches.lookup(call.getSymbolAttr());
    call.setTasks(launch.tasks);
    call.setScratchBytes(launch.scratchBytes);
  });
  return success();
}

} // namespace tenon::cpu
