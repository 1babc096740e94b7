#include "compiler/targets/cpu/Passes.h"

#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Stages.h"
#include "compiler/ttir/transforms/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassRegistry.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

struct Stage {
  StringLiteral name, description;
  LogicalResult (*run)(ModuleOp, const Target &);
};

constexpr Stage stages[] = {
    {"cpu-inexact", "Use Winograd's convolution and a softmax without divisions", rewriteInexactly},
    {"cpu-layout", "Lay out the operands of matmuls for their kernels", layOutOperands},
    {"cpu-fuse", "Group TTIR ops into kernel functions", outlineKernels},
    {"cpu-emit", "Write each kernel as loops over vectors", emitKernels},
    {"cpu-link", "Compile the kernels to a shared object", linkKernels}};

void registerKernelDialects(DialectRegistry &registry) {
  registry.insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect, math::MathDialect,
                  scf::SCFDialect, vector::VectorDialect, program::ProgramDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

void addStage(OpPassManager &passes, const Stage &stage, const Options &options) {
  auto body = [&stage, options](ModuleOp module) {
    FailureOr<Target> target = Target::named(options, UnknownLoc::get(module.getContext()));
    return failed(target) ? failure() : stage.run(module, *target);
  };
  passes.addPass(modulePass(stage.name, stage.description, body, registerKernelDialects));
}

} // namespace

void addInexactPasses(OpPassManager &passes, const Options &options) {
  addStage(passes, stages[0], options);
}

void addLayoutPasses(OpPassManager &passes, const Options &options) {
  passes.addPass(ttir::createDecomposePass());
  passes.addPass(ttir::createDotToBatchMatmulPass());
  ttir::addSimplifyPasses(passes, /*exact=*/true);
  addStage(passes, stages[1], options);
}

void addKernelPasses(OpPassManager &passes, const Options &options) {
  for (const Stage &stage : llvm::drop_begin(stages, 2))
    addStage(passes, stage, options);
}

void registerPasses() {
  struct Flags : PassPipelineOptions<Flags> {
    Option<std::string> cpu{*this, "cpu",
                            llvm::cl::desc("As LLVM names it; this machine's by default")};
  };
  for (const Stage &stage : stages)
    PassPipelineRegistration<Flags>(stage.name, stage.description,
                                    [&stage](OpPassManager &passes, const Flags &flags) {
                                      addStage(passes, stage, {flags.cpu});
                                    });
}

} // namespace tenon::cpu
