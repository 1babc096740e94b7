#include "compiler/cpu/Passes.h"

namespace tenon::cpu {

void addLayoutPasses(mlir::OpPassManager &passes, const Options &options) {}
void addKernelPasses(mlir::OpPassManager &passes, const Options &options) {}
void registerPasses() {}

} // namespace tenon::cpu
