#include "compiler/frontends/Frontend.h"

using namespace mlir;

namespace tenon {

bool usesDialect(ModuleOp module, ArrayRef<StringRef> dialects) {
  WalkResult walk = module.walk([&](Operation *op) {
    bool isOne = llvm::is_contained(dialects, op->getName().getDialectNamespace());
    return isOne ? WalkResult::interrupt() : WalkResult::advance();
  });
  return walk.wasInterrupted();
}

} // namespace tenon
