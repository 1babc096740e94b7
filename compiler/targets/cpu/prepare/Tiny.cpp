// LLVM takes milliseconds to compile even one addition, which the host library does in less time
// than JAX takes to call it. The choice depends on the program alone, so every call gives the same
// bits.
#include "compiler/program/FromTTIR.h"
#include "compiler/targets/cpu/Transforms.h"
#include "compiler/ttir/ir/RunningTotalOp.h"
#include "compiler/ttir/transforms/Passes.h"

#include <cmath>

using namespace mlir;

namespace tenon::cpu {
namespace {

/// The library then takes some ten microseconds.
constexpr double mostElements = 4096;
/// What starting a library op costs, and how many multiply-adds of a product cost one element.
constexpr double elementsPerOp = 64, multipliesPerElement = 4;

double elementsOf(Operation *op) {
  auto size = [](Value tensor) { return double(staticSizeOf(tensor)); };
  if (isa<ttir::DotGeneralOp, ttir::Conv2dOp>(op)) {
    // Each index of a product runs over two of its three tensors.
    double all = size(op->getOperand(0)) * size(op->getOperand(1)) * size(op->getResult(0));
    return std::sqrt(all) / multipliesPerElement;
  }
  if (isa<ttir::RunningTotalOp>(op))
    return size(op->getResult(0)) * std::log2(size(op->getResult(0)) + 1);
  double most = isa<ttir::ReductionOp, ttir::MaxPool2dOp>(op) ? size(op->getOperand(0)) : 0;
  for (Value result : op->getResults())
    most = std::max(most, size(result));
  return most;
}

} // namespace

LogicalResult leaveTinyProgramToLibrary(ModuleOp module) {
  if (!module->hasAttr(ttir::jaxDeviceAttr))
    return success();
  double elements = 0;
  module.walk([&](Operation *op) {
    // A loop may run any number of times, and an op with a scalar body needs a kernel anyway.
    if (op->getNumRegions() > 0 && !isa<ModuleOp, func::FuncOp, ttir::CaseOp>(op))
      elements = INFINITY;
    else if (!isa<ttir::ConstantOp, ttir::ReshapeOp>(op))
      elements += elementsPerOp + elementsOf(op);
  });
  return elements <= mostElements ? program::convertAll(module) : success();
}

} // namespace tenon::cpu
