#include "compiler/support/Pass.h"

#include "base/Interrupt.h"

using namespace mlir;

namespace tenon {
namespace {

class ModulePass : public PassWrapper<ModulePass, OperationPass<ModuleOp>> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ModulePass)

  ModulePass(StringRef name, StringRef description, PassBody body, void (*needs)(DialectRegistry &))
      : name(name), description(description), body(std::move(body)), needs(needs) {}

  StringRef getName() const override { return name; }
  StringRef getArgument() const override { return name; }
  StringRef getDescription() const override { return description; }
  void getDependentDialects(DialectRegistry &registry) const override { needs(registry); }

protected:
  void runOnOperation() override {
    if (failed(checkInterrupt(getOperation())) || failed(body(getOperation())))
      signalPassFailure();
  }

private:
  StringRef name, description;
  PassBody body;
  void (*needs)(DialectRegistry &);
};

} // namespace

LogicalResult checkInterrupt(Operation *op) {
  return base::isInterrupted() ? emitError(op->getLoc(), base::interruptedMessage) : success();
}

std::unique_ptr<Pass> modulePass(StringRef name, StringRef description, PassBody body,
                                 void (*needs)(DialectRegistry &)) {
  return std::make_unique<ModulePass>(name, description, std::move(body), needs);
}

} // namespace tenon
