#include "compiler/targets/cpu/Passes.h"

#include "compiler/program/FromTTIR.h"
#include "compiler/program/ir/Ops.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/cpu/Transforms.h"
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
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// A pass that needs to know the CPU.
struct TargetPass {
  StringLiteral name, description;
  LogicalResult (*run)(ModuleOp, const Target &, const DumpFile &);
};

template <LogicalResult (*run)(ModuleOp, const Target &)>
LogicalResult withoutFiles(ModuleOp module, const Target &target, const DumpFile &) {
  return run(module, target);
}

constexpr TargetPass attention{"cpu-attention", "Make one op of attention that skips masked keys",
                               withoutFiles<fuseAttention>};
constexpr TargetPass unread{"cpu-unread-rows", "Compute only the rows that a slice takes",
                            withoutFiles<dropUnreadRows>};
constexpr TargetPass orient{"cpu-orient", "Move weights that are to be narrowed to the right side",
                            withoutFiles<orientWeights>};
constexpr TargetPass inexact{"cpu-inexact",
                             "Use Winograd's convolution and a softmax without divisions",
                             withoutFiles<rewriteInexactly>};
constexpr TargetPass bands{"cpu-bands",
                           "Cut inverted residual blocks into bands that fit the cache",
                           withoutFiles<cutInvertedResiduals>};
constexpr TargetPass layout{"cpu-layout", "Lay out the operands of matmuls for their kernels",
                            withoutFiles<layOutOperands>};
constexpr TargetPass fuse{"cpu-fuse", "Group TTIR ops into kernel functions",
                          withoutFiles<outlineKernels>};
constexpr TargetPass emit{"cpu-emit", "Write each kernel as loops over vectors",
                          withoutFiles<emitKernels>};
constexpr TargetPass link{"cpu-link", "Compile the kernels to a shared object", linkKernels};

std::unique_ptr<Pass> createPass(const TargetPass &pass, const Options &options,
                                 const DumpFile &dump = {}) {
  auto body = [&pass, options, dump](ModuleOp module) {
    FailureOr<Target> target = Target::named(options, UnknownLoc::get(module.getContext()));
    return failed(target) ? failure() : pass.run(module, *target, dump);
  };
  return modulePass(pass.name, pass.description, body, registerKernelDialects);
}

/// The rewrites say what they do to weights as further TTIR, which the folder then evaluates.
void addPreparePasses(OpPassManager &passes, const Compilation &compilation) {
  if (compilation.options.weightType.empty())
    passes.addPass(modulePass<program::ProgramDialect>(
        "cpu-tiny", "Leave a tiny program of the JAX device to the host library",
        leaveTinyProgramToLibrary));
  passes.addPass(ttir::createDotToBatchMatmulPass());
  passes.addPass(createPass(attention, compilation.options));
  passes.addPass(createPass(unread, compilation.options));
  passes.addPass(createPass(orient, compilation.options));
  passes.addPass(createPass(inexact, compilation.options));
  passes.addPass(createPass(bands, compilation.options));
  passes.addPass(ttir::createDecomposePass());
  passes.addPass(ttir::createDotToBatchMatmulPass());
  passes.addPass(modulePass<ttir::TTIRDialect>(
      "cpu-split-complex", "Write complex products and sums as real ones", splitComplexSums));
  passes.addPass(modulePass<ttir::TTIRDialect>(
      "cpu-shorten-sorts", "Have a sort give only the elements that are read", shortenSorts));
  ttir::addSimplifyPasses(passes, /*exact=*/true);
  passes.addPass(compilation.createFoldPass(findOpsLeftForLayout));
  passes.addPass(createPass(layout, compilation.options));
  // Products share a quantized left side, and a tied table shares its product's weights.
  passes.addPass(createCSEPass());
  passes.addPass(compilation.createFoldPass(/*findLeftOps=*/nullptr));
}

/// What no kernel computes becomes a call of the host library.
void addCommandPasses(OpPassManager &passes) {
  passes.addPass(program::createConvertFromTTIRPass());
  passes.addPass(createCSEPass());
}

} // namespace

void registerKernelDialects(DialectRegistry &registry) {
  registry
      .insert<arith::ArithDialect, cf::ControlFlowDialect, func::FuncDialect, LLVM::LLVMDialect,
              math::MathDialect, scf::SCFDialect, vector::VectorDialect, program::ProgramDialect>();
  registerBuiltinDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
}

Phases kernelPhases(const Compilation &compilation) {
  auto only = [&](const TargetPass &pass) {
    return [&](OpPassManager &passes) {
      passes.addPass(createPass(pass, compilation.options, compilation.dump));
    };
  };
  return {{"prepare", [&](OpPassManager &passes) { addPreparePasses(passes, compilation); }},
          {"fuse", only(fuse)},
          {"emit", only(emit)},
          {"link", only(link)}};
}

Phases phases(const Compilation &compilation) {
  Phases all = kernelPhases(compilation);
  all.push_back({"commands", addCommandPasses});
  return all;
}

void registerPasses() {
  struct Flags : PassPipelineOptions<Flags> {
    Option<std::string> cpu{*this, "cpu",
                            llvm::cl::desc("As LLVM names it; this machine's by default")};
  };
  for (const TargetPass *pass :
       {&attention, &unread, &orient, &inexact, &bands, &layout, &fuse, &emit, &link})
    PassPipelineRegistration<Flags>(pass->name, pass->description,
                                    [pass](OpPassManager &passes, const Flags &flags) {
                                      Options options;
                                      options.cpu = flags.cpu;
                                      passes.addPass(createPass(*pass, options));
                                    });
}

} // namespace tenon::cpu
