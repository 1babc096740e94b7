#include "compiler/stablehlo/Passes.h"

namespace tenon::stablehlo {

void registerDialects(mlir::DialectRegistry &registry) {}

void addToTTIRPasses(mlir::OpPassManager &passes, const Evaluator &evaluate) {}

} // namespace tenon::stablehlo
