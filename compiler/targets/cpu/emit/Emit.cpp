#include "compiler/codegen/Scalar.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Stages.h"
#include "compiler/targets/cpu/emit/LoopEmitter.h"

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

void emitNest(Job &job) {
  Operation *anchor = job.nest.anchor;
  if (!anchor)
    emitMap(job);
  else if (isa<ttir::DotGeneralOp>(anchor))
    emitContraction(job);
  else if (isa<ttir::WinogradInputOp>(anchor))
    emitWinogradInput(job);
  else if (isa<ttir::WinogradOutputOp>(anchor))
    emitWinogradOutput(job);
  else if (isa<ttir::ScatterSlicesOp>(anchor))
    emitScatter(job);
  else if (isa<ttir::SortOp>(anchor))
    emitSort(job);
  else
    emitReduction(job);
}

/// Writes `void kernel(void *const *buffers, int64_t begin, int64_t end, void *scratch)`.
Launch emitKernel(func::FuncOp source, const Target &target) {
  OpBuilder builder(source);
  Type pointer = builder.getType<LLVM::LLVMPointerType>(), i64 = builder.getI64Type();
  auto type = LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                          {pointer, i64, i64, pointer});
  auto function = LLVM::LLVMFuncOp::create(builder, source.getLoc(), source.getName(), type);
  Block *entry = function.addEntryBlock(builder);
  Code code(entry, source.getLoc(), target);
  auto parameter = [&](int number) { return Expr(code, entry->getArgument(number)); };

  auto bufferOf = [&](Value tensor, int64_t number) {
    Value slot = advance(parameter(0), pointer, code.integer(number));
    return Buffer{
        {code, LLVM::LoadOp::create(code, pointer, slot)}, elementOf(tensor), sizeOf(tensor)};
  };
  Elements elements(code);
  for (BlockArgument argument : source.getArguments()) {
    Buffer buffer = bufferOf(argument, argument.getArgNumber());
    buffer.isConstant = true;
    elements.bind(argument, buffer);
  }
  DenseMap<Value, Buffer> outputs;
  for (OpOperand &output : source.front().getTerminator()->getOpOperands())
    outputs[output.get()] =
        bufferOf(output.get(), source.getNumArguments() + output.getOperandNumber());

  auto partCount = source->getAttrOfType<IntegerAttr>(partsAttr);
  int64_t parts = partCount ? partCount.getInt() : 1;
  Launch launch;
  Scratch scratch{parameter(3)};
  auto isInlined = [](Operation *op) { return !op->hasAttr(rootAttr); };
  code.loop(parameter(1), parameter(2), [&](Expr task) {
    for (Operation &root : source.front()) {
      if (isInlined(&root))
        continue;
      Nest nest(&root, isInlined);
      int64_t size = sizeOf(root.getResult(0)) / parts;
      Index first = Index(task, parts) * size;
      SmallVector<Buffer> results;
      for (Value result : root.getResults()) {
        // Of each result a task sees only its own part, which is all that scratch has to hold.
        Buffer part =
            outputs.contains(result) ? outputs[result] : scratch.take(elementOf(result), size);
        if (outputs.contains(result))
          part.pointer = advance(part.pointer, code.getI8Type(),
                                 elements.indexer.scalar(first * info(part.element).bytes()));
        results.push_back({part.pointer, part.element, size, first});
      }
      Job job{code,    elements,
              nest,    results,
              scratch, first,
              size,    target.lanes(nest.bits),
              task,    partCount ? 1 : tasksFor(nest.cycles)};
      emitNest(job);
      elements.bind(root.getResult(0), results.front());
      launch = {parts * job.tasks, std::max(launch.scratchBytes, job.scratch.used)};
    }
  });
  LLVM::ReturnOp::create(code, ValueRange());
  return launch;
}

} // namespace

LogicalResult emitKernels(ModuleOp module, const Target &target) {
  auto kernels = module.lookupSymbol<ModuleOp>(kernelModuleName);
  if (!kernels)
    return success();
  WalkResult checked = kernels.walk([](ElementwiseOp op) -> WalkResult {
    if (hasScalarBody(op))
      return success();
    return op.emitOpError("on ") << elementOf(op->getOperand(0))
                                 << " is not supported in the body of a reduce, scatter or sort";
  });
  if (checked.wasInterrupted())
    return failure();

  // LLVM takes about 60 microseconds for each. ResNet-50 has 37,000.
  constexpr int64_t maxInstructions = 2'000'000;
  int64_t instructions = 0;
  DenseMap<StringAttr, Launch> launches;
  for (auto source : llvm::to_vector(kernels.getOps<func::FuncOp>())) {
    if (failed(checkInterrupt(source)))
      return failure();
    launches[source.getNameAttr()] = emitKernel(source, target);
    Operation *emitted = source->getPrevNode();
    emitted->walk([&](Operation *) { ++instructions; });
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
