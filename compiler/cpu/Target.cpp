#include "compiler/cpu/Target.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The extensions that kernels may use. A file asks no more than these of the CPU that runs it.
constexpr StringLiteral usefulFeatures[] = {
    "sse3",     "ssse3",    "sse4.1",   "sse4.2",   "popcnt",  "avx",
    "avx2",     "fma",      "f16c",     "bmi",      "bmi2",    "avx512f",
    "avx512cd", "avx512bw", "avx512dq", "avx512vl", "avxvnni", "avx512vnni"};

} // namespace

FailureOr<Target> Target::named(StringRef cpu, Location location) {
  static const bool unavailable =
      llvm::InitializeNativeTarget() || llvm::InitializeNativeTargetAsmPrinter();
  llvm::Triple triple(llvm::sys::getProcessTriple());
  std::string problem;
  const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
  if (unavailable || !backend)
    return emitError(location) << "LLVM cannot generate code for " << triple.str();

  auto describe = [&](StringRef name) {
    return std::unique_ptr<llvm::MCSubtargetInfo>(backend->createMCSubtargetInfo(triple, name, ""));
  };
  StringRef name = cpu.empty() ? llvm::sys::getHostCPUName() : cpu;
  if (!describe("")->isCPUStringValid(name))
    return emitError(location) << "unknown CPU '" << name << "'; use LLVM's name for it";

  Target target;
  std::string flags;
  if (triple.isX86()) {
    // A hypervisor may hide features that the CPU's name implies.
    llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
    auto model = describe(name);
    for (StringRef feature : usefulFeatures)
      if (cpu.empty() ? host.lookup(feature) : model->checkFeatures(("+" + feature).str())) {
        target.features.push_back(feature);
        flags += ("+" + feature + ",").str();
      }
  }
  target.machine.reset(backend->createTargetMachine(triple, triple.isX86() ? "x86-64" : name, flags,
                                                    {}, llvm::Reloc::PIC_));
  target.name = name;
  if (target.has("avx2"))
    target.vectorBits = 256;
  if (target.has("avx512vl")) {
    target.vectorBits = 512;
    target.cacheBytes = 1 << 20;
  }
  if (target.has("avx512vl") || triple.isAArch64())
    target.vectorRegisters = 32;
  return target;
}

} // namespace tenon::cpu
