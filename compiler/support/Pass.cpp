#include "compiler/support/Pass.h"

#include "base/Error.h"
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
    try {
      if (failed(checkInterrupt(getOperation())) || failed(body(getOperation())))
        signalPassFailure();
    } catch (const base::Error &error) { // It must not unwind through MLIR.
      emitError(getOperation().getLoc()) << name << ": " << error.what();
      signalPassFailure();
    }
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
