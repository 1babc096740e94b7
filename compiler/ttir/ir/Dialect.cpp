#include "compiler/support/OpaqueAttribute.h"
#include "compiler/ttir/build/Collectives.h"
#include "compiler/ttir/ir/CallbackOp.h"
#include "compiler/ttir/ir/CheckOp.h"
#include "compiler/ttir/ir/KernelOps.h"
#include "compiler/ttir/ir/LinearAlgebraOp.h"
#include "compiler/ttir/ir/Ops.h"
#include "compiler/ttir/ir/RunningTotalOp.h"
#include "compiler/ttir/ir/Verify.h"

#include "mlir/Transforms/InliningUtils.h"

#include "compiler/ttir/ir/Dialect.cpp.inc"
#include "compiler/ttir/ir/Interfaces.cpp.inc"

#define GET_OP_CLASSES
#include "compiler/ttir/ir/Ops.cpp.inc"

using namespace mlir;

namespace tenon::ttir {
namespace {

struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const override { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const override { return true; }
};

/// `ttir.empty() : type`
ParseResult parseEmpty(OpAsmParser &parser, OperationState &state) {
  return failure(parser.parseLParen() || parser.parseRParen() ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseColonTypeList(state.types));
}

/// `ttir.to_layout %input, %output : type into type -> type`
ParseResult parseToLayout(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  std::array<Type, 2> types;
  return failure(parser.parseOperandList(operands) || parser.parseColonType(types[0]) ||
                 parser.parseKeyword("into") || parser.parseType(types[1]) ||
                 parser.parseOptionalAttrDict(state.attributes) ||
                 parser.parseOptionalArrowTypeList(state.types) ||
                 parser.resolveOperands(operands, types, parser.getNameLoc(), state.operands));
}

} // namespace

std::optional<Dialect::ParseOpHook> TTIRDialect::getParseOperationHook(StringRef name) const {
  if (name == "ttir.empty")
    return ParseOpHook(parseEmpty);
  if (name == "ttir.to_layout")
    return ParseOpHook(parseToLayout);
  return std::nullopt;
}

Attribute TTIRDialect::parseAttribute(DialectAsmParser &parser, Type) const {
  return keepAsText(*this, parser);
}

void TTIRDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "compiler/ttir/ir/Ops.cpp.inc"
      >();
  addOperations<CallbackOp, CheckOp, CollectiveOp, LinearAlgebraOp, RunningTotalOp>();
  addOperations<AttendOp, QuantizedMatmulOp, UnpackWeightsOp>();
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
