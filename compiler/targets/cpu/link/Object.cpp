#include "compiler/targets/cpu/link/Object.h"

#include "compiler/support/Pass.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "llvm/Analysis/TargetTransformInfo.h"
#include "llvm/CodeGen/Passes.h"
#include "llvm/IR/IRPrintingPasses.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Pass.h"
#include "llvm/Transforms/Scalar.h"
#include "llvm/Transforms/Utils/Cloning.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

LogicalResult lowerToLlvmDialect(ModuleOp kernels) {
  LLVMTypeConverter types(kernels.getContext());
  RewritePatternSet patterns(kernels.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  arith::populateArithToLLVMConversionPatterns(types, patterns);
  populateMathToLLVMConversionPatterns(types, patterns);
  populateVectorToLLVMConversionPatterns(types, patterns);
  LLVMConversionTarget legal(*kernels.getContext());
  legal.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyFullConversion(kernels, legal, std::move(patterns), config);
}

void describeTarget(llvm::Module &module, const Target &target) {
  module.setTargetTriple(target.machine->getTargetTriple());
  module.setDataLayout(target.machine->createDataLayout());
  for (llvm::Function &function : module) {
    function.setDoesNotThrow();
    // Otherwise each spilled vector straddles two cache lines.
    if (!function.isDeclaration() && target.machine->getTargetTriple().isX86()) {
      function.addFnAttr(
          llvm::Attribute::getWithStackAlignment(module.getContext(), llvm::Align(64)));
      function.addFnAttr("stackrealign");
    }
    // The instructions are only those of the features; the scheduling is for the CPU.
    function.addFnAttr("tune-cpu", target.name);
  }
}

/// The emitters have vectorised and unrolled already; what is left is index arithmetic.
void addOptimisations(llvm::legacy::PassManager &passes) {
  passes.add(llvm::createEarlyCSEPass());
  passes.add(llvm::createCFGSimplificationPass());
  passes.add(llvm::createLICMPass());
  passes.add(llvm::createEarlyCSEPass());
}

/// With AVX-512, LLVM's scheduler spills the sums of a tile whose rows each have an address of
/// their own, which halves the speed of a convolution with open sides. With AVX2 it gains a tenth.
class Passes : public llvm::legacy::PassManager {
public:
  explicit Passes(const llvm::TargetMachine &machine)
      : schedules(!machine.getTargetFeatureString().contains("+avx512vl")) {}

  void add(llvm::Pass *pass) override {
    if (schedules || pass->getPassID() != &llvm::MachineSchedulerID)
      PassManager::add(pass);
    else
      delete pass;
  }

private:
  bool schedules;
};

/// Optimises `module`, prints it to `optimised` unless that is null, and generates its code.
LogicalResult generate(llvm::Module &module, llvm::TargetMachine &machine,
                       llvm::CodeGenFileType type, llvm::raw_pwrite_stream &out,
                       raw_ostream *optimised = nullptr) {
  Passes passes(machine);
  // It must come first. A pass that finds none adds one that knows no CPU, and all masked loads and
  // stores are then done lane by lane.
  passes.add(llvm::createTargetTransformInfoWrapperPass(machine.getTargetIRAnalysis()));
  addOptimisations(passes);
  if (optimised)
    passes.add(llvm::createPrintModulePass(*optimised));
  if (machine.addPassesToEmitFile(passes, out, nullptr, type))
    return failure();
  passes.run(module);
  return success();
}

/// A machine caches what it learns of a function's CPU, so threads cannot share one.
std::unique_ptr<llvm::TargetMachine> copyOf(const llvm::TargetMachine &machine) {
  return std::unique_ptr<llvm::TargetMachine>(machine.getTarget().createTargetMachine(
      machine.getTargetTriple(), machine.getTargetCPU(), machine.getTargetFeatureString(),
      machine.Options, machine.getRelocationModel()));
}

/// Generating code changes a module, so this works on a copy.
LogicalResult dumpCode(const llvm::Module &module, const Target &target, const DumpFile &dump) {
  SmallString<0> ir, assembly;
  llvm::raw_svector_ostream irStream(ir), assemblyStream(assembly);
  std::unique_ptr<llvm::Module> copy = llvm::CloneModule(module);
  if (failed(generate(*copy, *target.machine, llvm::CodeGenFileType::AssemblyFile, assemblyStream,
                      &irStream)))
    return failure();
  return success(succeeded(dump(".ll", ir)) && succeeded(dump(".s", assembly)));
}

} // namespace

FailureOr<std::future<Object>> startObject(ModuleOp kernels, const Target &target,
                                           const DumpFile &dump) {
  if (failed(checkInterrupt(kernels)) || failed(lowerToLlvmDialect(kernels)))
    return failure();
  auto context = std::make_unique<llvm::LLVMContext>();
  context->setDiscardValueNames(true);
  std::unique_ptr<llvm::Module> module =
      translateModuleToLLVMIR(kernels, *context, "kernels", /*disableVerification=*/true);
  if (!module)
    return failure();
  describeTarget(*module, target);
  if (dump && failed(dumpCode(*module, target, dump)))
    return kernels.emitError("cannot dump the kernels");

  // The context owns the module from here on. Nothing is freed if an allocation fails, because LLVM
  // runs no destructors as the exception passes, and what it leaves is not safe to free.
  auto write = [context = context.release(), module = module.release(),
                machine = copyOf(*target.machine).release()] {
    Object object;
    llvm::raw_svector_ostream stream(object);
    bool isWritten =
        succeeded(generate(*module, *machine, llvm::CodeGenFileType::ObjectFile, stream));
    delete machine;
    delete context;
    return isWritten ? object : Object();
  };
  // Where no thread can be started, the work is deferred to whoever asks for the result.
  return std::async(std::launch::async | std::launch::deferred, std::move(write));
}

} // namespace tenon::cpu
