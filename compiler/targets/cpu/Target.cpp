#include "compiler/targets/cpu/Target.h"

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/TargetParser/Host.h"

#include <mutex>
#include <unistd.h>

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The extensions that kernels may use. A file asks no more than these of the CPU that runs it.
constexpr StringLiteral x86Features[] = {
    "sse2",     "sse3",     "ssse3",    "sse4.1",  "sse4.2",     "popcnt",    "avx",
    "avx2",     "fma",      "f16c",     "bmi",     "bmi2",       "avx512f",   "avx512cd",
    "avx512bw", "avx512dq", "avx512vl", "avxvnni", "avx512vnni", "avx512bf16"};
constexpr StringLiteral armFeatures[] = {"neon", "dotprod", "i8mm"};

std::unique_ptr<llvm::MCSubtargetInfo> describe(const llvm::Target &backend,
                                                const llvm::Triple &triple, StringRef cpu) {
  return std::unique_ptr<llvm::MCSubtargetInfo>(backend.createMCSubtargetInfo(triple, cpu, ""));
}

void initializeBackends() {
  for (auto initialize :
       {LLVMInitializeX86TargetInfo, LLVMInitializeX86Target, LLVMInitializeX86TargetMC,
        LLVMInitializeX86AsmPrinter, LLVMInitializeAArch64TargetInfo, LLVMInitializeAArch64Target,
        LLVMInitializeAArch64TargetMC, LLVMInitializeAArch64AsmPrinter})
    initialize();
  // The emitters share address registers themselves. Strength reduction gives each access of an
  // unrolled loop its own, and spills them. LLVM has no switch for it but this global one.
  // It must become the default, since each link resets all options.
  llvm::cl::Option *option = llvm::cl::getRegisteredOptions()["disable-lsr"];
  static_cast<llvm::cl::opt<bool> *>(option)->setInitialValue(true);
}

bool has64BitCpu(const llvm::Target &backend, const llvm::Triple &triple, StringRef cpu) {
  if (!describe(backend, triple, "")->isCPUStringValid(cpu))
    return false;
  return !triple.isX86() || describe(backend, triple, cpu)->checkFeatures("+64bit");
}

/// The architecture that has a CPU of this name, this machine's before the other.
std::pair<const llvm::Target *, llvm::Triple> findBackend(StringRef cpu) {
  static std::once_flag once;
  std::call_once(once, initializeBackends);
  for (const std::string &name : {llvm::sys::getProcessTriple(), std::string("x86_64-linux-gnu"),
                                  std::string("aarch64-linux-gnu")}) {
    llvm::Triple triple(llvm::Triple::normalize(name));
    std::string problem;
    const llvm::Target *backend = llvm::TargetRegistry::lookupTarget(triple, problem);
    if (backend && has64BitCpu(*backend, triple, cpu))
      return {backend, triple};
  }
  return {};
}

} // namespace

FailureOr<Target> Target::named(const Options &options, Location location) {
  bool isHost = options.cpu.empty();
  StringRef name = isHost ? llvm::sys::getHostCPUName() : StringRef(options.cpu);
  auto [backend, triple] = findBackend(name);
  if (!backend)
    return emitError(location) << "unknown CPU '" << name
                               << "'; use LLVM's name for an x86-64 or AArch64 one";

  Target target;
  std::string flags;
  // A hypervisor may hide features that the CPU's name implies.
  llvm::StringMap<bool> host = llvm::sys::getHostCPUFeatures();
  auto model = describe(*backend, triple, name);
  for (StringRef feature : triple.isX86() ? ArrayRef(x86Features) : ArrayRef(armFeatures)) {
    std::string flag = "+" + feature.str();
    bool isPresent = isHost ? host.lookup(feature) : model->checkFeatures(flag);
    if (isPresent) {
      target.features.push_back(feature);
      flags += flag + ",";
    }
  }
  StringRef baseline = triple.isX86() ? "x86-64" : "generic";
  target.machine.reset(
      backend->createTargetMachine(triple, baseline, flags, {}, llvm::Reloc::PIC_));
  target.name = name;
  target.isExact = options.exact;
  target.weightType = options.weightType;
  if (target.has("avx2"))
    target.vectorBits = 256;
  if (target.has("avx512vl")) {
    target.vectorBits = 512;
    target.cacheBytes = 1 << 20;
  }
  if (target.has("avx512vl") || triple.isAArch64())
    target.vectorRegisters = 32;
  // Some CPUs report a larger cache that several cores share, and some systems report none.
  if (int64_t reported = isHost ? sysconf(_SC_LEVEL2_CACHE_SIZE) : 0; reported > 0)
    target.cacheBytes = std::clamp<int64_t>(reported, 256 << 10, 1 << 20);
  return target;
}

} // namespace tenon::cpu
