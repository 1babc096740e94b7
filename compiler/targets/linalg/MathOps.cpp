#include "compiler/targets/linalg/MathOps.h"

#include "compiler/codegen/Code.h"

using namespace mlir;

namespace tenon::linalg {
namespace {

using codegen::Expr;

std::string opNameOf(StringRef function) {
  if (function == "fmod")
    return "arith.remf";
  if (function == "pow")
    return "math.powf";
  return "math." + function.str();
}

Expr createMathOp(StringRef function, ArrayRef<Expr> operands) {
  codegen::Code &code = *operands.front().code;
  OperationState state(code.getLoc(), opNameOf(function), llvm::to_vector_of<Value>(operands),
                       operands.front().type());
  return {code, code.OpBuilder::create(state)->getResult(0)};
}

} // namespace

codegen::TargetOps portableOps() { return {.callLibm = createMathOp, .convertsF16 = true}; }

bool hasMathOp(StringRef name, MLIRContext *context) {
  return context->isOperationRegistered(opNameOf(name));
}

} // namespace tenon::linalg
