#include "compiler/frontends/ttmlir/Frontend.h"

#include "compiler/frontends/stablehlo/Passes.h"
#include "compiler/frontends/ttmlir/Import.h"

using namespace mlir;

namespace tenon::ttmlir {
namespace {

class TTIRFrontend : public Frontend {
  StringRef name() const override { return "TTIR"; }
  void registerDialects(DialectRegistry &registry) const override {
    ttmlir::registerDialects(registry);
  }

  LogicalResult upgrade(ModuleOp module) const override { return import(module); }

  /// A module that no other front end converts needs only to have its calls inlined.
  bool converts(ModuleOp) const override { return true; }
  /// StableHLO's conversion keeps TTIR as it is, and knows `arith.constant` and the `check` ops.
  void addPasses(OpPassManager &passes, const Compilation &compilation) const override {
    stablehlo::addToTTIRPasses(passes, compilation.evaluate, importOpen);
  }
};

} // namespace

const Frontend &frontend() {
  static const TTIRFrontend instance;
  return instance;
}

} // namespace tenon::ttmlir
