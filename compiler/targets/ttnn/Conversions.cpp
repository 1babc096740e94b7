#include "compiler/targets/ttnn/Conversions.h"

#include "compiler/program/FromTTIR.h"
#include "compiler/support/Pass.h"
#include "compiler/targets/ttnn/Dialect.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;

namespace tenon::ttnn {
namespace {

/// The TTNN op for `op`, which is or will be the command `command`, if TT-NN has one.
std::optional<RegisteredOperationName> deviceOpFor(Operation *op, StringRef command) {
  auto elementwise = dyn_cast<ElementwiseOp>(op);
  if (elementwise && !info(elementwise.getKind()).onDevice)
    return std::nullopt;
  StringRef name = elementwise ? StringRef(info(elementwise.getKind()).ttnnName) : command;
  return RegisteredOperationName::lookup(("ttnn." + name).str(), op->getContext());
}

void replace(Operation *op, OperationName name, ArrayRef<NamedAttribute> attributes) {
  IRRewriter rewriter(op);
  OperationState state(op->getLoc(), name, op->getOperands(), op->getResultTypes(), attributes);
  rewriter.replaceOp(op, rewriter.create(state));
}

/// Replaces each command that TT-NN has by its TTNN op.
void chooseDeviceOps(ModuleOp module) {
  module.walk([](Operation *op) {
    if (!isa_and_present<program::ProgramDialect>(op->getDialect()))
      return;
    std::optional<RegisteredOperationName> name = deviceOpFor(op, op->getName().stripDialect());
    if (!name)
      return;
    // TTNN has an op for each elementwise function, where the command has an attribute.
    DictionaryAttr attributes = op->getAttrDictionary();
    replace(op, *name,
            isa<program::EltwiseOp>(op) ? ArrayRef<NamedAttribute>() : attributes.getValue());
  });
}

LogicalResult convertDeviceOps(ModuleOp module) {
  program::convertSome(module, [](Operation *op) {
    // An op without a command, such as a composite, may expand into ops that have one.
    StringRef command = program::commandOf(op);
    return command.empty() || deviceOpFor(op, command);
  });
  chooseDeviceOps(module);
  return success();
}

LogicalResult convertAll(ModuleOp module) {
  if (failed(program::convertAll(module)))
    return failure();
  chooseDeviceOps(module);
  return success();
}

} // namespace

void convertToProgram(ModuleOp module) {
  MLIRContext *context = module.getContext();
  module.walk([&](Operation *op) {
    if (!isa_and_present<TTNNDialect>(op->getDialect()))
      return;
    std::string namesake = ("program." + op->getName().stripDialect()).str();
    if (auto name = RegisteredOperationName::lookup(namesake, context))
      return replace(op, *name, op->getAttrDictionary().getValue());
    StringRef function = info(cast<ElementwiseOp>(op).getKind()).ttirName;
    IRRewriter(op).replaceOpWithNewOp<program::EltwiseOp>(op, op->getResult(0).getType(),
                                                          op->getOperands(), function);
  });
}

std::unique_ptr<Pass> createConvertDeviceOpsPass() {
  return modulePass<TTNNDialect>("convert-ttir-device-ops",
                                 "Convert the ops that TT-NN has to TTNN", convertDeviceOps);
}

std::unique_ptr<Pass> createConvertFromTTIRPass() {
  return modulePass<TTNNDialect>("convert-ttir-to-ttnn",
                                 "Convert all of TTIR to TTNN, or else to the host library",
                                 convertAll);
}

std::unique_ptr<Pass> createConvertToProgramPass() {
  return modulePass<program::ProgramDialect>(
      "convert-ttnn-to-program", "Convert TTNN to a program's commands", [](ModuleOp module) {
        convertToProgram(module);
        return success();
      });
}

} // namespace tenon::ttnn
