#include "compiler/ttir/CheckOp.h"
#include "compiler/ttir/Collectives.h"
#include "compiler/ttir/LinearAlgebraOp.h"
#include "compiler/ttir/Ops.h"
#include "compiler/ttir/Verify.h"

#include "mlir/Transforms/InliningUtils.h"

#include "compiler/ttir/Dialect.cpp.inc"
#include "compiler/ttir/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/ttir/Ops.cpp.inc"

using namespace mlir;

namespace tenon::ttir {
namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};

} // namespace

void TTIRDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/ttir/Ops.cpp.inc"
      >();
  addOperations<CheckOp, CollectiveOp, LinearAlgebraOp>();
  addElementwiseOps();
  addInterfaces<Inliner>();
  // tt-mlir's further ops, until `ttir-import` rewrites them.
  allowUnknownOperations();
}

Operation *TTIRDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                            Location location) {
  return ConstantOp::create(builder, location, type, cast<ElementsAttr>(value));
}

} // namespace tenon::ttir
