// Functions that LLVM and LLD refer to, and whose real ones would cost the wheel too much.
#include "llvm/Plugins/PassPlugin.h"

#include <random>

// Polly and the back ends of other architectures serve only LLD's link-time optimisation, which
// Tenon never asks for.
extern "C" void initializeOmittedBackend() {}

llvm::PassPluginLibraryInfo getPollyPluginInfo() {
  return {LLVM_PLUGIN_API_VERSION, "Polly", "omitted", [](llvm::PassBuilder &) {}};
}

// LLVM names temporary files with this. Nothing else in the wheel needs glibc 2.36.
extern "C" uint32_t arc4random() noexcept { return std::random_device()(); }
